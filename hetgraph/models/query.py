"""What a model is asked about: some users, all that they have done, and the time."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple, Self

import numpy as np
import pyarrow as pa
from scipy import sparse

from hetgraph.graph import HeteroGraph, Hop, Nodes
from hetgraph.graph.edges import pair_keys
from hetgraph.graph.schema import ITEM, RATED, TAGGED, TRUSTS, USER
from hetgraph.numeric.matrices import kept, row_entries, take_rows

OWN = Hop(RATED, True, USER, ITEM)
"""The step from users to their own items."""


class History(NamedTuple):
    """Events of one kind, oldest first. Those of row r are at ``indptr[r]:indptr[r + 1]`` in the other arrays."""

    indptr: np.ndarray
    nodes: np.ndarray
    """The item, or other node, that each event leads to."""
    values: np.ndarray
    """A rating, a count (negative for a return), or a weight."""
    times: np.ndarray
    """Seconds since 1970, or NaN. Stored events without a time come first."""
    orders: np.ndarray
    """Equal numbers within a row mark one order. -1 is none."""

    @classmethod
    def of(cls, count: int, rows: Any, nodes: Any, values: Any = 1.0, times: Any = np.nan, orders: Any = -1) -> Self:
        """The events of `count` rows, from a column or one value for each field. They keep their order within a row."""
        rows, *columns = np.broadcast_arrays(rows, nodes, values, times, orders)
        return cls.sorted_by(np.argsort(rows, kind="stable"), count, rows, *columns)

    @classmethod
    def sorted_by(cls, order: np.ndarray, count: int, rows: np.ndarray, *columns: np.ndarray) -> Self:
        """The same from whole columns, given an `order` of the events in which the rows ascend."""
        indptr = np.searchsorted(rows[order], np.arange(count + 1))
        kinds = np.int32, np.float64, np.float64, np.int32
        fields = (column[order].astype(kind, copy=False) for column, kind in zip(columns, kinds, strict=True))
        return cls(indptr, *fields)

    @property
    def rows(self) -> np.ndarray:
        """The row of each event."""
        return np.repeat(np.arange(len(self.indptr) - 1), np.diff(self.indptr))

    def take(self, rows: np.ndarray) -> "History":
        """The events of some rows. -1 has none."""
        indptr, events = row_entries(self.indptr, rows)
        return History(indptr, *(column[events] for column in self[1:]))

    def only(self, mask: np.ndarray) -> "History":
        """The events that a mask chooses."""
        if mask.all():
            return self
        before = np.append(0, np.cumsum(mask))
        return History(before[self.indptr], *(column[mask] for column in self[1:]))

    def latest(self, width: int) -> sparse.csr_array:
        """The last value for each row and node, in a matrix of this width. A value of 0 is a stored entry."""
        rows, count = self.rows, len(self.indptr) - 1
        from_end = np.unique(pair_keys(rows, self.nodes)[::-1], return_index=True)[1]
        last = len(rows) - 1 - from_end
        indptr = np.searchsorted(rows[last], np.arange(count + 1)).astype(np.int32)
        return sparse.csr_array((self.values[last], self.nodes[last], indptr), (count, width))


@dataclass(frozen=True, eq=False)
class Query:
    """A batch of users to score, one to a row. Known users, users with new events and strangers look alike in it.

    Parameters
    ----------
    graph : HeteroGraph
        Nodes are rows of this graph, and a user's stored events are read from it, when a model asks for them.
    users : array of int
        The row of each user, or -1 for a stranger. A user may stand in several rows.
    added : mapping from Hop to History, optional
        Events and links that the graph lacks, with a row for each user. One without a time happens at `times`.
    time : array of float, optional
        When each user asks, in seconds since 1970.

    Examples
    --------
    A known user, and a visitor who has rated the first two items:

    >>> import hetgraph as hg
    >>> graph = hg.read("sample")
    >>> query = Query(graph, np.array([0, -1]), {OWN: History.of(2, rows=1, nodes=[0, 1], values=[5, 3])})
    >>> query.edges()[[1]].data.tolist(), query.changed.tolist()
    ([5.0, 3.0], [False, True])
    """

    graph: HeteroGraph
    users: np.ndarray
    added: Mapping[Hop, History] = field(default_factory=dict)
    time: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.users)

    def take(self, rows: Any) -> "Query":
        """Some of the rows, by a slice or by positions."""
        rows = np.arange(*rows.indices(len(self))) if isinstance(rows, slice) else np.asarray(rows)
        added = {hop: events.take(rows) for hop, events in self.added.items()}
        return replace(self, users=self.users[rows], added=added, time=None if self.time is None else self.time[rows])

    @cached_property
    def changed(self) -> np.ndarray:
        """Which users have other events or links than `graph` holds for them."""
        changed = np.zeros(len(self), bool)
        for events in self.added.values():
            changed |= np.diff(events.indptr) > 0
        return changed

    @cached_property
    def times(self) -> np.ndarray:
        """When each user asks. By default, at the graph's latest interaction or their own added one, or else NaN."""
        if self.time is not None:
            return self.time
        times = np.full(len(self), latest_time(self.graph))
        for events in self.added.values():
            np.fmax.at(times, events.rows, events.times)
        return times

    def history(self, hop: Hop = OWN) -> History:
        """Each user's events along a step that leaves users: by default RATED, or another kind, such as a view."""
        if hop.edge_type in self.graph.events:
            stored = timeline(self.graph, hop).take(self.users)
        else:
            stored = History.of(len(self), np.empty(0, int), 0)
        if (added := self.added.get(hop)) is None:
            return stored
        times = np.where(np.isnan(added.times), self.times[added.rows], added.times)
        orders = np.where(added.orders < 0, -1, added.orders + stored.orders.max(initial=-1) + 1)
        parts = (stored.rows, *stored[1:]), (added.rows, added.nodes, added.values, times, orders)
        return _oldest_first(len(self), *map(np.concatenate, zip(*parts, strict=True)))

    def edges(self, hop: Hop = OWN) -> sparse.csr_array:
        """Each user's edges along a step, as the weighted `HeteroGraph.matrix` has them: events summed, or the last."""
        shape = len(self), len(self.graph.nodes.get(hop.end, ()))
        if hop.edge_type in self.graph.edge_types:
            stored = take_rows(_matrix(self.graph, hop), self.users)
        else:
            stored = sparse.csr_array(shape)
        if (added := self.added.get(hop)) is None:
            return stored
        events = self.graph.events.get(hop.edge_type)
        if hop.edge_type == TAGGED or (events and events.counted):
            sums = stored + sparse.csr_array((added.values, (added.rows.astype(np.int32), added.nodes)), shape)
            return kept(sums, sums.data > 0)
        latest = self.history(hop).latest(shape[1])
        return kept(latest, latest.data > 0) if hop.edge_type == TRUSTS else latest

    def properties(self) -> Nodes:
        """The users' rows of the table of nodes, which are null for a stranger."""
        return Nodes(USER, self.graph.nodes[USER].table.take(pa.array(self.users, mask=self.users < 0)))

    def seen(self) -> sparse.csr_array:
        """The pattern of the items that each user has rated or tagged."""
        seen = take_rows(self.graph.seen(), self.users)
        if (added := self.added.get(OWN)) is None:
            return seen
        chosen = added.values > 0 if self.graph.implicit else np.ones(len(added.values), bool)
        return seen + sparse.csr_array((chosen, (added.rows.astype(np.int32), added.nodes)), seen.shape)


