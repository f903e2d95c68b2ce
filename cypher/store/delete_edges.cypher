// Delete a workspace's edges. One that holds someone else's property is emptied and released instead.
UNWIND $edge AS edge
MATCH ()-[r]->() WHERE id(r) = edge AND r.<<stamp>> = $stamp
WITH r, any(key IN keys(r) WHERE NOT key IN $keys) AS needed
FOREACH (_ IN CASE WHEN needed THEN [1] ELSE [] END | SET r += $emptied)
FOREACH (_ IN CASE WHEN needed THEN [] ELSE [1] END | DELETE r)
RETURN count(CASE WHEN needed THEN 1 END)
