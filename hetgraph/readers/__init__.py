"""Files, DataFrames and named datasets to a graph."""

from hetgraph.readers.datasets import DATASETS
from hetgraph.readers.options import Sources
from hetgraph.readers.sources import Loaded, from_frames, read, read_ids, read_pairs, read_sources

__all__ = ["DATASETS", "Loaded", "Sources", "from_frames", "read", "read_ids", "read_pairs", "read_sources"]