def user_hops(graph: HeteroGraph) -> list[Hop]:
    """Every step that leaves users. An edge type between users gives two: along it, and then against it."""
    forward = [Hop(name, True, *ends) for name, ends in graph.edge_types.items()]
    return [step for hop in forward for step in (hop, hop.reversed()) if step.start == USER]


def latest_time(graph: HeteroGraph) -> float:
    """The time of the latest event between a user and an item, or NaN if none is dated."""

    def find() -> float:
        between = (events for events in graph.events.values() if (events.source, events.target) == (USER, ITEM))
        return max((float(np.nanmax(events.time)) for events in between if events.time is not None), default=np.nan)

    return graph.memo.get("latest time", find, float)


def timeline(graph: HeteroGraph, hop: Hop) -> History:
    """Every user's stored events along a step."""

    def make() -> History:
        events = graph.events[hop.edge_type]
        users, nodes = (events.rows, events.columns) if hop.forward else (events.columns, events.rows)
        return _oldest_first(len(graph.nodes[USER]), users, nodes, events.weight, events.times(), events.baskets())

    return graph.memo.get(("timeline", hop.edge_type, hop.forward), make, History)


def _matrix(graph: HeteroGraph, hop: Hop) -> sparse.csr_array:
    if hop.forward:
        return graph.matrix(hop.edge_type, weighted=True)
    return graph.memo.get(("transposed", hop.edge_type), lambda: hop.matrix(graph, weighted=True), sparse.csr_array)


def _oldest_first(
    count: int, rows: np.ndarray, nodes: np.ndarray, values: np.ndarray, times: np.ndarray, orders: np.ndarray
) -> History:
    # Complex numbers sort by their real part first. Rows come nearly in order, which a stable sort makes use of.
    keys = rows.astype(np.complex128)
    keys.imag = np.nan_to_num(times, nan=-np.inf)
    order = np.argsort(keys, kind="stable")
    del keys
    return History.sorted_by(order, count, rows, nodes, values, times, orders)
