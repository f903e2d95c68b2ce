// A first look
// One well-connected node, with k of its edges of each type. It works on any schema.
MATCH (start) WHERE EXISTS { (start)-->() }
WITH start LIMIT 1000
WITH start ORDER BY COUNT { MATCH (start)-[edge]->() RETURN DISTINCT type(edge) } DESC, start.id LIMIT 1
MATCH path = (start)-[edge]->()
WITH type(edge) AS type, collect(path)[0 .. /* k */ 4] AS paths
UNWIND paths AS path
RETURN path
