"""A fitted model, prepared to answer queries. Every prediction, list and explanation comes from one."""

from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
from scipy import sparse

from hetgraph.base.memo import Memo
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import ITEM, USER
from hetgraph.models.explain.reasons import Reason
from hetgraph.models.query import Query
from hetgraph.numeric.ranking.dense import Ranked, rank_scores

DenseScores = Callable[[slice], np.ndarray]
"""Gives a row of scores over all items for each of a span of users."""


class Preparable(Protocol):
    """A fitted `Model`."""

    def prepare(self, graph: HeteroGraph | None = None) -> "Scorer": ...


class Scorer:
    """Answers a `Query` about `graph`, whose rows all users and items are. `Model.prepare` makes one.

    It never changes, not even when its model is fitted again, and any number of threads may use it. A subclass
    implements `scores`, and overrides the rest where it can do better.
    """

    particular = "What the model learnt of you"
    """If it gives no reasons, what to call the part of a score that is particular to the pair."""
    reads_histories = True
    """Whether it scores users by what they have done, and so can serve visitors."""

    def __init__(self, model: Any, graph: HeteroGraph) -> None:
        self.model = model
        """A copy of the model that no later fit changes."""
        self.graph = graph
        self.memo: Memo = model.memo(graph)
        """Whatever takes a pass over the graph goes here, so that it can be stored with the model."""

    def scores(self, query: Query) -> np.ndarray:
        """A new array with a row of scores over all items for each of a few users."""
        raise NotImplementedError

    def pairs(self, query: Query, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The score of each pair of a row of the query and an item, before clipping. -1 is an unknown item."""
        return pick_pairs(lambda span: self.scores(query.take(span)), rows, items, rows_at_once(self.graph))

    def rank(self, query: Query, k: int, seen: sparse.csr_array, allowed: np.ndarray) -> Ranked:
        """For each user, the best k of the `allowed` items that its row of `seen` lacks. Empty rows allow repeats."""
        return rank_in_steps(lambda span: self.scores(query.take(span)), k, seen, allowed, rows_at_once(self.graph))

    def turns(self, query: Query) -> np.ndarray:
        """The order in which many users are ranked soonest. It changes no list."""
        return np.arange(len(query))

    def audience(self, item: int) -> np.ndarray:
        """For every user, a score that rises with the chance that they choose the item. By default, the pair's."""
        users = np.arange(len(self.graph.nodes[USER]), dtype=np.int32)
        return self.pairs(Query(self.graph, users), users, np.full(len(users), item, np.int32))

    def bounds(self, query: Query, rows: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        """The ends of a 90% interval for each of `pairs`, if the model has them."""
        return None

    def predict(
        self, query: Query, rows: np.ndarray, items: np.ndarray, times: np.ndarray | None, intervals: bool = True
    ) -> tuple[np.ndarray, tuple[np.ndarray, np.ndarray] | None]:
        """`pairs`, and with `intervals` their `bounds`, where each pair may have a time of its own in place of NaN.

        By default the times make no difference.
        """
        return self.pairs(query, rows, items), self.bounds(query, rows, items) if intervals else None

    def personal(self, query: Query) -> np.ndarray:
        """Which users it knows anything about. The others get its fallback."""
        return (query.users >= 0) | query.changed

    def reasons(self, query: Query, item: int) -> list[Reason]:
        """What made the score of an item for the query's one user, if the model can tell."""
        return []

    def leading_reasons(self, query: Query, rows: np.ndarray, items: np.ndarray) -> list[list[Reason]]:
        """For each of many pairs, reasons among which is the strongest."""
        return [self.reasons(query.take([row]), item) for row, item in zip(rows, items.tolist(), strict=True)]

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the model and the graph travel to a Dask worker, which prepares them again."""
        return self.model.prepare, (self.graph,)


class RowScorer(Scorer):
    """Asks a model that scores users by their row alone, and so ignores whatever they did after it was fitted."""

    reads_histories = False

    def scores(self, query: Query) -> np.ndarray:
        return self.model.score_users(query.users)

    def pairs(self, query: Query, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        return self.model.score_pairs(query.users[rows], items)

    def rank(self, query: Query, k: int, seen: sparse.csr_array, allowed: np.ndarray) -> Ranked:
        return self.model.rank_users(query.users, k, seen, allowed)

    def bounds(self, query: Query, rows: np.ndarray, items: np.ndarray) -> tuple[np.ndarray, np.ndarray] | None:
        return self.model.bound_pairs(query.users[rows], items)

    def personal(self, query: Query) -> np.ndarray:
        return query.users >= 0

    def reasons(self, query: Query, item: int) -> list[Reason]:
        return self.model.reasons(int(query.users[0]), item) if query.users[0] >= 0 else []

    def leading_reasons(self, query: Query, rows: np.ndarray, items: np.ndarray) -> list[list[Reason]]:
        return self.model.leading_reasons(query.users[rows], items)


def rows_at_once(graph: HeteroGraph) -> int:
    """How many users' scores for all items make an array of a few megabytes."""
    return max(1, 2_000_000 // len(graph.nodes[ITEM]))


def pick_pairs(dense: DenseScores, rows: np.ndarray, items: np.ndarray, step: int) -> np.ndarray:
    """The entries of `dense` for some pairs, computing `step` rows at a time. An unknown item scores 0."""
    scores = np.zeros(len(rows))
    order = np.argsort(rows, kind="stable")
    starts = range(0, rows.max(initial=-1) + 1, step)
    for start, pairs in zip(starts, np.split(order, np.searchsorted(rows[order], starts[1:])), strict=False):
        scores[pairs] = dense(slice(start, start + step))[rows[pairs] - start, items[pairs]]
    return np.where(items >= 0, scores, 0.0)


def rank_in_steps(dense: DenseScores, k: int, seen: sparse.csr_array, allowed: np.ndarray, step: int) -> Ranked:
    """`rank_scores` on `dense`, computing `step` rows at a time."""
    items, scores = np.empty((seen.shape[0], k), np.int32), np.empty((seen.shape[0], k))
    for start in range(0, seen.shape[0], step):
        span = slice(start, start + step)
        items[span], scores[span] = rank_scores(dense(span), k, seen[span], allowed)
    return items, scores
