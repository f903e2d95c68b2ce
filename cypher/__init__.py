"""The Cypher files, installed as ``hetgraph.queries``."""
