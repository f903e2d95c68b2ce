// Recommendations by mass diffusion
// Computed live: a unit on each of the user's items spreads to their raters, and on to items that the user has not seen.
MATCH (me:User {id: /* user */ "1"})
MATCH (me)-[:RATED]->(mine:Item)
MATCH (rater:User)-[:RATED]->(mine)
WITH me, mine, collect(DISTINCT rater) AS raters
UNWIND raters AS rater
WITH me, rater, sum(1.0 / size(raters)) AS held
MATCH (rater)-[:RATED]->(other:Item)
WITH me, rater, held, collect(DISTINCT other) AS others
UNWIND others AS other
WITH me, other, sum(held / size(others)) AS score
WHERE NOT EXISTS { (me)-[:RATED]->(other) }
  AND NOT EXISTS { (me)-[tagged:TAGGED]->(:Tag) WHERE tagged.item = other.id }
RETURN other.id AS id, other.name AS name, score
ORDER BY round(score, 12) DESC, id
LIMIT /* k */ 10
