"""A fitted path-blend, laid out on the present graph."""

from dataclasses import replace
from typing import Any

import numpy as np
from scipy import sparse

from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import ITEM, USER
from hetgraph.models.explain.reasons import Reason
from hetgraph.models.path_blend.answering import Candidates, Lists, keep_best
from hetgraph.models.path_blend.fit import State
from hetgraph.models.path_blend.index import Index, lists_of, same_lists
from hetgraph.models.path_blend.layout import Layout, lay_out
from hetgraph.models.path_blend.reasons import reasons
from hetgraph.models.path_blend.schema import feature_leg
from hetgraph.models.path_blend.solved import Quantised, Solved
from hetgraph.models.path_blend.tables import Tables
from hetgraph.models.query import OWN, History, Query
from hetgraph.models.scorer import Scorer
from hetgraph.numeric.matrices import degrees, normalised
from hetgraph.numeric.ranking.dense import Ranked, best_first
from hetgraph.runtime.parallel import blocks, thread_map

USERS_AT_ONCE = 256
CANDIDATES_AT_ONCE = 200_000
ITEMS_AT_ONCE = 16_384
"""The most items that one user is asked about at once, which bounds the memory for their inputs."""


class PathBlendScorer(Scorer):
    """Scores a shortlist for each user, and any other item when it is asked for."""

    def __init__(self, model: Any, graph: HeteroGraph) -> None:
        super().__init__(model, graph)
        state = model.state if graph is model.graph else _moved(model.state, model.graph, graph)
        self.network = state.network
        plan, tables = state.plan, Tables(graph, state.plan, state.stored, self.memo)

        def make() -> Layout:
            # Explanations read the features too. All else that is built on the way is let go.
            passing = Tables(graph, plan, state.stored)
            for leg in map(feature_leg, plan.blocks):
                tables.adopt(leg, passing.edges(leg))
            return lay_out(passing, plan, state.solved)

        self.index = Index(tables, plan, self.memo.get("layout", make, Layout))

    def scores(self, query: Query) -> np.ndarray:
        count = len(self.graph.nodes[ITEM])
        scores = np.empty((len(query), count))
        for start in range(0, count, ITEMS_AT_ONCE):
            items = np.arange(start, min(start + ITEMS_AT_ONCE, count))
            found = self._answer(query, same_lists(len(query), items))
            scores[:, items] = found.scores[found.places].reshape(len(query), len(items))
        return scores

    def pairs(self, query: Query, rows: np.ndarray, items: np.ndarray) -> np.ndarray:
        scores, known = np.zeros(len(rows)), np.flatnonzero(items >= 0)
        order = known[np.argsort(rows[known], kind="stable")]
        work = 1 + (np.diff(rows[order], prepend=-1) > 0) * ITEMS_AT_ONCE / USERS_AT_ONCE

        def some(span: slice) -> None:
            pairs = order[span]
            askers, starts = np.unique(rows[pairs], return_index=True)
            asked = Lists(np.append(starts, len(pairs)), items[pairs].astype(np.uint32))
            found = self._answer(query.take(askers), asked)
            scores[pairs] = found.scores[found.places]

        list(thread_map(some, blocks(work, ITEMS_AT_ONCE)))
        return scores

    def rank(self, query: Query, k: int, seen: sparse.csr_array, allowed: np.ndarray) -> Ranked:
        batch, barred = self.index.batch(query), lists_of(seen)
        own = batch.indptr[: len(query) + 1]
        found = self.index.answer(batch, self.network.layers, Lists(own, batch.nodes[: own[-1]]), barred)
        items, scores = np.full((len(query), k), -1, np.int32), np.full((len(query), k), -np.inf)
        if not k:
            return items, scores
        sizes = np.zeros(len(query), np.int64)
        keep_best(found, allowed, items, scores, sizes)

        # No other item scores above the ceiling. A list that reaches below it is made again, of all allowed items.
        complete = (found.shortlisted < self.index.plan.shortlist) | ((sizes == k) & (scores[:, 0] > found.ceilings))
        if len(again := np.flatnonzero(~complete)):
            wanted = np.flatnonzero(allowed)
            for span in blocks(np.full(len(again), len(wanted) + self.index.plan.shortlist), CANDIDATES_AT_ONCE):
                rows = again[span]
                items[rows], scores[rows] = self._rank_all(query.take(rows), k, seen[rows], wanted)
        return best_first(items, scores)

    def turns(self, query: Query) -> np.ndarray:
        return self.index.alike_in_turn(query.users)

    def personal(self, query: Query) -> np.ndarray:
        if (query.users >= 0).all():
            return np.ones(len(query), bool)
        indptr = self.index.batch(query).indptr
        return (query.users >= 0) | np.diff(indptr).reshape(-1, len(query)).any(axis=0)

    def audience(self, item: int) -> np.ndarray:
        """For each user, about the log of how often they would choose the item, if they chose as much again."""
        count = len(self.graph.nodes[USER])

        def some(start: int) -> np.ndarray:
            users = np.arange(start, min(start + USERS_AT_ONCE, count))
            found = self._answer(Query(self.graph, users), same_lists(len(users), np.array([item])))
            return found.scores[found.places] - np.logaddexp.reduceat(
                found.scores[: found.indptr[-1]], found.indptr[:-1]
            )

        if not self.index.plan.shortlist:
            return self.pairs(Query(self.graph, np.arange(count)), np.arange(count), np.full(count, item))
        chances = np.concatenate([np.empty(0), *thread_map(some, range(0, count, USERS_AT_ONCE))])
        return chances + np.log1p(degrees(self.graph.seen()))

    def item_links(self, k: int) -> sparse.csr_array:
        """Items by items: for a visitor who chose only the row's item, the chances of the k likeliest next ones."""
        count = len(self.graph.nodes[ITEM])
        value = (self.index.plan.scale or (1, 1))[1]

        def some(start: int) -> sparse.csr_array:
            items = np.arange(start, min(start + USERS_AT_ONCE, count))
            visitors = Query(
                self.graph, np.full(len(items), -1), {OWN: History.of(len(items), items - start, items, value)}
            )
            others, scores = self.rank(visitors, min(k, count), visitors.seen(), np.ones(count, bool))
            chances = np.exp(scores - np.nan_to_num(scores[:, :1], neginf=0)) * (others >= 0)
            return normalised(
                sparse.csr_array(
                    (chances[others >= 0], (np.nonzero(others >= 0)[0], others[others >= 0])), (len(items), count)
                )
            )

        return sparse.vstack(list(thread_map(some, range(0, count, USERS_AT_ONCE))), format="csr")

    def reasons(self, query: Query, item: int) -> list[Reason]:
        return next(reasons(self.index, self.network, query, np.array([item]), best=False))

    def leading_reasons(self, query: Query, rows: np.ndarray, items: np.ndarray) -> list[list[Reason]]:
        found: list[list[Reason]] = [[] for _ in rows]
        for row in np.unique(rows):
            pairs = np.flatnonzero(rows == row)
            told = reasons(self.index, self.network, query.take([row]), items[pairs], best=True)
            for pair, best in zip(pairs, told, strict=True):
                found[pair] = best
        return found

    def _answer(self, query: Query, asked: Lists, barred: Lists | None = None) -> Candidates:
        return self.index.answer(self.index.batch(query), self.network.layers, asked, barred)

    def _rank_all(self, query: Query, k: int, seen: sparse.csr_array, wanted: np.ndarray) -> Ranked:
        items, scores = np.full((len(query), k), -1, np.int32), np.full((len(query), k), -np.inf)
        sizes, allowed = np.zeros(len(query), np.int64), np.zeros(len(self.graph.nodes[ITEM]), bool)
        for start in range(0, len(wanted), ITEMS_AT_ONCE):
            part = wanted[start : start + ITEMS_AT_ONCE]
            allowed[:], allowed[part] = False, True
            keep_best(self._answer(query, same_lists(len(query), part), lists_of(seen)), allowed, items, scores, sizes)
        return items, scores


