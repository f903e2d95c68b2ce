"""Builds the sparse matrices that paths run through, from the present graph."""

from collections.abc import Mapping
from functools import cached_property

import numpy as np
from scipy import sparse

from hetgraph.base.memo import Memo
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import ITEM, RATED, USER
from hetgraph.models.path_blend import cooccurrence
from hetgraph.models.path_blend.plan import OWN, Leg, Plan, Table
from hetgraph.models.path_blend.rows import Rows, in_degrees, rescaled, strongest
from hetgraph.models.query import History, Query, timeline
from hetgraph.numeric.matrices import degrees, entry_rows, kept, normalised, with_data
from hetgraph.runtime.parallel import thread_map

DAY = 86_400.0
REACH = 250
"""In a very long list an item is paired with this many others on either side."""
LATEST = 5_000_000
"""What follows what is counted among this many events."""
TERMS_OF_AN_ITEM = 8
"""The attributes of an item that count in what follows what."""


def strengths(matrix: sparse.csr_array, scale: tuple[float, float] | None) -> sparse.csr_array:
    """How much each interaction counts, up to 1: ratings by their place on the scale, counts against the user's top."""
    if scale is None:
        return with_data(matrix, normalised(with_data(matrix, matrix.data.clip(0)), np.inf).data.clip(1e-3) ** 0.25)
    low, high = scale
    return with_data(matrix, 1 - 0.8 * (high - matrix.data.clip(low, high)) / ((high - low) or 1))


def moments(events: History) -> np.ndarray:
    """A rising number for each event, shared by those of one row that have one time or one order."""
    apart = np.ones(len(events.times), bool)
    same_order = (events.orders[1:] == events.orders[:-1]) & (events.orders[1:] >= 0)
    apart[1:] = (np.diff(np.nan_to_num(events.times)) != 0) & ~same_order
    apart[events.indptr[:-1][np.diff(events.indptr) > 0]] = True
    return np.cumsum(apart, dtype=np.int32)


def _plain(table: Table) -> Table:
    """The recipe before any scaling."""
    return Table(**{name: getattr(table, name) for name in ("kind", "leg", "decay", "window", "shrink", "nearest")})


