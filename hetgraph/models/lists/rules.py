"""Business rules, and what they mean for the items or users of a graph."""

import re
from collections.abc import Mapping
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pyarrow.compute as pc
from scipy import sparse

from hetgraph.base.errors import HetgraphError, listing, unknown
from hetgraph.base.progress import note
from hetgraph.graph import HeteroGraph
from hetgraph.graph.ids import as_ids
from hetgraph.graph.schema import HAS_TAG, ITEM, RATED, TAG, TAGGED
from hetgraph.graph.times import DAY
from hetgraph.models.lists.conditions import passing, property_name

NEW_FOR_DAYS = 30
NEW_BELOW = 5
"""Where events have no times, a node is new while it has fewer edges than this."""


@dataclass(frozen=True)
class Rules:
    """What a list may hold, as `Model.recommend` takes it."""

    repeats: bool = False
    candidates: Any = None
    exclude: Any = None
    tag: Any = None
    where: str | list[str] | None = None
    max_per: Mapping[str, int] | str | list[str] | None = None
    explore: float = 0.0

    @property
    def selective(self) -> bool:
        """Whether any rule tells one node from another."""
        limits = self.candidates, self.exclude, self.tag, self.where, self.max_per
        return any(limit is not None for limit in limits) or bool(self.explore)


class Caps(NamedTuple):
    """The groups that each node is in, and how many of each group a list may hold."""

    groups: sparse.csr_array
    limits: np.ndarray
    longest: int
    """No list under these caps is longer."""

    @classmethod
    def none(cls, size: int) -> "Caps":
        """No caps on so many nodes."""
        return cls(sparse.csr_array((size, 0), dtype=np.int64), np.empty(0, np.int64), size)


def allowed_nodes(graph: HeteroGraph, label: str, rules: Rules) -> np.ndarray:
    """A mask of the nodes that may be listed."""
    allowed = np.ones(len(graph.nodes[label]), bool)
    if rules.candidates is not None:
        allowed &= _named(graph, label, rules.candidates, "Unknown candidates left out")
    if rules.exclude is not None:
        allowed &= ~_named(graph, label, rules.exclude, "Unknown, and so not excluded")
    if tags := _several(rules.tag):
        allowed &= _tagged(graph, label, tags)
    for condition in _several(rules.where):
        allowed &= passing(graph.nodes[label], str(condition))
    return allowed


def caps(graph: HeteroGraph, label: str, rules: Rules, allowed: np.ndarray) -> Caps | None:
    """`Rules.max_per` on the nodes of a type."""
    parts, limits, longest = [], [], len(allowed)
    for name, limit in _limits(rules.max_per):
        groups = graph.memo.get(("groups", label, name.casefold()), partial(_groups, graph, label, name))
        sizes = allowed @ groups
        in_no_group = np.count_nonzero(allowed & (np.diff(groups.indptr) == 0))
        longest = min(longest, np.minimum(sizes, limit).sum() + in_no_group)
        parts.append(groups)
        limits.append(np.full(groups.shape[1], limit, np.int64))
    return Caps(sparse.hstack(parts, "csr"), np.concatenate(limits), int(longest)) if parts else None


def new_nodes(graph: HeteroGraph, label: str) -> list[np.ndarray]:
    """Masks of the nodes that `Rules.explore` keeps places for: those without any interaction, and then recent ones."""

    def find() -> list[np.ndarray]:
        events, size = graph.events.get(RATED), len(graph.nodes[label])
        if events is None:
            return [np.ones(size, bool)]
        rows = events.columns if label == ITEM else events.rows
        count = np.bincount(rows, minlength=size)
        if events.time is None:
            return [count == 0, count < NEW_BELOW]
        first = np.full(size, np.inf)
        np.minimum.at(first, rows, np.nan_to_num(events.time, nan=-np.inf))
        start, end = np.nanmin(events.time), np.nanmax(events.time)
        return [count == 0, first > end - min(NEW_FOR_DAYS * DAY, (end - start) / 10)]

    return graph.memo.get(("new", label), find)


def _several(value: Any) -> list[Any]:
    if value is None:
        return []
    return [value] if isinstance(value, str | PathLike) or not hasattr(value, "__iter__") else list(value)


def _named(graph: HeteroGraph, label: str, given: Any, remark: str) -> np.ndarray:
    """A mask of the nodes that are given by id, by name, or in files of those."""
    if hasattr(given, "dtype") or hasattr(given, "null_count"):
        parts = [given]
    else:
        keys = _several(given)
        parts = [[key for key in keys if not isinstance(key, PathLike)]]
        if files := [key for key in keys if isinstance(key, PathLike)]:
            from hetgraph.readers import read_ids

            parts += [read_ids(Path(file), of="item" if label == ITEM else "user") for file in files]
    mask = np.zeros(len(graph.nodes[label]), bool)
    for ids in (as_ids(part, f"{label} id") for part in parts):
        rows = graph.nodes[label].lookup(ids)
        mask[rows[rows >= 0]] = True
        if (rows < 0).any():
            note(f"{remark}: {listing(map(repr, ids.filter(rows < 0).to_pylist()))}.")
    return mask


def _tagged(graph: HeteroGraph, label: str, tags: list[Any]) -> np.ndarray:
    """The items that have any of the tags, or the users who have used any."""
    if (edge_type := HAS_TAG if label == ITEM else TAGGED) not in graph.edge_types:
        raise HetgraphError(f"No {label.lower()} has a tag, so a list cannot be limited to one.")
    wanted = np.zeros(len(graph.nodes[TAG]))
    wanted[[graph.nodes[TAG].find(tag) for tag in tags]] = 1
    return graph.matrix(edge_type) @ wanted > 0


def _limits(max_per: Any) -> list[tuple[str, int]]:
    texts = (
        [f"{name}={limit}" for name, limit in max_per.items()] if isinstance(max_per, Mapping) else _several(max_per)
    )
    limits = []
    for text in texts:
        if not (match := re.fullmatch(r"\s*(.+?)\s*=\s*([0-9]{1,9})\s*", str(text))) or int(match[2]) < 1:
            raise HetgraphError(
                f"A cap is a property or an edge type with a number from 1 up, as in category=3, not {text!r}."
            )
        limits.append((match[1], int(match[2])))
    return limits


def _groups(graph: HeteroGraph, label: str, name: str) -> sparse.csr_array:
    """A row for each node, and a column for each value of a property, or for each node that an edge type leads to."""
    nodes = graph.nodes[label]
    if (column := property_name(nodes, name)) and not nodes.table[column].type.num_fields:
        codes = pc.dictionary_encode(nodes.table[column].combine_chunks())
        rows = np.flatnonzero(codes.is_valid())
        members = np.ones(len(rows), np.int64), (rows, codes.indices.drop_null().to_numpy())
        return sparse.csr_array(members, (len(nodes), len(codes.dictionary)))
    touching = {edge_type: ends for edge_type, ends in graph.edge_types.items() if label in ends}
    for edge_type, (source, target) in touching.items():
        if name.casefold() in (edge_type.casefold(), (target if source == label else source).casefold()):
            edges = graph.matrix(edge_type) if source == label else graph.matrix(edge_type).T.tocsr()
            return (edges != 0).astype(np.int64)
    raise unknown(f"{label} property or edge type", name, [*nodes.table.column_names[1:], *touching])
