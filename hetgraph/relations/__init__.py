"""Relations: sparse matrices of scores between nodes, each with the recipe that makes it."""
