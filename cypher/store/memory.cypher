// How much memory the server allows its transactions, such as 716.80MiB
SHOW SETTINGS 'dbms.memory.transaction.total.max' YIELD value
RETURN value
