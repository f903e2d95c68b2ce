// The internal ids of the nodes with a label
MATCH (n:<<label>>)
RETURN collect(id(n))
