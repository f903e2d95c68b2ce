// PathSim for one item, through tags
// The nearest items along Item-Tag-Item, computed live: 2 M[x,y] / (M[x,x] + M[y,y]), where M counts paths.
MATCH (me:Item {id: /* item */ "1"})
MATCH (me)-[:HAS_TAG]->(shared:Tag)
WITH me, collect(DISTINCT shared) AS own
UNWIND own AS shared
MATCH (other:Item)-[:HAS_TAG]->(shared)
WHERE other <> me
WITH other, size(own) AS mine, count(DISTINCT shared) AS paths
WITH other, mine, paths, COUNT { MATCH (other)-[:HAS_TAG]->(far:Tag) RETURN DISTINCT far } AS theirs
RETURN other.id AS id, other.name AS name, 2.0 * paths / (mine + theirs) AS score, paths
ORDER BY score DESC, id
LIMIT /* k */ 10
