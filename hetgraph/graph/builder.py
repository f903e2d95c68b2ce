"""Puts a graph together from columns of ids, merging repeated edges."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from hetgraph.base.errors import HetgraphError
from hetgraph.graph.core import HeteroGraph
from hetgraph.graph.edges import Edges, pair_keys
from hetgraph.graph.ids import as_ids, positions
from hetgraph.graph.nodes import Nodes
from hetgraph.graph.schema import ENDS, HAS_TAG, ITEM, RATED, TAGGED, weight_name


@dataclass
class GraphBuilder:
    """Collects nodes and edges in any order. A node that an edge names need not be added.

    Of repeated edges the latest wins, by time and then by order. Counts (implicit RATED, and HAS_TAG) add up.
    Of repeated properties the last one that is not null wins.
    """

    implicit: bool = False
    dataset: str | None = None
    scale: tuple[float, float] | None = None
    merged: dict[str, int] = field(default_factory=dict, init=False)
    """After `build`, how many repeated edges of each type were merged away."""
    _nodes: dict[str, list[dict[str, pa.Array]]] = field(default_factory=dict, init=False)
    _edges: dict[str, list[dict[str, Any]]] = field(default_factory=dict, init=False)
    _ends: dict[str, tuple[str, str]] = field(default_factory=lambda: dict(ENDS), init=False)

    def add_nodes(self, label: str, ids: Any, properties: Mapping[str, Any] | None = None) -> None:
        """Add nodes, with a column for each property: text, whole numbers, floats or booleans."""
        columns = {str(name): _property(column, name == "name") for name, column in dict(properties or {}).items()}
        self._nodes.setdefault(label, []).append({**columns, "id": as_ids(ids, f"{label} id")})

    def add_edges(
        self,
        edge_type: str,
        source: str,
        target: str,
        sources: Any,
        targets: Any,
        *,
        weight: Any = None,
        time: Any = None,
        item: Any = None,
    ) -> None:
        """Add edges between ids. `time` is in seconds since 1970, NaN where unknown. TAGGED needs `item`."""
        if (ends := self._ends.setdefault(edge_type, (source, target))) != (source, target):
            raise HetgraphError(f"{edge_type} joins {ends[0]} to {ends[1]}, so it cannot join {source} to {target}.")
        if (edge_type == TAGGED) != (item is not None):
            raise HetgraphError(f"{TAGGED} edges, and no others, need the item that was tagged.")
        part = {"rows": as_ids(sources, f"{source} id"), "columns": as_ids(targets, f"{target} id")}
        count = len(part["rows"])
        part["weight"] = np.ones(count) if weight is None else np.asarray(weight, np.float64) + 0.0
        part["time"] = np.full(count, np.nan) if time is None else np.asarray(time, np.float64)
        if item is not None:
            part["item"] = as_ids(item, f"{ITEM} id")
        if any(len(column) != count for column in part.values()):
            raise HetgraphError(f"The columns of {edge_type} differ in length.")
        if len(bad := np.flatnonzero(~np.isfinite(part["weight"]))):
            raise HetgraphError(f"The {weight_name(edge_type)} of {edge_type} in row {bad[0] + 1:,} is not a number.")
        if count:
            self._edges.setdefault(edge_type, []).append(part)

    def build(self) -> HeteroGraph:
        """The graph."""
        nodes, located = self._locate()
        edges = {}
        for name in sorted(located, key=_standard_first(ENDS)):
            given = Edges(*self._ends[name], **located[name])
            edges[name] = _merged(given, add=name == HAS_TAG or (name == RATED and self.implicit))
            self.merged[name] = len(given) - len(edges[name])
        scale = (float(self.scale[0]), float(self.scale[1])) if self.scale else None
        return HeteroGraph(nodes, edges, self.implicit, self.dataset, scale)

    def _locate(self) -> tuple[dict[str, Nodes], dict[str, dict[str, Any]]]:
        """Order the nodes, and turn the ids in edges into positions among them."""
        named = {label: [part["id"] for part in parts] for label, parts in self._nodes.items()}
        located: dict[str, dict[str, Any]] = {}
        coded = []
        for name, parts in self._edges.items():
            labels = dict(zip(("rows", "columns", "item"), (*self._ends[name], ITEM), strict=True))
            located[name] = {key: np.concatenate([part[key] for part in parts]) for key in ("weight", "time")}
            for key in labels.keys() & parts[0].keys():
                codes = pc.dictionary_encode(pa.concat_arrays([part[key] for part in parts]))
                named.setdefault(labels[key], []).append(codes.dictionary)
                coded.append((name, key, labels[key], codes))
        nodes = {}
        for label in sorted(named, key=_standard_first(dict.fromkeys(sum(ENDS.values(), ())))):
            if len(ids := pc.unique(pa.concat_arrays(named[label])).sort()):
                nodes[label] = Nodes(label, _node_table(ids, self._nodes.get(label, [])))
        for name, key, label, codes in coded:
            located[name][key] = positions(codes.dictionary, nodes[label].ids)[codes.indices.to_numpy()]
        return nodes, located


def updated(old: HeteroGraph, new: HeteroGraph) -> HeteroGraph:
    """`old` with everything in `new`, which overwrites the edges and properties that it repeats."""
    implicit = new.implicit if RATED in new.edges else old.implicit
    builder = GraphBuilder()
    for graph in old, new:
        for label, nodes in graph.nodes.items():
            builder.add_nodes(label, nodes.ids, {name: nodes.table[name] for name in nodes.table.column_names[1:]})
    nodes_of = builder.build().nodes
    parts: dict[str, list[Edges]] = {}
    for graph in old, new:
        moved = {label: positions(nodes.ids, nodes_of[label].ids) for label, nodes in graph.nodes.items()}
        for name, edges in graph.edges.items():
            builder.add_edges(name, edges.source, edges.target, [], [], item=None if edges.item is None else [])
            rows, columns = moved[edges.source][edges.rows], moved[edges.target][edges.columns]
            item = None if edges.item is None else moved[ITEM][edges.item]
            time = np.full(len(edges), np.nan) if edges.time is None else edges.time
            parts.setdefault(name, []).append(replace(edges, rows=rows, columns=columns, item=item, time=time))
    edges_of = {name: _merged(_joined(parts[name]), by_time=False) for name in sorted(parts, key=_standard_first(ENDS))}
    return HeteroGraph(nodes_of, edges_of, implicit, new.dataset or old.dataset, new.scale or old.scale)


def _standard_first(standard: Mapping[str, Any]) -> Any:
    return lambda name: ([*standard, name].index(name), name)


def _joined(parts: list[Edges]) -> Edges:
    names = {name for part in parts for name in part.arrays()}
    columns = {name: [part.arrays().get(name, np.full(len(part), np.nan)) for part in parts] for name in names}
    return Edges(parts[0].source, parts[0].target, **{name: np.concatenate(columns[name]) for name in names})


def _merged(edges: Edges, add: bool = False, by_time: bool = True) -> Edges:
    """Order edges and keep the last of each set of repeats, with the sum of their weights if `add`."""
    identity = [pair_keys(edges.rows, edges.columns), *([] if edges.item is None else [edges.item])]
    time = [np.nan_to_num(edges.time, nan=-np.inf)] if by_time and edges.time is not None else []
    keys = pa.table({str(place): key for place, key in enumerate(identity + time)})
    order = pc.sort_indices(keys, [(name, "ascending") for name in keys.column_names]).to_numpy()
    last = np.append(np.any([np.diff(key[order]) != 0 for key in identity], axis=0), True)
    kept = edges.take(order[last])
    if add:
        kept = replace(kept, weight=np.add.reduceat(edges.weight[order], np.flatnonzero(np.roll(last, 1))))
    return kept if kept.time is None else replace(kept, time=np.where(np.isnan(kept.time), np.nan, kept.time))


def _node_table(ids: pa.Array, parts: list[dict[str, pa.Array]]) -> pa.Table:
    table = {"id": ids}
    for name in sorted({name for part in parts for name in part} - {"id"}):
        given = [(part["id"].filter(part[name].is_valid()), part[name].drop_null()) for part in parts if name in part]
        if given := [(owners, values) for owners, values in given if len(values)]:
            kinds = {values.type for _, values in given}
            numeric = kinds == {pa.int64(), pa.float64()}
            kind = pa.float64() if numeric else kinds.pop() if len(kinds) == 1 else pa.large_string()
            values = pa.concat_arrays([values.cast(kind, safe=False) for _, values in given])[::-1]
            table[name] = values.take(pc.index_in(ids, pa.concat_arrays([owners for owners, _ in given])[::-1]))
    return pa.table(table)


def _property(column: Any, text: bool) -> pa.Array:
    try:
        values = column if isinstance(column, pa.Array | pa.ChunkedArray) else pa.array(column, from_pandas=True)
    except (pa.ArrowInvalid, pa.ArrowTypeError, OverflowError):  # Mixed types.
        values = pa.array(pd.Series(column, dtype="str"))
    values = values.combine_chunks() if isinstance(values, pa.ChunkedArray) else values
    if pa.types.is_nested(values.type):
        values = pa.array([None if value is None else str(value) for value in values.to_pylist()])
    kinds = {pa.types.is_integer: pa.int64(), pa.types.is_floating: pa.float64(), pa.types.is_boolean: pa.bool_()}
    return values.cast(
        next((kind for test, kind in kinds.items() if test(values.type) and not text), pa.large_string())
    )
