"""Decides what kind of feature each property is, and learns its block."""

import hashlib
import json
import re
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa

from hetgraph.features.blocks import Block, vectorizer
from hetgraph.features.values import as_numbers, as_text, as_vectors
from hetgraph.graph import HeteroGraph
from hetgraph.graph.nodes import Nodes
from hetgraph.graph.schema import USER

QUANTILES = 11
COMPONENTS = 32
MOST_TERMS = 100_000
READABLE = 0.9
"""The share of a property's values that must be numbers, or vectors, for it to count as such."""

_BOOKKEEPING = "id", "named_at"
_KEY = re.compile(
    r"(?i:(^|[\W_])(id|key|code|sku|isbn|asin|ean|upc|uuid|index|row|url|uri|zip|unnamed.*))$|[a-z]I[dD]$"
)


def fit_blocks(graph: HeteroGraph, label: str, fewest: int = 1) -> list[Block]:
    """Learn a `Block` from each property of a node type that says what nodes have in common.

    Ids, row numbers, other keys that name one node each, constants and users' names give no block. A key that several
    nodes share, such as ``brand_id``, is a category and never a number.

    Parameters
    ----------
    graph
        The training graph.
    label
        The node type.
    fewest
        A word is a term only if at least this many nodes have it.

    Examples
    --------
    >>> from hetgraph.features import fit_blocks
    >>> [(block.name, block.kind) for block in fit_blocks(hg.read("sample"), "Item")]
    [('Item.name', 'text')]
    """
    if label not in graph.nodes:
        return []
    nodes = graph.nodes[label]
    found = ((key, _fitted(nodes, key, fewest)) for key in _properties(nodes))
    return [Block(label=label, key=key, **fields) for key, fields in found if fields]


def fingerprint(graph: HeteroGraph, labels: tuple[str, ...] | None = None) -> str:
    """A hash of the properties that features may be made of, for these node types or all. It is "" without any.

    Examples
    --------
    >>> from hetgraph.features import fingerprint
    >>> fingerprint(hg.from_frames(pd.DataFrame({"user": [1], "item": [1]})))
    ''
    """
    parts = []
    for label in sorted(graph.nodes.keys() & (labels or graph.nodes)):
        nodes = graph.nodes[label]
        for key in _properties(nodes):
            text = as_text(nodes.table[key])
            given = pd.DataFrame({"id": nodes.ids.to_pandas(), "value": text})[text != ""]
            if len(given):
                parts.append([label, key, int(pd.util.hash_pandas_object(given, index=False).to_numpy().sum())])
    return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32] if parts else ""


def _properties(nodes: Nodes) -> list[str]:
    left_out = {*_BOOKKEEPING, "name"} if nodes.label == USER else set(_BOOKKEEPING)
    return sorted(set(nodes.table.column_names) - left_out)


def _fitted(nodes: Nodes, key: str, fewest: int) -> dict[str, Any] | None:
    """The fields of a property's block, if it gives one."""
    column = nodes.table[key]
    text = as_text(column)
    given = ((text != "") & (text != nodes.ids.to_pandas())).to_numpy()
    text = text[given]
    distinct = text.nunique()
    if distinct < 2:
        return None
    shared = distinct <= 0.7 * len(text)
    if _KEY.search(key):
        return _category(text) if shared else None
    if key == "name":
        return _words(text, fewest)

    if pa.types.is_nested(column.type) or text.str.startswith("[").any():
        vectors = as_vectors(column)[given]
        whole = ~np.isnan(vectors).any(axis=1)
        # Lists of whole numbers above 1 are codes, and not coordinates.
        codes = (vectors[whole] % 1 == 0).all() and (vectors[whole] >= 0).all() and (vectors[whole] > 1).any()
        if vectors.shape[1] > 1 and whole.mean() >= READABLE and not codes:
            return _components(vectors[whole])

    numbers = as_numbers(column)[given]
    if np.mean(~np.isnan(numbers)) >= READABLE:
        numbers = numbers[~np.isnan(numbers)]
        counts_rows = distinct == len(text) and (numbers % 1 == 0).all() and np.ptp(numbers) < 2 * len(numbers)
        return None if counts_rows else _quantiles(numbers)

    listed = text.str.contains(r"[|;,]").mean() > 0.2
    if shared and not listed and text.str.len().mean() < 40:
        return _category(text)
    return None if text.str.match(r"\w+://").mean() > 0.5 else _words(text, fewest)


def _category(text: pd.Series) -> dict[str, Any]:
    commonest = text.value_counts().sort_index().nlargest(MOST_TERMS)
    return {"kind": "category", "terms": sorted(commonest.index)}


def _quantiles(numbers: np.ndarray) -> dict[str, Any] | None:
    marks = np.unique(np.quantile(numbers, np.linspace(0, 1, QUANTILES), method="nearest"))
    if len(marks) < 2:
        return None
    return {"kind": "number", "terms": [f"{mark:g}" for mark in marks], "numbers": marks.tolist()}


def _words(text: pd.Series, fewest: int) -> dict[str, Any] | None:
    words = vectorizer(min_df=fewest, max_features=MOST_TERMS)
    try:
        holders = words.fit_transform(text.tolist()).getnnz(axis=0)
    except ValueError:  # No word is left.
        return None
    # A word that all have, as in "Item 1", "Item 2" and so on, tells none apart.
    telling = holders < len(text)
    terms = words.get_feature_names_out()[telling]
    if all(term.isdigit() for term in terms):
        return None
    return {"kind": "text", "terms": terms.tolist(), "numbers": words.idf_[telling].tolist()}


def _components(vectors: np.ndarray) -> dict[str, Any]:
    mean = vectors.mean(axis=0, dtype=np.float64)
    centred = vectors - mean
    axes = np.linalg.eigh(centred.T @ centred)[1].T[::-1][:COMPONENTS]
    terms = [f"{sign}{number}" for sign in "+-" for number in range(1, len(axes) + 1)]
    return {"kind": "vector", "terms": terms, "numbers": mean.tolist(), "axes": axes.round(6).tolist()}
