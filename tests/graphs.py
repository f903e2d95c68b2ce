"""Small random graphs with self-loops, mutual edges, isolated nodes and ties."""

import numpy as np

from hetgraph.graph import GraphBuilder, Hop, MetaPath
from hetgraph.graph.schema import ENDS


def random_graph(seed, users=9, items=11, tags=4, density=0.25, implicit=False):
    random = np.random.default_rng(seed)
    builder = GraphBuilder(implicit=implicit)
    sizes = {"User": users, "Item": items, "Tag": tags}
    for label, size in sizes.items():
        builder.add_nodes(label, range(size + 1))
    for name, source, target, weights in [
        ("RATED", "User", "Item", [1, 2, 3, 4, 5]),
        ("TRUSTS", "User", "User", [1, 1, 0.5, -1]),
        ("HAS_TAG", "Item", "Tag", [1, 2]),
        ("TAGGED", "User", "Tag", [1]),
    ]:
        count = max(2, round(density * sizes[source] * sizes[target]))
        builder.add_edges(
            name,
            source,
            target,
            random.integers(sizes[source], size=count),
            random.integers(sizes[target], size=count),
            weight=random.choice(weights, count),
            time=random.integers(1, 9, count) * 1e8 if name in ("RATED", "TAGGED") else None,
            item=random.integers(items, size=count) if name == "TAGGED" else None,
        )
    return builder.build()


def random_path(graph, seed, symmetric):
    random = np.random.default_rng(seed)
    forward = [Hop(name, True, *ends) for name, ends in graph.edge_types.items()]
    choices, hops = forward + [hop.reversed() for hop in forward], []
    for _ in range(random.integers(1, 4)):
        onward = [hop for hop in choices if not hops or hop.start == hops[-1].end]
        hops.append(onward[random.integers(len(onward))])
    return MetaPath((*hops, *(hop.reversed() for hop in hops[::-1] if symmetric)))


def edge_graph(implicit=False, **edges):
    """A graph from lists of (source, target) or (source, target, weight), by standard edge type."""
    builder = GraphBuilder(implicit=implicit)
    for name, rows in edges.items():
        sources, targets, weights = zip(*((*row, 1)[:3] for row in rows), strict=True)
        builder.add_edges(name, *ENDS[name], sources, targets, weight=weights)
    return builder.build()
