"""To and from NetworkX."""

from collections import defaultdict
from typing import Any

import networkx as nx
import numpy as np
import pandas as pd

from hetgraph.base.errors import HetgraphError
from hetgraph.graph.builder import GraphBuilder
from hetgraph.graph.core import HeteroGraph
from hetgraph.graph.schema import ENDS, HAS_TAG, ITEM, TAG, TAGGED, weight_name


def to_networkx(graph: HeteroGraph) -> nx.MultiDiGraph:
    """The data as a MultiDiGraph whose nodes are ``(label, id)``.

    Nodes have a ``node_type`` and their properties. Edges have an ``edge_type``, a ``rating`` or ``weight``, and where
    known a ``time`` and an ``item``. The ``weight`` of HAS_TAG includes the count of TAGGED, and ``given`` does not.
    """
    network = nx.MultiDiGraph(implicit=graph.implicit, dataset=graph.dataset, scale=graph.scale)
    for label, nodes in graph.nodes.items():
        rows = nodes.table.to_pylist()
        network.add_nodes_from(((label, row.pop("id")), {**_known(row), "node_type": label}) for row in rows)
    for name, (source, target) in graph.edge_types.items():
        frame = walked_edges(graph, name)
        ends = zip(frame.pop("source").tolist(), frame.pop("target").tolist(), frame.to_dict("records"), strict=True)
        network.add_edges_from(((source, a), (target, b), {**_known(row), "edge_type": name}) for a, b, row in ends)
    return network


def from_networkx(
    network: nx.Graph, node_type: str = "node_type", edge_type: str = "edge_type", implicit: bool | None = None
) -> HeteroGraph:
    """The graph of any NetworkX graph whose nodes and edges have their type in the attributes named.

    A node is its id or ``(label, id)``. An undirected edge between nodes of one type counts both ways.
    """
    about = network.graph
    builder = GraphBuilder(
        about.get("implicit", False) if implicit is None else implicit, about.get("dataset"), about.get("scale")
    )
    keys: dict[Any, tuple[str, Any]] = {}
    nodes: dict[str, list[dict[str, Any]]] = defaultdict(list)
    for node, values in network.nodes(data=True):
        paired = isinstance(node, tuple) and len(node) == 2
        if (label := values.get(node_type, node[0] if paired else None)) is None:
            raise HetgraphError(f"The node {node!r} has no {node_type!r} attribute, so its type is unknown.")
        keys[node] = str(label), node[1] if paired else values.get("id", node)
        nodes[str(label)].append({**values, "id": keys[node][1]})
    for label, rows in nodes.items():
        names = {name for row in rows for name in row} - {"id", node_type}
        builder.add_nodes(label, [row["id"] for row in rows], {name: [row.get(name) for row in rows] for name in names})
    edges: dict[tuple[str, str, str], list[tuple[Any, ...]]] = defaultdict(list)
    for a, b, values in network.edges(data=True):
        if (name := values.get(edge_type)) is None:
            raise HetgraphError(f"The edge from {a!r} to {b!r} has no {edge_type!r} attribute, so its type is unknown.")
        weight = values.get(weight_name(name), values.get("weight", 1))
        if name == HAS_TAG and "given" in values and values["given"] is False:
            continue
        if name == HAS_TAG:
            weight = values.get("given", weight)
        for (source, start), (target, end) in _directions(network, name, keys[a], keys[b]):
            edges[name, source, target].append((start, end, weight, values.get("time", np.nan), values.get("item")))
    for (name, source, target), found in edges.items():
        starts, ends, weights, times, items = zip(*found, strict=True)
        builder.add_edges(
            name, source, target, starts, ends, weight=weights, time=times, item=items if name == TAGGED else None
        )
    return builder.build()


def walked_edges(graph: HeteroGraph, name: str) -> pd.DataFrame:
    """`HeteroGraph.edge_frame`, with HAS_TAG whole. Its ``given`` is the weight in the data, or else False."""
    if name != HAS_TAG or TAGGED not in graph.edges:
        return graph.edge_frame(name)
    total = graph.matrix(name, weighted=True).tocoo()
    ends = {"source": graph.nodes[ITEM].id_of(total.row), "target": graph.nodes[TAG].id_of(total.col)}
    frame = pd.DataFrame({**ends, "weight": total.data})
    if name not in graph.edges:
        return frame.assign(given=False)
    frame = frame.merge(graph.edge_frame(name).rename(columns={"weight": "given"}), how="left", on=list(ends))
    return frame.assign(given=frame["given"].astype(object).where(frame["given"].notna(), False))


def _known(values: dict[Any, Any]) -> dict[Any, Any]:
    return {name: value for name, value in values.items() if value is not None and value == value}


def _directions(network: nx.Graph, name: str, a: tuple[str, Any], b: tuple[str, Any]) -> list[tuple[Any, Any]]:
    if network.is_directed() or a == b:
        return [(a, b)]
    if a[0] == b[0]:
        return [(a, b), (b, a)]
    backward = (b[0], a[0]) == ENDS[name] if name in ENDS else b[0] < a[0]
    return [(b, a) if backward else (a, b)]
