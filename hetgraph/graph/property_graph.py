"""What a graph holds, and the matrices and tables that follow from it."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from scipy import sparse

from hetgraph.base.errors import unknown
from hetgraph.base.memo import Memo
from hetgraph.graph.edges import Edges
from hetgraph.graph.events import MergedEdges
from hetgraph.graph.nodes import Nodes
from hetgraph.graph.schema import ENDS, HAS_TAG, ITEM, RATED, TAG, TAGGED, TRUSTS, USER, weight_name

Graph = TypeVar("Graph", bound="PropertyGraph")


@dataclass(frozen=True, eq=False, repr=False)
class PropertyGraph:
    """Typed nodes and typed events, in columns. `HeteroGraph` adds the steps that make one graph of another."""

    nodes: Mapping[str, Nodes]
    events: Mapping[str, Edges]
    """By edge type, all that happened. An edge with a single undated event needs no more than that."""
    implicit: bool = False
    """RATED holds counts or clicks, and not ratings."""
    dataset: str | None = None
    """The name of the public dataset that this is, if any."""
    scale: tuple[float, float] | None = None
    """The lowest and highest possible rating, if the user declared them."""
    memo: Memo = field(default_factory=Memo, init=False)
    """What follows from the graph, each made once."""

    def __post_init__(self) -> None:
        events = {name: entries for name, entries in self.events.items() if len(entries)}
        if RATED in events and events[RATED].counted != self.implicit:
            events[RATED] = replace(events[RATED], counted=self.implicit)
        object.__setattr__(self, "events", events)

    @cached_property
    def edges(self) -> MergedEdges:
        """By type, an entry for each edge. It holds data only: `matrix` adds the share of HAS_TAG that TAGGED gives."""
        return MergedEdges(self.events)

    @property
    def edge_types(self) -> dict[str, tuple[str, str]]:
        """The source and target label of each edge type that a meta-path can walk."""
        ends = {name: (self.events[name].source, self.events[name].target) for name in self.edges}
        return ends | ({HAS_TAG: ENDS[HAS_TAG]} if TAGGED in ends else {})

    def matrix(self, edge_type: str, weighted: bool = False) -> sparse.csr_array:
        """The source-by-target matrix of an edge type, in float64. It is read-only: copy it to change it.

        Unweighted, an entry counts the edges between two nodes, which exceeds 1 only for TAGGED. Weighted, it sums
        their weights, and a weight of 0 is a stored entry. Distrust (TRUSTS with a weight up to 0) is left out.
        """
        make = partial(self._matrix, edge_type, weighted)
        return _read_only(self.memo.get(("matrix", edge_type, weighted), make, sparse.csr_array))

    def seen(self) -> sparse.csr_array:
        """The user-by-item pattern of what each user has rated or tagged."""
        return _read_only(self.memo.get("seen", self._seen, sparse.csr_array))

    def counts(self) -> dict[str, dict[str, int]]:
        """The number of nodes and of edges of each type."""
        edges = self.edges.counts | ({HAS_TAG: self.matrix(HAS_TAG).nnz} if TAGGED in self.edges else {})
        return {"nodes": {label: len(nodes) for label, nodes in self.nodes.items()}, "edges": edges}

    def edge_frame(self, edge_type: str) -> pd.DataFrame:
        """The data edges of a type, by id: ``source``, ``target``, ``rating`` or ``weight``, ``time``, ``item``."""
        if edge_type not in self.edges:
            raise unknown("edge type", edge_type, self.edges)
        return self._frame(edge_type, self.edges[edge_type])

    def event_frame(self, edge_type: str) -> pd.DataFrame:
        """The events of an edge type, with the columns of `edge_frame` and, where events have one, ``order``."""
        if edge_type not in self.events:
            raise unknown("edge type", edge_type, self.events)
        return self._frame(edge_type, self.events[edge_type])

    def fingerprint(self, edge_types: Iterable[str] | None = None) -> str:
        """A hash of the events of these types, by default all, and of the ids at their ends, but of no property."""
        names = set(self.events if edge_types is None else edge_types)
        names = (names | {TAGGED} if HAS_TAG in names else names) & set(self.events)

        def digest(name: str) -> str:
            return self.memo.get(("digest", name), partial(self._digest, name), str)

        parts = [self.implicit, self.scale, *((name, digest(name)) for name in sorted(names))]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, PropertyGraph):
            return NotImplemented
        mine, theirs = ((graph.dataset, graph.fingerprint(), dict(graph.nodes)) for graph in (self, other))
        return mine == theirs

    def __reduce__(self) -> tuple[Any, ...]:
        """What was derived does not travel to a Dask worker."""
        return type(self), (self.nodes, self.events, self.implicit, self.dataset, self.scale)

    def _frame(self, edge_type: str, edges: Edges) -> pd.DataFrame:
        columns = {
            "source": self.nodes[edges.source].id_of(edges.rows),
            "target": self.nodes[edges.target].id_of(edges.columns),
            weight_name(edge_type): edges.weight,
            "time": edges.time,
            "item": None if edges.item is None else self.nodes[ITEM].id_of(edges.item),
            "order": None if edges.order is None else edges.order.to_pandas(),
        }
        return pd.DataFrame({name: column for name, column in columns.items() if column is not None})

    def _matrix(self, edge_type: str, weighted: bool) -> sparse.csr_array:
        if edge_type not in self.edge_types:
            raise unknown("edge type", edge_type, self.edge_types)
        if edge_type == TAGGED or (edge_type == HAS_TAG and TAGGED in self.edges):
            return self._summed_tags(edge_type, weighted)
        # Edges are sorted and distinct, so the matrix can be on their memory.
        edges = self.edges[edge_type]
        if edge_type == TRUSTS and edges.weight.min() <= 0:
            edges = edges.take(edges.weight > 0)
        shape = len(self.nodes[edges.source]), len(self.nodes[edges.target])
        indptr = np.searchsorted(edges.rows, np.arange(shape[0] + 1, dtype=np.int32))
        weights = np.ascontiguousarray(edges.weight) if weighted else np.ones(len(edges))
        indptr = indptr.astype(sparse.get_index_dtype(maxval=len(edges)))
        return sparse.csr_array((weights, np.ascontiguousarray(edges.columns), indptr), shape)

    def _summed_tags(self, edge_type: str, weighted: bool) -> sparse.csr_array:
        """TAGGED has an edge for each item that a user put a tag on, and each adds 1 to that item's HAS_TAG."""
        tagged = self.edges[TAGGED]
        ones = np.ones(len(tagged))
        if edge_type == TAGGED:
            return self._sum(USER, TAG, tagged.rows, tagged.columns, tagged.weight if weighted else ones)
        parts = [(edges.rows, edges.columns, edges.weight)] if (edges := self.edges.get(HAS_TAG)) else []
        parts.append((np.asarray(tagged.item), tagged.columns, ones))
        matrix = self._sum(ITEM, TAG, *map(np.concatenate, zip(*parts, strict=True)))
        if not weighted:
            matrix.data[:] = 1
        return matrix

    def _seen(self) -> sparse.csr_array:
        seen = self.matrix(RATED, weighted=True) if RATED in self.edges else self._sum(USER, ITEM, [], [], [])
        seen = sparse.csr_array((np.ones(seen.nnz, bool), seen.indices, seen.indptr), seen.shape)
        if tagged := self.edges.get(TAGGED):
            seen = seen + self._sum(USER, ITEM, tagged.rows, tagged.item, np.ones(len(tagged))).astype(bool)
        return seen

    def _sum(self, source: str, target: str, rows: Any, columns: Any, values: Any) -> sparse.csr_array:
        shape = len(self.nodes.get(source, ())), len(self.nodes.get(target, ()))
        return sparse.csr_array(
            (values, (np.asarray(rows, np.int32), np.asarray(columns, np.int32))), shape, np.float64
        )

    def _digest(self, edge_type: str) -> str:
        events = self.events[edge_type]
        digest = hashlib.sha256(json.dumps([events.source, events.target, *events.arrays()]).encode())
        labels = events.source, events.target, *([ITEM] if events.item is not None else [])
        for column in (*(self.nodes[label].ids for label in labels), *events.arrays().values()):
            for part in _text_bytes(column) if isinstance(column, pa.Array) else [np.ascontiguousarray(column).data]:
                digest.update(part)
        if events.counted and (self.edges.counts.get(edge_type) != len(events) or events.order is not None):
            digest.update(b"counted")
        return digest.hexdigest()


def _text_bytes(column: pa.LargeStringArray) -> list[Any]:
    """The length of each text, and all of their bytes."""
    column = column.fill_null("")
    offsets = np.frombuffer(column.buffers()[1], np.int64)[column.offset : column.offset + len(column) + 1]
    return [pc.binary_length(column).to_numpy(), column.buffers()[2][offsets[0] : offsets[-1]]]


def _read_only(matrix: sparse.csr_array) -> sparse.csr_array:
    """A matrix whose entries are sorted and distinct, locked."""
    if matrix.indptr.flags.writeable:
        matrix.has_canonical_format = True
        for array in matrix.data, matrix.indices, matrix.indptr:
            array.flags.writeable = False
    return matrix
