// PathSim for one item
// The nearest items along Item-User-Item, computed live: 2 M[x,y] / (M[x,x] + M[y,y]), where M counts paths.
MATCH (me:Item {id: /* item */ "1"})
MATCH (me)<-[:RATED]-(shared:User)
WITH me, collect(DISTINCT shared) AS own
UNWIND own AS shared
MATCH (other:Item)<-[:RATED]-(shared)
WHERE other <> me
WITH other, size(own) AS mine, count(DISTINCT shared) AS paths
WITH other, mine, paths, COUNT { MATCH (other)<-[:RATED]-(far:User) RETURN DISTINCT far } AS theirs
RETURN other.id AS id, other.name AS name, 2.0 * paths / (mine + theirs) AS score, paths
ORDER BY score DESC, id
LIMIT /* k */ 10
