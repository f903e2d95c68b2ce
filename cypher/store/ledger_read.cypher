// What each workspace has written
MATCH (entry:_Hetgraph)
RETURN properties(entry)
