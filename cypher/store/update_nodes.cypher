// Set the properties of a workspace's nodes, taking back those that it had released
UNWIND range(0, $count - 1) AS i
MATCH (n) WHERE id(n) = $node[i] AND abs(n._hetgraph) = $stamp
SET n += {<<properties>>}
RETURN count(*)
