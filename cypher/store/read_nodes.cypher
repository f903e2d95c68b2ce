// Some nodes, as one row of columns
UNWIND $nodes AS node
MATCH (n) WHERE id(n) = node AND n:<<label>>
RETURN count(*), <<columns>>
