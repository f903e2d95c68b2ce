"""Splits of a graph into training data and held-out interactions.

Examples
--------
>>> split = hg.splits.by_time(hg.read("sample"), share=0.2)
>>> bool(split.train.events["RATED"].time.max() < split.cut)
True
"""

from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any

import numpy as np

from hetgraph.base.errors import HetgraphError
from hetgraph.graph import cuts
from hetgraph.graph.core import HeteroGraph
from hetgraph.graph.edges import Edges, found_at
from hetgraph.graph.events import first_of_edge, merged
from hetgraph.graph.evidence import first_tags
from hetgraph.graph.nodes import Nodes
from hetgraph.graph.schema import ITEM, RATED, USER
from hetgraph.graph.times import as_date, as_seconds
from hetgraph.graph.updates import with_nodes

__all__ = ["by_time", "given_test", "hold_out", "k_fold", "last", "per_user", "rolling", "validation"]


@dataclass(frozen=True, eq=False)
class Split:
    """A graph, the interactions that are held out of it, and what is left to train on.

    Without a `cut`, the pairs of `test` are held out whole. With one, all events from that time on are.
    """

    graph: HeteroGraph
    test: Edges
    """By rows of `graph`. Its weight is NaN for a pair that was tagged and never rated."""
    cut: float | np.ndarray | None = None
    """One time, or a time for each user."""
    unused: Edges | None = None
    """Further pairs that are neither trained nor tested on."""
    since: np.ndarray | None = None
    """For each pair of `test`, the time before which its events stay in training."""

    @cached_property
    def train(self) -> HeteroGraph:
        """The graph without what is held out. Users and items keep their rows, and other nodes go with their edges."""
        if self.cut is not None:
            part = cuts.before(self.graph, self.cut)
        else:
            held = np.union1d(self.test.pairs(), self.unused.pairs()) if self.unused else self.test.pairs()
            part = cuts.without_pairs(self.graph, held, self.since)
        return with_nodes(part, {label: np.ones(len(self.graph.nodes[label]), bool) for label in (USER, ITEM)})

    @cached_property
    def known(self) -> HeteroGraph:
        """`train` without the users and items that only held-out events name. `evaluate` fits models on this."""
        return cuts.known_part(self.train)

    @cached_property
    def repeated(self) -> np.ndarray:
        """Which pairs of `test` the user already had in training."""
        return np.asarray(self.train.seen()[self.test.rows, self.test.columns])

    @property
    def test_start(self) -> float:
        """The earliest time that is held out, or NaN for a random split."""
        return np.nan if self.cut is None else float(np.min(self.cut))

    def forget(self) -> None:
        """Free the training graphs, which are made again if they are asked for."""
        for name in "train", "known":
            vars(self).pop(name, None)

    def rows(self, label: str) -> np.ndarray:
        """For each user or item of `graph`, its row in `known`, or -1."""
        return self.known.nodes[label].index(self.graph.nodes[label].ids)


def k_fold(graph: HeteroGraph, folds: int = 5, seed: int = 0) -> list[Split]:
    """Hold out each pair exactly once, in random folds of equal size.

    Parameters
    ----------
    graph
        The data.
    folds
        The number of splits.
    seed
        Decides which pairs.

    Examples
    --------
    >>> [len(split.test) for split in hg.splits.k_fold(hg.read("sample"), folds=4)]
    [2444, 2444, 2444, 2444]
    """
    rated = _rated(graph)
    if not 2 <= folds <= len(rated):
        raise HetgraphError(f"The number of folds must be from 2 to the number of ratings, {len(rated):,}.")
    fold = np.random.default_rng(seed).permutation(len(rated)) % folds
    return [Split(graph, rated.take(fold == number)) for number in range(folds)]


def hold_out(graph: HeteroGraph, share: float = 0.2, seed: int = 0) -> Split:
    """Hold out a random share of all pairs.

    Parameters
    ----------
    graph
        The data.
    share
        The share that is held out.
    seed
        Decides which pairs.

    Examples
    --------
    >>> split = hg.splits.hold_out(hg.read("sample"), share=0.25)
    >>> len(split.train.edges["RATED"]), len(split.test)
    (7332, 2444)
    """
    rated = _rated(graph)
    count = max(1, round(_share(share) * len(rated)))
    return _checked(Split(graph, rated.take(np.random.default_rng(seed).permutation(len(rated)) < count)))


