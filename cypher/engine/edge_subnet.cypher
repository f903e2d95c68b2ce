// A subnet that is an edge type
WITH x AS n, 1.0 AS paths
<<hop>>
RETURN n AS member, <<strength>> AS strength
