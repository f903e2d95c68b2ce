// How many edges a type has, from the server's statistics
MATCH ()-[r:<<type>>]->()
RETURN count(r)
