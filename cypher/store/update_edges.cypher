// Set the properties of a workspace's edges
UNWIND range(0, $count - 1) AS i
MATCH ()-[r]->() WHERE id(r) = $edge[i] AND r.<<stamp>> = $stamp
SET r += {<<properties>>}
RETURN count(*)
