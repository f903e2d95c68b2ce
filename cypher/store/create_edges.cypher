// Create edges from columns. Those from $source[run] are the rows from $starts[run] up to the next start.
UNWIND range(0, size($source) - 1) AS run
MATCH (a) WHERE id(a) = $source[run]
UNWIND range($starts[run], $starts[run + 1] - 1) AS i
MATCH (b) WHERE id(b) = $target[i]
CREATE (a)-[:<<type>> {<<properties>>}]->(b)
RETURN count(*)
