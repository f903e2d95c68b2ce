"""What a caller says of a new user or item, as rows of the graph."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hetgraph.base.errors import HetgraphError, listing
from hetgraph.base.progress import note
from hetgraph.graph import HeteroGraph
from hetgraph.graph.ids import as_ids
from hetgraph.graph.schema import HAS_TAG, ITEM, TAG
from hetgraph.relations.ratings import rating_scale

LIKED_PER_TAG = 5


def given_rows(graph: HeteroGraph, label: str, keys: Any) -> np.ndarray:
    """The rows of nodes given by id or else by name. Unknown ones are -1, and are named in a note."""
    nodes = graph.nodes[label]
    rows = nodes.index(ids := as_ids(keys, f"{label} id"))
    for at in np.flatnonzero(rows < 0):
        try:
            rows[at] = nodes.find(ids[at].as_py())
        except HetgraphError as error:
            note(f"{error} It is left out.")
    return rows


def one_row(graph: HeteroGraph, label: str, rows: np.ndarray, values: Any) -> sparse.csr_array:
    order = np.argsort(rows)
    parts = np.broadcast_to(values, rows.shape)[order], rows[order].astype(np.int32), np.array([0, len(rows)], np.int32)
    return sparse.csr_array(parts, (1, len(graph.nodes[label])))


def given_ratings(graph: HeteroGraph, label: str, given: Any) -> sparse.csr_array:
    """A row of ratings from a mapping, or from a list of nodes, which count as rated at the top of the scale."""
    low, high = rating_scale(graph)
    if not isinstance(given, Mapping | pd.Series):
        given = dict.fromkeys(() if given is None else as_ids(given).to_pylist(), high)
    elif graph.implicit and len(given):
        counts = pd.Series(_numbers(given), given.keys())
        given = np.minimum(5 * (counts.rank() - 0.5) // len(counts), 4) + 1 if label == ITEM else counts * 0 + 3
    values = _numbers(given)
    if len(outside := values[(values < low) | (values > high)]):
        raise HetgraphError(f"The rating {outside[0]:g} is outside the scale, which runs from {low:g} to {high:g}.")
    rows = given_rows(graph, label, list(given.keys()))
    last = pd.Series(values[rows >= 0], rows[rows >= 0])
    last = last[~last.index.duplicated(keep="last")]
    return one_row(graph, label, last.index.to_numpy(), last.to_numpy())


def _numbers(given: Any) -> np.ndarray:
    values = pd.to_numeric(pd.Series([value for _, value in given.items()], dtype=object), errors="coerce")
    if not (finite := np.isfinite(numbers := values.to_numpy(np.float64))).all():
        raise HetgraphError(f"The rating of {list(given.keys())[finite.argmin()]!r} is not a number.")
    return numbers


def with_liked(graph: HeteroGraph, rated: sparse.csr_array, tags: Any, crowds: np.ndarray) -> sparse.csr_array:
    """Where only items have tags, a user's tags stand for top ratings of the most rated items that carry them."""
    if HAS_TAG not in graph.edge_types:
        note(f"The model was fitted without tags, so these are left out: {listing(as_ids(tags))}.")
        return rated
    rows = given_rows(graph, TAG, tags)
    carriers = (graph.matrix(HAS_TAG)[:, [row]].nonzero()[0] for row in rows[rows >= 0])
    liked = [items[np.argsort(-crowds[items], kind="stable")[:LIKED_PER_TAG]] for items in carriers]
    items = np.setdiff1d(np.concatenate([rated.indices, *liked]), rated.indices)
    values = np.concatenate([rated.data, np.full(len(items), rating_scale(graph)[1])])
    return one_row(graph, ITEM, np.concatenate([rated.indices, items]), values)
