// The edges of a type at some nodes, as one row of columns
UNWIND $nodes AS node
MATCH (a) WHERE id(a) = node
MATCH (a)<<arrow>>(b) WHERE <<condition>>
RETURN count(*), <<columns>>
