// Delete a workspace's nodes. One that holds someone else's edge, label or property is emptied and released instead.
UNWIND $node AS node
MATCH (n) WHERE id(n) = node AND abs(n._hetgraph) = $stamp
WITH n, EXISTS { (n)--() } OR size(labels(n)) > 1 OR any(key IN keys(n) WHERE NOT key IN $keys) AS needed
FOREACH (_ IN CASE WHEN needed THEN [1] ELSE [] END | SET n += $emptied)
FOREACH (_ IN CASE WHEN needed THEN [] ELSE [1] END | DELETE n)
RETURN count(CASE WHEN needed THEN 1 END)
