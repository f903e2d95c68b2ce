// Forget a graph, a relation or a set of recommendations
MATCH (entry:_Hetgraph {workspace: $workspace, type: $type})
DELETE entry
