// Record a graph, a relation or a set of recommendations
MERGE (entry:_Hetgraph {workspace: $workspace, type: $type})
SET entry += $entry
