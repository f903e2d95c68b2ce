// Mass diffusion from one item
// The item splits a unit evenly among its raters, and each splits their share evenly among the items that they rated.
MATCH (item:Item {id: /* item */ "1"})
MATCH (rater:User)-[:RATED]->(item)
WITH item, collect(DISTINCT rater) AS raters
UNWIND raters AS rater
MATCH (rater)-[:RATED]->(other:Item)
WITH item, rater, 1.0 / size(raters) AS held, collect(DISTINCT other) AS others
UNWIND others AS other
WITH item, other, sum(held / size(others)) AS score, count(*) AS paths
WHERE other <> item
RETURN other.id AS id, other.name AS name, score, paths
ORDER BY round(score, 12) DESC, id
LIMIT /* k */ 10
