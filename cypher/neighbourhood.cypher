// A user's neighbourhood
// The user's k best ratings, k people whom they trust and k of their tags, as a picture.
MATCH (me:User {id: /* user */ "1"})
CALL (me) {
  MATCH path = (me)-[rated:RATED]->(item:Item)
  RETURN 'rated' AS kind, path, rated.rating AS strength, item.id AS id
  UNION ALL
  MATCH path = (me)-[trust:TRUSTS]->(friend:User)
  WHERE coalesce(trust.weight, 1) > 0
  RETURN 'trusts' AS kind, path, trust.weight AS strength, friend.id AS id
  UNION ALL
  MATCH path = (me)-[:TAGGED]->(tag:Tag)
  RETURN 'tagged' AS kind, head(collect(path)) AS path, count(*) AS strength, tag.id AS id
}
WITH kind, path, strength ORDER BY strength DESC, id
WITH kind, collect({path: path, strength: strength})[0 .. /* k */ 8] AS best
UNWIND best AS found
RETURN kind, found.strength AS strength, found.path AS path
