// PathSim for one user
// The nearest users along User-Item-User, computed live: 2 M[x,y] / (M[x,x] + M[y,y]), where M counts paths.
MATCH (me:User {id: /* user */ "1"})
MATCH (me)-[:RATED]->(shared:Item)
WITH me, collect(DISTINCT shared) AS own
UNWIND own AS shared
MATCH (other:User)-[:RATED]->(shared)
WHERE other <> me
WITH other, size(own) AS mine, count(DISTINCT shared) AS paths
WITH other, mine, paths, COUNT { MATCH (other)-[:RATED]->(far:Item) RETURN DISTINCT far } AS theirs
RETURN other.id AS id, other.name AS name, 2.0 * paths / (mine + theirs) AS score, paths
ORDER BY score DESC, id
LIMIT /* k */ 10
