"""Files and named datasets to a graph."""

from hetgraph.readers.sources import read

__all__ = ["read"]