class Tables:
    """The matrices of one graph, each built once. Only the way in which `plan` reads the graph matters here.

    `stored` has the built relations, and any other matrices that cannot be derived, in the graph's rows.
    """

    def __init__(
        self, graph: HeteroGraph, plan: Plan, stored: Mapping[str, sparse.csr_array], memo: Memo | None = None
    ) -> None:
        self.graph, self.plan, self.stored = graph, plan, stored
        self.blocks = {block.name: block for block in plan.blocks}
        self._memo = memo or Memo()
        self._built: dict[Table, sparse.csr_array] = {}

    def size(self, label: str) -> int:
        """The number of nodes of a type, or of terms in a block."""
        return len(self.blocks[label].terms if label in self.blocks else self.graph.nodes.get(label, ()))

    def has(self, leg: Leg) -> bool:
        """Whether the graph has the leg's edge type, between the same types of node."""
        ends = (leg.start, leg.end) if leg.forward else (leg.end, leg.start)
        return leg.source == "edges" and self.graph.edge_types.get(leg.name) == ends

    @cached_property
    def interactions(self) -> sparse.csr_array:
        """Users by items: the `strengths` of all interactions, dislikes included."""
        if not self.has(OWN):
            return sparse.csr_array((self.size(USER), self.size(ITEM)))
        return strengths(self.graph.matrix(RATED, weighted=True), self.plan.scale)

    @cached_property
    def popularity(self) -> np.ndarray:
        """The number of users of each item."""
        return in_degrees(self.interactions)

    @cached_property
    def now(self) -> float:
        """The time of the latest event, bar a few that lie far beyond all others. NaN if none is dated."""
        times = np.concatenate([self.events(leg).times for leg in (OWN, *self.plan.kinds)])
        if not len(times := times[~np.isnan(times)]):
            return np.nan
        early, late = np.quantile(times, [0.001, 0.999], method="higher")
        return float(times[times <= late + (late - early) / 10].max())

    def events(self, leg: Leg) -> History:
        """Every user's events of one kind."""
        return timeline(self.graph, leg.hop) if self.has(leg) else History.of(self.size(USER), np.empty(0, int), 0)

    def history(self, query: Query, leg: Leg) -> History:
        """The events of one kind of the query's users. An edge type that has come to join other nodes has none."""
        if leg.name in self.graph.events and not self.has(leg):
            return History.of(len(query), np.empty(0, int), 0)
        return query.history(leg.hop)

    @cached_property
    def choices(self) -> History:
        """Every user's interactions, without returns and dislikes."""
        events, liked = self.events(OWN), self.edges(OWN)
        if not len(events.nodes):
            return events
        chosen = (events.values > 0) | (self.plan.scale is not None)
        if liked.nnz < self.interactions.nnz or not chosen.all():
            chosen &= liked[events.rows, events.nodes] > 0
        return events.only(chosen)

    def users_since(self, time: float) -> np.ndarray:
        """The number of users whose latest interaction with each item came after a time."""

        def count() -> np.ndarray:
            edges = self.graph.edges.get(RATED)
            return np.bincount(edges.columns[edges.times() > time] if edges else [], minlength=self.size(ITEM))

        return self._memo.get(("users since", time), count, np.ndarray)

    def faded_counts(self, leg: Leg, days: float) -> np.ndarray:
        """Each item's events of one kind, halved for every `days` of their age. With 0 days, its number of users."""

        def count() -> np.ndarray:
            if not days:
                return (self.popularity if leg == OWN else in_degrees(self.edges(leg))).astype(np.float64)
            events = self.choices if leg == OWN else self.events(leg)
            weights = np.nan_to_num(np.exp2(-(self.now - events.times).clip(0) / (days * DAY)), copy=False)
            return np.bincount(events.nodes, weights, self.size(ITEM))

        return self._memo.get(("faded counts", leg.name, days), count)

    @cached_property
    def _sequences(self) -> cooccurrence.Sequences:
        """The latest dated choices."""
        times = np.nan_to_num(self.choices.times, nan=-np.inf)
        since = np.partition(times, -LATEST)[-LATEST] if len(times) > LATEST else -np.inf
        events = self.choices.only((times >= since) & np.isfinite(times))
        moment = moments(events)
        weights = np.bincount(moment)[moment] ** -0.5  # Each line of a large order says less.
        return cooccurrence.sequences(events.indptr, events.nodes, weights, moment, self.size(ITEM))

    def edges(self, leg: Leg) -> sparse.csr_array:
        """A leg's positive weights, with large ones damped, and without loops or dislikes."""

        def make() -> sparse.csr_array:
            return self._forward(leg) if leg.forward else self.edges(leg.reversed()).T.tocsr()

        return self._memo.get(("edges", leg.source, leg.name, leg.forward), make, sparse.csr_array)

    def adopt(self, leg: Leg, edges: sparse.csr_array) -> None:
        """Keep what other tables of the same graph have as the `edges` of a leg."""
        self._memo.get(("edges", leg.source, leg.name, leg.forward), lambda: edges, sparse.csr_array)

    def damped(self, matrix: sparse.csr_array) -> sparse.csr_array:
        """The weights of edges as paths take them."""
        return with_data(matrix, np.log1p(matrix.data.clip(0)))

    def stacked(self, tables: list[Table]) -> Rows:
        """These tables, one below the other. From now on they are kept as parts of the result."""
        missing = [table for table in tables if table not in self._built and table.kind not in ("edges", "stored")]
        counted = list(dict.fromkeys(map(_plain, missing)))
        # Counting one table has threads of its own, but some of its steps use only one.
        list((thread_map if len(counted) > 4 else map)(self._unscaled, counted))
        heights, sizes = np.zeros((2, len(tables) + 1), np.int64)
        for at, matrix in enumerate(thread_map(self.__getitem__, tables), 1):
            heights[at], sizes[at] = heights[at - 1] + matrix.shape[0], sizes[at - 1] + matrix.nnz
        rows = Rows(np.zeros(heights[-1] + 1, np.uint64), np.empty(sizes[-1], np.uint32), np.empty(sizes[-1], "f4"))
        rows.indptr[heights] = sizes

        def place(at: int) -> None:
            matrix, span = self[tables[at]], slice(heights[at], heights[at + 1])
            rows.indptr[span] = matrix.indptr[:-1] + sizes[at]
            rows.indices[sizes[at] : sizes[at + 1]] = matrix.indices
            rows.data[sizes[at] : sizes[at + 1]] = matrix.data
            self._built[tables[at]] = rows.matrix(matrix.shape[1], span)

        list(thread_map(place, range(len(tables))))
        vars(self).pop("_sequences", None)
        return rows

    def __getitem__(self, table: Table) -> sparse.csr_array:
        if table not in self._built:
            self._built[table] = self._scaled(table)
        return self._built[table]

    def follows(self, decay: float, window: int, places: np.ndarray | None = None) -> cooccurrence.Windows:
        """Each dated choice sees the user's next `window` choices at later moments, or the earlier ones if negative.

        `places` renumbers the items, and leaves out those at -1.
        """
        sequences = self._sequences if places is None else self._sequences.among(places)
        return sequences.windows(decay, window)

    def _forward(self, leg: Leg) -> sparse.csr_array:
        if leg == OWN:
            return (
                kept(self.interactions, self.interactions.data >= 0.2 + 0.8 * self.plan.dislike - 1e-9)
                if self.plan.scale
                else self.interactions
            )
        if leg.source == "feature":
            return self.blocks[leg.name].matrix(self.graph)
        if leg.source == "relation" and leg.name in self.stored:
            matrix = self.stored[leg.name]
        elif self.has(leg):
            matrix = self.damped(self.graph.matrix(leg.name, weighted=True))
        else:
            return sparse.csr_array((self.size(leg.start), self.size(leg.end)))
        return kept(matrix, (matrix.data > 0) & ((leg.start != leg.end) | (entry_rows(matrix) != matrix.indices)))

    def _unscaled(self, table: Table) -> sparse.csr_array:
        if table.kind == "edges":
            return self.edges(table.leg)
        if table.kind == "stored":
            return self.stored[table.leg.name]
        plain = _plain(table)
        if plain not in self._built:
            self._built[plain] = self._counted(plain)
        return self._built[plain]

    def _counted(self, table: Table) -> sparse.csr_array:
        count = self.size(ITEM)
        if table.kind == "identity" or not count:
            return sparse.eye_array(count, format="csr")
        if table.kind == "terms follow":
            terms = rescaled(strongest(self._scaled(Table(leg=table.leg, idf=True)), TERMS_OF_AN_ITEM), norm=1)
            after = cooccurrence.nearest(self.follows(table.decay, table.window), np.ones(count), np.ones(count), 0, 50)
            return strongest(terms.T.tocsr() @ (after @ terms), table.nearest)
        if table.kind == "follows":
            seen = self.follows(table.decay, table.window)
            sizes = np.bincount(seen.items, seen.weights, count)
        else:
            lists = self._baskets() if table.kind == "baskets" else self.edges(OWN)
            if table.leg != OWN:
                lists = lists + self.edges(table.leg).sign()
            # Two items that meet in a long list have less to do with each other than in a short one.
            lengths = degrees(lists).clip(1)
            seen = cooccurrence.row_windows(rescaled(lists, (lengths / lengths.mean()) ** -table.decay), REACH)
            sizes = np.bincount(seen.items, seen.weights**2, count)
        return cooccurrence.nearest(seen, np.sqrt(sizes), np.sqrt(sizes), table.shrink + 1e-9, table.nearest)

    def _baskets(self) -> sparse.csr_array:
        """Orders by items. Without orders, what a user chose at one moment stands for one."""
        events = self.choices.only(~np.isnan(self.choices.times) | (self.choices.orders >= 0))
        numbers = np.where(events.orders >= 0, events.orders, events.orders.max(initial=0) + moments(events))
        shape = numbers.max(initial=0) + 1, self.size(ITEM)
        return sparse.csr_array((np.ones(len(numbers)), (numbers, events.nodes)), shape).sign()

    def _scaled(self, table: Table) -> sparse.csr_array:
        matrix = self._unscaled(table)
        if table.unweighted:
            matrix = matrix.sign()
        by_column = None
        if table.columns or table.idf:
            holders = in_degrees(matrix).clip(1)
            rarity = 1 + np.log(max(np.count_nonzero(degrees(matrix)), 1) / holders) if table.idf else 1
            by_column = holders**-table.columns * rarity
        if table.rows or table.norm or by_column is not None:
            matrix = rescaled(matrix, degrees(matrix).clip(1) ** -table.rows, by_column, table.norm)
        if table.transposed:
            matrix = matrix.T.tocsr()
        if table.popular:
            matrix = rescaled(matrix, columns=(1.0 + self.popularity) ** table.popular)
        if table.keep:
            label = table.leg.start if table.transposed else table.leg.end
            matrix = strongest(matrix, table.keep, self._priority(label) if table.kind == "edges" else None)
        return rescaled(matrix, norm=1) if table.final else matrix

    def _priority(self, label: str) -> np.ndarray | None:
        if label == USER:
            # Of a hub's users, those with a few dozen items say most: fewer lead nowhere.
            return np.minimum(degrees(self.interactions) + 1.0, 30.0) ** 2
        return (1.0 + self.popularity) ** 0.25 if label == ITEM else None
