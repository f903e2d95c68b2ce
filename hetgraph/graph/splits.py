"""Splits of a graph into training data and held-out interactions."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from hetgraph.base.errors import HetgraphError
from hetgraph.graph.builder import updated
from hetgraph.graph.core import HeteroGraph
from hetgraph.graph.edges import Edges, pair_keys
from hetgraph.graph.nodes import Nodes
from hetgraph.graph.schema import ITEM, RATED, TAGGED, USER


@dataclass(frozen=True, eq=False)
class Split:
    """The user-item pairs of `test` are held out of `graph`. So is every dated edge from the time `cut` on."""

    graph: HeteroGraph
    test: Edges
    """Its weight is NaN for a pair that was tagged and never rated."""
    cut: float = np.inf
    unused: Edges | None = None
    """Further pairs that are neither trained nor tested on."""

    @cached_property
    def train(self) -> HeteroGraph:
        """The graph without the held-out ratings and the user's tags on those items.

        Users and items keep their rows. Other nodes go if no edge is left to them.
        """
        held = np.concatenate([pair_keys(edges.rows, edges.columns) for edges in (self.test, self.unused) if edges])
        kept = {}
        for name, edges in self.graph.edges.items():
            keep = np.ones(len(edges), bool) if edges.time is None else ~(edges.time >= self.cut)
            if name in (RATED, TAGGED):
                keep &= ~_among(pair_keys(edges.rows, edges.columns if edges.item is None else edges.item), held)
            if keep.any():
                kept[name] = edges if keep.all() else edges.take(keep)
        return _with_edges(self.graph, kept)


def k_fold(graph: HeteroGraph, folds: int = 5, seed: int = 0) -> list[Split]:
    """Hold out each rating exactly once, in random folds of equal size."""
    rated = _rated(graph)
    if not 2 <= folds <= len(rated):
        raise HetgraphError(f"The number of folds must be from 2 to the number of ratings, {len(rated):,}.")
    fold = np.random.default_rng(seed).permutation(len(rated)) % folds
    return [Split(graph, rated.take(fold == number)) for number in range(folds)]


def hold_out(graph: HeteroGraph, share: float = 0.2, seed: int = 0) -> Split:
    """Hold out a random share of all ratings."""
    rated = _rated(graph)
    count = max(1, round(_share(share) * len(rated)))
    return _checked(Split(graph, rated.take(np.random.default_rng(seed).permutation(len(rated)) < count)))


def per_user(graph: HeteroGraph, share: float = 0.2, seed: int = 0, unused: float = 0.0) -> Split:
    """Hold out a share of each user's ratings, rounded down but at least one, and always leave the user one.

    A further share `unused` is set aside, so ``share=0.1, unused=0.1`` trains on the 8 of an 8:1:1.
    """
    rated = _rated(graph)
    _share(_share(share) + unused)
    order = np.argsort(rated.rows + np.random.default_rng(seed).random(len(rated)))
    place = np.empty(len(rated), np.int64)
    place[order] = np.arange(len(rated)) - np.searchsorted(rated.rows, rated.rows)
    degree = np.bincount(rated.rows)[rated.rows]
    tested, spare = (np.maximum(np.floor(part * degree + 1e-9), part > 0) for part in (share, unused))
    held = place < np.minimum(tested + spare, degree - 1)
    return _checked(Split(graph, rated.take(held & (place < tested)), unused=rated.take(held & (place >= tested))))


def by_time(graph: HeteroGraph, share: float = 0.2) -> Split:
    """Hold out the latest share of interactions, and cut every dated edge type at that time.

    Where ratings have no dates, an interaction is a user's first tag on an item.
    """
    events = _rated(graph)
    if events.time is None:
        events = _first_tags(graph)
    assert events.time is not None
    times = events.time[~np.isnan(events.time)]
    cut = float(np.quantile(times, 1 - _share(share), method="higher"))
    if cut == times.min():
        raise HetgraphError("Nearly all interactions have the same time, so they cannot be split by it.")
    return _checked(Split(graph, events.take(events.time >= cut), cut))


def given_test(graph: HeteroGraph, test: HeteroGraph) -> Split:
    """Hold out the ratings of another graph, whether or not they are also in this one."""
    rated = _rated(test)
    whole = updated(graph, replace(test, edges={RATED: rated}, implicit=graph.implicit))
    users, items = (whole.nodes[label].index(test.nodes[label].ids) for label in (USER, ITEM))
    return _checked(Split(whole, replace(rated, rows=users[rated.rows], columns=items[rated.columns])))


def _rated(graph: HeteroGraph) -> Edges:
    if RATED not in graph.edges:
        raise HetgraphError(f"The graph has no {RATED} edges. Load ratings first.")
    return graph.edges[RATED]


def _share(share: float) -> float:
    if not 0 < share < 1:
        raise HetgraphError(f"The held-out share must lie between 0 and 1, not {share:g}.")
    return share


def _checked(split: Split) -> Split:
    if not len(split.test) or RATED not in split.train.edges:
        raise HetgraphError("There are too few ratings to hold some out and train on the rest.")
    return split


def _among(keys: np.ndarray, others: np.ndarray) -> np.ndarray:
    others = np.sort(others)
    return others[np.searchsorted(others, keys).clip(max=len(others) - 1)] == keys


def _first_tags(graph: HeteroGraph) -> Edges:
    tagged = graph.edges.get(TAGGED)
    if tagged is None or tagged.time is None or tagged.item is None:
        raise HetgraphError("A split by time needs ratings or tags with times, and this graph has none.")
    order = np.argsort(tagged.time, kind="stable")
    first = order[np.unique(pair_keys(tagged.rows, tagged.item)[order], return_index=True)[1]]
    users, items = tagged.rows[first], tagged.item[first]
    rating = np.where(graph.matrix(RATED)[users, items], graph.matrix(RATED, weighted=True)[users, items], np.nan)
    return Edges(USER, ITEM, users, items, rating, tagged.time[first])


def _with_edges(graph: HeteroGraph, edges: Mapping[str, Edges]) -> HeteroGraph:
    used = {label: np.full(len(nodes), label in (USER, ITEM)) for label, nodes in graph.nodes.items()}
    for kept in edges.values():
        used[kept.source][kept.rows] = used[kept.target][kept.columns] = True
    moved = {label: np.cumsum(mask, dtype=np.int32) - 1 for label, mask in used.items()}
    return replace(
        graph,
        nodes={
            label: Nodes(label, graph.nodes[label].table.filter(mask)) for label, mask in used.items() if mask.any()
        },
        edges={
            name: replace(kept, rows=moved[kept.source][kept.rows], columns=moved[kept.target][kept.columns])
            for name, kept in edges.items()
        },
    )