def per_user(graph: HeteroGraph, share: float = 0.2, seed: int = 0, unused: float = 0.0) -> Split:
    """Hold out a share of each user's ratings, rounded down but at least one, and always leave the user one.

    Parameters
    ----------
    graph
        The data.
    share
        The share that is held out.
    seed
        Decides which pairs.
    unused
        A further share that is set aside, so ``share=0.1, unused=0.1`` trains on the 8 of an 8:1:1.

    Examples
    --------
    >>> log = pd.DataFrame({"user": "ann", "item": range(10)})
    >>> split = hg.splits.per_user(hg.from_frames(log), share=0.1, unused=0.1)
    >>> len(split.train.edges["RATED"]), len(split.unused), len(split.test)
    (8, 1, 1)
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


def by_time(graph: HeteroGraph, share: float = 0.2, *, at: Any = None, until: Any = None) -> Split:
    """Hold out the events from the time `at` on, by default the latest `share`, and test on those before `until`.

    Every edge type is cut at that time. Where ratings have no dates, an interaction is a user's first tag on an item.

    Parameters
    ----------
    graph
        Dated data.
    share
        The share that is held out, unless `at` is given.
    at
        When the test begins: a date, ISO 8601 text or seconds since 1970.
    until
        The time before which it ends.

    Examples
    --------
    >>> split = hg.splits.by_time(hg.read("sample"), at="2023-01-01", until="2023-02-01")
    >>> str(pd.to_datetime(split.train.events["RATED"].time.max(), unit="s").date())
    '2022-12-31'
    """
    return rolling(graph, 1, share, at=at, until=until)[0]


def rolling(graph: HeteroGraph, folds: int, share: float = 0.2, *, at: Any = None, until: Any = None) -> list[Split]:
    """`by_time` in windows of equal length, each trained on all that came before it.

    Parameters
    ----------
    graph
        Dated data.
    folds
        The number of windows.
    share
        The share that they hold together, unless `at` is given.
    at
        When the test begins: a date, ISO 8601 text or seconds since 1970.
    until
        The time before which it ends.

    Examples
    --------
    >>> windows = hg.splits.rolling(hg.read("sample"), 2, at="2023-01-01", until="2023-01-21")
    >>> [str(pd.to_datetime(split.cut, unit="s").date()) for split in windows]
    ['2023-01-01', '2023-01-11']
    """
    events = _dated(graph)
    times = events.times()
    end = np.inf if until is None else as_seconds(until)
    chosen = times[(times < end) & ~(events.weight < 0)]
    span = f"The interactions run from {as_date(np.nanmin(times))} to {as_date(np.nanmax(times))}."
    if not len(chosen):
        raise HetgraphError(f"Nothing happened before the end of the test. {span}")
    start = float(np.quantile(chosen, 1 - _share(share), method="higher")) if at is None else as_seconds(at)
    if at is None and start == chosen.min():
        raise HetgraphError("Nearly all interactions have the same time, so they cannot be split by it.")
    if not chosen.min() < start <= chosen.max():
        raise HetgraphError(f"That time leaves nothing to {'test' if start > chosen.max() else 'train'} on. {span}")

    borders = [*np.linspace(start, end if np.isfinite(end) else chosen.max(), folds + 1)[:-1].tolist(), end]
    windows = []
    for opens, closes in pairwise(borders):
        if not len(test := _test_edges(events, (times >= opens) & (times < closes))):
            raise HetgraphError(f"The window from {as_date(opens)} on holds no interaction. Use fewer folds.")
        windows.append(Split(graph, test, opens))
    return [_checked(windows[0]), *windows[1:]]


def last(graph: HeteroGraph) -> Split:
    """Hold out each user's last order, or last event, and all that the user did from then on.

    Events at the same moment go together. A user with nothing earlier is only trained on.

    Parameters
    ----------
    graph
        Dated data.

    Examples
    --------
    >>> log = pd.DataFrame({"user": "ann", "item": ["tea", "jam"], "date": ["2024-01-01", "2024-01-02"]})
    >>> hg.splits.last(hg.from_frames(log)).train.edge_frame("RATED")["target"].tolist()
    ['tea']
    """
    events = _dated(graph)
    times = np.where(events.weight < 0, np.nan, events.times())
    users = len(graph.nodes[USER])
    first, cut = np.full(users, np.nan), np.full(users, np.nan)
    np.fmin.at(first, events.rows, times)
    np.fmax.at(cut, events.rows, times)
    # An order may have taken several minutes, and is cut where it began.
    baskets = events.baskets()
    in_last_order = np.isin(baskets, baskets[(times == cut[events.rows]) & (baskets >= 0)])
    np.fmin.at(cut, events.rows[in_last_order], times[in_last_order])
    cut = np.where(cut > first, cut, np.inf)
    return _checked(Split(graph, _test_edges(events, events.times() >= cut[events.rows]), cut))


def given_test(graph: HeteroGraph, test: HeteroGraph) -> Split:
    """Hold out the ratings of another graph, whether or not they are also in this one.

    If both are dated, a pair's earlier events stay in training, and the pair is a repeat.

    Parameters
    ----------
    graph
        The data.
    test
        The graph whose ratings are held out.

    Examples
    --------
    >>> log = pd.DataFrame({"user": "ann", "item": ["tea", "jam"], "date": ["2024-01-01", "2024-01-02"]})
    >>> split = hg.splits.given_test(hg.from_frames(log[:1]), hg.from_frames(log[1:]))
    >>> len(split.train.edges["RATED"]), len(split.test)
    (1, 1)
    """
    test = replace(test, implicit=graph.implicit)
    rated, events = _rated(test), test.events[RATED]
    ids = {label: Nodes(label, test.nodes[label].table.select(["id"])) for label in (USER, ITEM)}
    whole = graph.updated(replace(graph, nodes=ids, events={}))
    since = None
    if events.time is not None:
        firsts = events.take(first_of_edge(events))
        since = firsts.times()[found_at(rated.pairs(), firsts.pairs())]
    users, items = (whole.nodes[label].index(ids[label].ids) for label in (USER, ITEM))
    return _checked(Split(whole, rated.moved(users, items, None), since=since))


def validation(graph: HeteroGraph, share: float = 0.15, seed: int = 0, task: str = "ranking") -> Split:
    """The split on which a model may choose its settings: by time if the data has times, and otherwise at random.

    Parameters
    ----------
    graph
        The training data.
    share
        The share that is held out.
    seed
        Decides a random split.
    task
        For "ranking" a random split is `per_user`, and for "rating" `hold_out`.

    Examples
    --------
    >>> hg.splits.validation(hg.read("sample")).cut is not None
    True
    """
    at_random = per_user if task == "ranking" else hold_out
    return by_time_if_dated(graph, share) or at_random(graph, share, seed)


def by_time_if_dated(graph: HeteroGraph, share: float) -> Split | None:
    """`by_time`, if the data has times and its latest share holds anything new."""
    with suppress(HetgraphError):
        if is_dated(graph) and not (split := by_time(graph, share)).repeated.all():
            return split
    return None


def is_dated(graph: HeteroGraph) -> bool:
    """Whether most interactions have a time, and these differ enough to tell earlier ones from later ones."""
    times = _rated(graph).times()
    dated = times[~np.isnan(times)]
    return 2 * len(dated) > len(times) and bool(np.median(dated) > dated.min())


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


def _dated(graph: HeteroGraph) -> Edges:
    """The dated interactions, as events."""
    rated = _rated(graph)
    if graph.events[RATED].time is not None:
        return graph.events[RATED]
    if (tags := first_tags(graph)) is None:
        raise HetgraphError("A split by time needs ratings or tags with times, and this graph has none.")
    place = found_at(tags.pairs(), rated.pairs())
    return replace(tags, weight=np.where(place >= 0, rated.weight[place], np.nan))


def _test_edges(events: Edges, held: np.ndarray) -> Edges:
    return merged(events.take(held)) if held.any() else events.take(held)
