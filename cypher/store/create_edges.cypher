// Create edges from columns
UNWIND range(0, $count - 1) AS i
MATCH (a) WHERE id(a) = $source[i]
MATCH (b) WHERE id(b) = $target[i]
CREATE (a)-[:<<type>> {<<properties>>}]->(b)
RETURN count(*)