def _moved(state: State, fitted: HeteroGraph, present: HeteroGraph) -> State:
    """The state in the rows of the present graph. Nodes that have gone are dropped, and new ones have nothing."""

    def places(label: str) -> np.ndarray:
        """Where each node of the fitted graph stands now, or -1."""
        ids = fitted.nodes[label].ids
        return present.nodes[label].index(ids) if label in present.nodes else np.full(len(ids), -1)

    def matrix(old: sparse.csr_array, start: str, end: str) -> sparse.csr_array:
        entries = old.tocoo()
        rows, columns = places(start)[entries.row], places(end)[entries.col]
        kept = (rows >= 0) & (columns >= 0)
        shape = len(present.nodes.get(start, ())), len(present.nodes.get(end, ()))
        return sparse.csr_array((entries.data[kept], (rows[kept], columns[kept])), shape)

    items, solved = places(ITEM), state.solved

    def by_item(old: np.ndarray) -> np.ndarray:
        new = np.zeros((len(present.nodes[ITEM]), *old.shape[1:]), old.dtype)
        new[items[items >= 0]] = old[items >= 0]
        return new

    vectors = Quantised(by_item(solved.vectors.codes), by_item(solved.vectors.steps))
    legs = [leg for path in state.plan.paths for step in path.steps for leg in (step.leg, (step.table or step).leg)]
    ends = {leg.name: (leg.start, leg.end) if leg.forward else (leg.end, leg.start) for leg in legs}
    stored = {name: matrix(old, *ends[name]) for name, old in state.stored.items() if name in ends}
    return replace(
        state, solved=Solved(items[solved.core], solved.dense, vectors, by_item(solved.leaving)), stored=stored
    )
