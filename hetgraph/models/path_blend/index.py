"""Puts queries to a plan that is laid out on a graph."""

import threading
from dataclasses import replace

import numpy as np
from scipy import sparse

from hetgraph.graph import Hop
from hetgraph.graph.schema import ITEM
from hetgraph.models.path_blend.answering import CHUNK, Candidates, Lists, Work, answer
from hetgraph.models.path_blend.kernels import BAND, Batch, Scratch
from hetgraph.models.path_blend.layout import Layout, Numbering, Steps, lay_out, weighed
from hetgraph.models.path_blend.network_kernels import PADDING, TILE, Layers
from hetgraph.models.path_blend.plan import CHANNELS, Leg, Plan
from hetgraph.models.path_blend.solved import Solved
from hetgraph.models.path_blend.tables import DAY, Tables, moments
from hetgraph.models.query import History, Query
from hetgraph.numeric.matrices import row_entries, take_rows
from hetgraph.runtime.simd import aligned_zeros

TICK = 1e-3
"""The seconds between events that are given in order and without times."""


def lists_of(matrix: sparse.csr_array) -> Lists:
    """The columns of each row's entries."""
    return Lists(matrix.indptr.astype(np.int64), matrix.indices.astype(np.uint32))


def no_lists(count: int) -> Lists:
    """No items for any of some queries."""
    return Lists(np.zeros(count + 1, np.int64), np.empty(0, np.uint32))


def same_lists(count: int, items: np.ndarray) -> Lists:
    """The same items for each of some queries."""
    return Lists(np.arange(count + 1) * len(items), np.tile(items.astype(np.uint32), count))


