// A subnet that is a relation, computed just before
UNWIND <<neighbours>>[i] AS y
MATCH (n) WHERE id(n) = y
RETURN n AS member, <<strength>> AS strength
