"""`HeteroGraph`: typed nodes and typed, weighted edges, in columns."""

import hashlib
import json
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
import pyarrow.compute as pc
from scipy import sparse

from hetgraph.base.display import html_table
from hetgraph.base.errors import unknown
from hetgraph.graph.edges import Edges
from hetgraph.graph.nodes import Nodes
from hetgraph.graph.schema import ENDS, HAS_TAG, ITEM, RATED, TAGGED, TRUSTS, USER, weight_name

if TYPE_CHECKING:
    import networkx


@dataclass(frozen=True, eq=False, repr=False)
class HeteroGraph:
    """An immutable property graph. Make one with `read`, `from_frames` or a `GraphBuilder`.

    `edges` holds data only. The share of HAS_TAG that TAGGED implies is added by `matrix`, `counts` and `edge_types`.
    """

    nodes: Mapping[str, Nodes]
    edges: Mapping[str, Edges]
    implicit: bool = False
    """RATED holds counts or clicks, and not ratings."""
    dataset: str | None = None
    """The name of the public dataset that this is, if any."""
    scale: tuple[float, float] | None = None
    """The lowest and highest possible rating, if the user declared them."""
    _memo: dict[Any, Any] = field(default_factory=dict, init=False)

    @property
    def edge_types(self) -> dict[str, tuple[str, str]]:
        """The source and target label of each edge type that a meta-path can walk."""
        ends = {name: (edges.source, edges.target) for name, edges in self.edges.items()}
        return ends | ({HAS_TAG: ENDS[HAS_TAG]} if TAGGED in ends else {})

    def matrix(self, edge_type: str, weighted: bool = False) -> sparse.csr_array:
        """The source-by-target matrix of an edge type, in float64. It is shared, so do not change it.

        Unweighted, an entry counts the edges between two nodes, which exceeds 1 only for TAGGED. Weighted, it sums
        their weights, and a weight of 0 is a stored entry. Distrust (TRUSTS with a weight up to 0) is left out.
        """
        if (key := ("matrix", edge_type, weighted)) not in self._memo:
            self._memo[key] = self._matrix(edge_type, weighted)
        return self._memo[key]

    def seen(self) -> sparse.csr_array:
        """The user-by-item pattern of what each user has rated or tagged."""
        if "seen" not in self._memo:
            seen = self.matrix(RATED) if RATED in self.edges else self._sum(USER, ITEM, [], [], [])
            if tagged := self.edges.get(TAGGED):
                seen = seen + self._sum(USER, ITEM, tagged.rows, tagged.item, np.ones(len(tagged)))
            self._memo["seen"] = seen.astype(bool)
        return self._memo["seen"]

    def counts(self) -> dict[str, dict[str, int]]:
        """The number of nodes and of edges of each type."""
        edges = {name: self.matrix(name).nnz if name == HAS_TAG else len(self.edges[name]) for name in self.edge_types}
        return {"nodes": {label: len(nodes) for label, nodes in self.nodes.items()}, "edges": edges}

    def edge_frame(self, edge_type: str) -> pd.DataFrame:
        """The data edges of a type, by id: ``source``, ``target``, ``rating`` or ``weight``, ``time``, ``item``."""
        if edge_type not in self.edges:
            raise unknown("edge type", edge_type, self.edges)
        edges = self.edges[edge_type]
        columns = {
            "source": self.nodes[edges.source].id_of(edges.rows),
            "target": self.nodes[edges.target].id_of(edges.columns),
            weight_name(edge_type): edges.weight,
            "time": edges.time,
            "item": None if edges.item is None else self.nodes[ITEM].id_of(edges.item),
        }
        return pd.DataFrame({name: column for name, column in columns.items() if column is not None})

    def to_networkx(self) -> "networkx.MultiDiGraph":
        """See `hetgraph.to_networkx`."""
        from hetgraph.graph.networkx import to_networkx

        return to_networkx(self)

    def fingerprint(self, edge_types: Iterable[str] | None = None) -> str:
        """A hash of the edges of these types, by default all, and of the ids at their ends. Properties do not count."""
        names = set(self.edges if edge_types is None else edge_types)
        names = (names | {TAGGED} if HAS_TAG in names else names) & set(self.edges)
        parts = [self.implicit, self.scale, *((name, self._digest(name)) for name in sorted(names))]
        return hashlib.sha256(json.dumps(parts).encode()).hexdigest()[:32]

    def summary(self) -> pd.DataFrame:
        """A row for each node type and edge type, with its count."""
        counts = self.counts()
        rows = [("node", label, "", count) for label, count in counts["nodes"].items()]
        rows += [("edge", name, " → ".join(ends), counts["edges"][name]) for name, ends in self.edge_types.items()]
        return pd.DataFrame(rows, columns=["kind", "type", "joins", "count"])

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, HeteroGraph):
            return NotImplemented
        mine, theirs = ((graph.dataset, graph.fingerprint(), dict(graph.nodes)) for graph in (self, other))
        return mine == theirs

    def __reduce__(self) -> tuple[Any, ...]:
        """What was derived does not travel to a Dask worker."""
        return HeteroGraph, (self.nodes, self.edges, self.implicit, self.dataset, self.scale)

    def __repr__(self) -> str:
        parts = (", ".join(f"{count:,} {name}" for name, count in kind.items()) for kind in self.counts().values())
        return f"<HeteroGraph: {'; '.join(parts)}>"

    def _repr_html_(self) -> str:
        return html_table(f"Graph of {self.dataset}" if self.dataset else "Graph", self.summary())

    def _matrix(self, edge_type: str, weighted: bool) -> sparse.csr_array:
        if edge_type not in self.edge_types:
            raise unknown("edge type", edge_type, self.edge_types)
        parts = []
        if edges := self.edges.get(edge_type):
            edges = edges.take(edges.weight > 0) if edge_type == TRUSTS else edges
            parts.append((edges.rows, edges.columns, edges.weight if weighted else np.ones(len(edges))))
        if edge_type == HAS_TAG and (tagged := self.edges.get(TAGGED)):
            parts.append((np.asarray(tagged.item), tagged.columns, np.ones(len(tagged))))
        matrix = self._sum(*self.edge_types[edge_type], *map(np.concatenate, zip(*parts, strict=True)))
        if edge_type == HAS_TAG and not weighted:
            matrix.data[:] = 1
        return matrix

    def _sum(self, source: str, target: str, rows: Any, columns: Any, values: Any) -> sparse.csr_array:
        shape = len(self.nodes.get(source, ())), len(self.nodes.get(target, ()))
        return sparse.csr_array(
            (values, (np.asarray(rows, np.int32), np.asarray(columns, np.int32))), shape, np.float64
        )

    def _digest(self, edge_type: str) -> str:
        if (key := ("digest", edge_type)) not in self._memo:
            edges = self.edges[edge_type]
            digest = hashlib.sha256(json.dumps([edges.source, edges.target, *edges.arrays()]).encode())
            for label in (edges.source, edges.target, *([ITEM] if edges.item is not None else [])):
                ids = self.nodes[label].ids
                offsets = np.frombuffer(ids.buffers()[1], np.int64)[ids.offset : ids.offset + len(ids) + 1]
                digest.update(pc.binary_length(ids).to_numpy())
                digest.update(ids.buffers()[2][offsets[0] : offsets[-1]])
            for array in edges.arrays().values():
                digest.update(np.ascontiguousarray(array).data)
            self._memo[key] = digest.hexdigest()
        return self._memo[key]