class Index(Numbering):
    """A plan, its layout, and each thread's working memory."""

    def __init__(self, tables: Tables, plan: Plan, layout: Layout) -> None:
        super().__init__(plan)
        self.tables, self.plan, self.layout = tables, plan, layout
        self.program, self.now = layout.program, float(layout.now[0])
        self._count, self._width = tables.size(ITEM), plan.width
        links = iter(layout.links)
        self._sources = [(leg, leg.hop, None if leg in self.eventful else next(links)) for leg in self.origins]
        self._local = threading.local()

    @classmethod
    def of(cls, tables: Tables, plan: Plan, solved: Solved) -> "Index":
        """Lay the plan out."""
        return cls(tables, plan, lay_out(tables, plan, solved))

    def reweighed(self, plan: Plan) -> "Index":
        """For a plan that differs only in the weights of its mixtures."""
        index = Index(self.tables, plan, weighed(self.layout, self.tables, plan))
        index._local = self._local
        return index

    def alike_in_turn(self, users: np.ndarray) -> np.ndarray:
        """An order of some users in which each finds much of what it reads in the cache, left there by those before."""
        leading = self.program.vectors.reshape(self._count, -1)[:, :BAND]
        tastes = take_rows(self.tables.graph.seen(), users) @ leading.astype(np.float32)
        return np.argsort((tastes > 0) @ (1 << np.arange(BAND))[::-1], kind="stable")

    def batch(self, query: Query) -> Batch:
        """The edges that leave the query's users, and the users' traits."""
        query = self._in_order(query)
        events = [self._events(query, *source) for source in self._sources]
        count = len(query)
        sizes = [np.diff(part.indptr) for part in events]
        values = np.concatenate([part.values for part in events], dtype=np.float32)
        nodes = np.concatenate([part.nodes for part in events]).astype(np.uint32)
        indptr = np.append(0, np.cumsum(np.concatenate(sizes)))
        ages, moment, pauses = np.zeros(len(nodes), np.float32), np.zeros(len(nodes), np.int32), np.zeros(count)
        if self.plan.dated:
            timed = [(at, events[at]) for at, (_, _, links) in enumerate(self._sources) if links is None]
            latest = np.full(count, np.nan)
            for at, part in timed:
                latest[sizes[at] > 0] = np.fmax(latest[sizes[at] > 0], part.times[part.indptr[1:][sizes[at] > 0] - 1])
            now = np.fmax(latest, self.now if query.time is None else query.time)
            pauses = np.nan_to_num(now - latest)
            for at, part in timed:
                span = slice(indptr[at * count], indptr[(at + 1) * count])
                # An event without a time counts as a year old.
                ages[span] = np.nan_to_num((np.repeat(now, sizes[at]) - part.times) / DAY, nan=365)
                moment[span] = moments(part)
        traits = self._user_traits(events, sizes, pauses)
        return Batch(query.users.astype(np.int64), indptr, nodes, values, ages, moment, traits)

    def answer(
        self, batch: Batch, layers: Layers, asked: Lists, barred: Lists | None = None, keep_inputs: bool = False
    ) -> Candidates:
        """Each query's shortlist and the items that are `asked` for besides, with their scores."""
        count, width, shortlist = len(batch.users), self._width, self.plan.shortlist
        most = shortlist + int(np.diff(asked.indptr).max(initial=0))
        capacity = count * shortlist + len(asked.items)
        rows = capacity if keep_inputs else most
        flat = np.empty(rows * width + PADDING, np.float32)
        found = Candidates(
            np.zeros(count + 1, np.int64),
            np.empty(capacity, np.uint32),
            np.zeros(capacity, np.float32),
            np.zeros(capacity),
            flat[: rows * width].reshape(rows, width),
            np.empty(count, np.int64),
            np.zeros((count, layers.paths + PADDING), np.float32),
            np.empty(count),
            np.empty((count, len(self.program.steps) if keep_inputs else 0, CHANNELS), np.float32),
            np.empty(capacity, bool),
            np.empty(len(asked.items), np.int64),
        )
        work = Work(
            np.empty((most, CHANNELS), np.float32),
            flat,
            np.zeros(CHUNK * (layers.paths + width + 1) + PADDING, np.float32),
            np.empty(CHUNK * TILE, np.float32),
            np.empty(CHUNK, np.float32),
        )
        by_item, barred = self.plan.pathless == "item", barred or no_lists(count)
        answer(
            self.program,
            layers,
            self.layout.fallback,
            by_item,
            batch,
            asked,
            barred,
            keep_inputs,
            self.scratch,
            work,
            found,
        )
        return found

    def reached(self, steps: Steps) -> tuple[np.ndarray, np.ndarray]:
        """The nodes that the beginning of a path came to in this thread's latest query, and their channels."""
        number = self.numbers[steps]
        first = self.program.steps["base"][number]
        span = slice(first, first + self.scratch.sizes[number])
        return self.scratch.nodes[span].astype(np.int64), self.scratch.values[span].copy()

    @property
    def scratch(self) -> Scratch:
        """This thread's working memory. Only the pages that queries touch are ever taken from the system."""
        if not hasattr(self._local, "scratch"):
            count, steps, widest = self._count, len(self.program.steps), self.layout.widest + 1
            self._local.scratch = Scratch(
                np.zeros(self.layout.capacity, np.uint32),
                aligned_zeros(self.layout.capacity, CHANNELS),
                np.zeros(steps, np.int64),
                np.zeros((steps, CHANNELS), np.float32),
                np.zeros(widest, np.uint32),
                np.zeros(count, np.uint32),
                np.zeros(count, np.uint8),
                np.zeros(count, np.float32),
                np.zeros(widest, np.uint32),
                np.zeros(widest, np.int64),
                np.zeros(widest, np.float32),
                np.zeros(len(self.program.vectors) // max(count, 1), np.float32),
            )
        return self._local.scratch

    def _in_order(self, query: Query) -> Query:
        """Give the added events that lack a time one just after now, so that the order in which they came counts."""
        added = dict(query.added)
        for hop, events in query.added.items() if self.plan.dated else ():
            if np.isnan(events.times).any():
                rows = events.rows
                now = np.nan_to_num(query.times[rows]) + TICK * (1 + np.arange(len(rows)) - events.indptr[rows])
                added[hop] = events._replace(times=np.where(np.isnan(events.times), now, events.times))
        return replace(query, added=added) if added else query

    def _events(self, query: Query, leg: Leg, hop: Hop, links: sparse.csr_array | None) -> History:
        if links is None:
            return self.tables.history(query, leg)
        users = query.users
        if hop in query.added and self.tables.has(leg):
            links, users = self.tables.damped(query.edges(hop)), np.arange(len(query))
        indptr, edges = row_entries(links.indptr, users)
        undated, unordered = np.full(len(edges), np.nan), np.full(len(edges), -1)
        return History(indptr, links.indices[edges], links.data[edges], undated, unordered)

    def _user_traits(self, events: list[History], sizes: list[np.ndarray], pauses: np.ndarray) -> np.ndarray:
        own, count = events[0], len(pauses)
        traits = np.zeros((count, len(self.plan.user_traits)), np.float32)
        for column, trait in enumerate(self.plan.user_traits):
            match trait.kind:
                case "edges":
                    edges = sum(
                        size for leg, size in zip(self.origins, sizes, strict=True) if leg.name == trait.leg.name
                    )
                    traits[:, column] = np.log1p(edges) / 1.5
                case "mainstream":  # The mean of the first trait of the user's items, which is their popularity.
                    traits[:, column] = np.bincount(own.rows, self.program.traits[own.nodes, 0], count) / sizes[0].clip(
                        1
                    )
                case "pause":
                    traits[:, column] = np.log1p(pauses / DAY) / 2
                case "paused":
                    traits[:, column] = 2 * pauses / (pauses + DAY / 24)
                case "moments":
                    moment, has = np.append(moments(own), 0), sizes[0] > 0
                    traits[:, column] = np.log1p((moment[own.indptr[1:] - 1] - moment[own.indptr[:-1]] + 1) * has) / 1.5
                case _:
                    raise ValueError(f"unknown trait {trait.kind!r}")
        return traits
