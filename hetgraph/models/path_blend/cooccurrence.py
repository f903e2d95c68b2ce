"""Counts which items occur near which: in one user's list, in one order, or one after the other."""

import threading
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.models.path_blend.selection import key_of, threshold
from hetgraph.runtime.compiled import row_kernel
from hetgraph.runtime.parallel import blocks, thread_map
from hetgraph.runtime.simd import prefetch

BLOCK_WORK = 5e6
MOST_ENTRIES = 12_000_000
"""A table of neighbours is kept to about this size."""

_AHEAD = np.uint64(6)


class Windows(NamedTuple):
    """A list of events, each of which sees a run of the others."""

    indptr: np.ndarray
    events: np.ndarray
    """Item i occurs at ``events[indptr[i]:indptr[i + 1]]``."""
    items: np.ndarray
    weights: np.ndarray
    moments: np.ndarray
    starts: np.ndarray
    stops: np.ndarray
    fading: np.ndarray
    """What a pair counts, by the number of moments between its events. The last entry serves all larger distances."""


class Sequences(NamedTuple):
    """Lists of events in order of time, before it is said how far each one sees."""

    indptr: np.ndarray
    events: Windows

    def among(self, places: np.ndarray) -> "Sequences":
        """With the items renumbered, and without those at -1."""
        items = places[self.events.items]
        inside = np.flatnonzero(items >= 0)
        fields = items[inside], self.events.weights[inside], self.events.moments[inside]
        return sequences(np.searchsorted(inside, self.indptr), *fields, int(places.max()) + 1)

    def windows(self, decay: float, window: int) -> Windows:
        """Each event sees its list's next `window` events at later moments, or the earlier ones if it is negative."""
        moment, lengths = self.events.moments, np.diff(self.indptr)
        bounds = np.append(0, np.cumsum(np.bincount(moment))).astype(np.int32)
        if window > 0:
            starts = bounds[1:][moment]
            stops = np.minimum(starts + window, np.repeat(self.indptr[1:], lengths))
        else:
            stops = bounds[moment]
            starts = np.maximum(stops + window, np.repeat(self.indptr[:-1], lengths))
        fading = (decay ** np.arange(-1.0, abs(window))).astype(np.float32)
        return self.events._replace(starts=starts.view(np.uint32), stops=stops.view(np.uint32), fading=fading)


def sequences(indptr: np.ndarray, items: np.ndarray, weights: np.ndarray, moments: np.ndarray, count: int) -> Sequences:
    """Events among `count` items. Two that see each other count the product of their weights."""
    places = np.arange(len(items) + 1, dtype=np.int32)
    by_item = sparse.csr_array((np.ones(len(items), bool), items, places), (len(items), count)).tocsc()
    unset = np.empty(0, np.uint32)
    events = Windows(
        by_item.indptr.astype(np.uint64),
        by_item.indices.astype(np.uint32),
        items.astype(np.uint32),
        weights.astype(np.float32),
        moments.astype(np.int32),
        starts=unset,
        stops=unset,
        fading=np.ones(1, np.float32),
    )
    return Sequences(indptr.astype(np.int32), events)


def row_windows(matrix: sparse.csr_array, reach: int = 2**29) -> Windows:
    """Each entry sees those of its row. In a row of more than ``2 * reach`` it sees only that many."""
    indptr, events = sequences(matrix.indptr, matrix.indices, matrix.data, np.zeros(matrix.nnz, bool), matrix.shape[1])
    first, last = np.repeat(indptr[:-1], np.diff(indptr)), np.repeat(indptr[1:], np.diff(indptr))
    starts = np.maximum(first, np.minimum(np.arange(matrix.nnz, dtype=np.int32) - reach, last - 2 * reach))
    stops = starts + np.minimum(last - starts, 2 * reach)
    return events._replace(starts=starts.view(np.uint32), stops=stops.view(np.uint32))


def nearest(seen: Windows, own: np.ndarray, other: np.ndarray, shrink: float, keep: int) -> sparse.csr_array:
    """For each item i, the `keep` other items j with the largest ``count[i, j] / (own[i] * other[j] + shrink)``.

    In a very large catalogue, the items that occur least keep fewer.
    """
    count = len(own)
    work = np.bincount(seen.items, seen.stops.astype(np.int64) - seen.starts, count)
    own, other = own.astype(np.float32), other.astype(np.float32)
    limits = _row_limits(np.minimum(work, keep), np.diff(seen.indptr))
    local = threading.local()

    def some(span: slice) -> sparse.csr_array:
        capacity = int(limits[span].sum()) + 1
        indptr, indices, data = (
            np.zeros(span.stop - span.start + 1, np.int32),
            np.empty(capacity, "i4"),
            np.empty(capacity, "f4"),
        )
        if not hasattr(local, "scratch"):
            local.scratch = np.zeros(count, np.float32), np.empty(count + 1, np.uint32), np.empty(count, np.int64)
        _nearest(seen, span.start, own, other, np.float32(shrink), limits, *local.scratch, indptr, indices, data)
        return sparse.csr_array((data[: indptr[-1]], indices[: indptr[-1]], indptr), (len(indptr) - 1, count))

    return sparse.vstack(list(thread_map(some, blocks(work + 1, BLOCK_WORK))), format="csr")


def _row_limits(wanted: np.ndarray, occurrences: np.ndarray) -> np.ndarray:
    """The entries that each row may have: all that it wants, or in a table too large, a few for each occurrence."""
    limits, each = wanted, wanted.max(initial=0)
    while limits.sum() > MOST_ENTRIES and each > 1:
        each *= 0.8
        limits = np.minimum(wanted, np.ceil(each * occurrences))
    return limits.astype(np.int64).clip(1)


def counts(seen: Windows) -> np.ndarray:
    """All counts, as a dense matrix."""
    table = np.zeros((len(seen.indptr) - 1,) * 2, np.float32)
    _count_all(seen, table, np.empty(len(table) + 1, np.uint32))
    return table


@row_kernel
def _count(seen: Windows, item: int, sums: np.ndarray, found: np.ndarray) -> int:
    """Add one item's counts to `sums`, which start at 0. The items that it meets go in `found`."""
    size, farthest, last = np.uint64(0), len(seen.fading) - 1, np.uint64(len(seen.events) - 1)
    for at in range(seen.indptr[item], seen.indptr[item + 1]):
        event, soon = seen.events[at], seen.events[min(at + _AHEAD, last)]
        for column in seen.items, seen.starts, seen.stops:
            prefetch(column, soon, (0,))
        prefetch(seen.weights, soon, (0,))
        prefetch(seen.moments, soon, (0,))
        weight, moment = seen.weights[event], seen.moments[event]
        for near in range(np.uint64(seen.starts[event]), np.uint64(seen.stops[event])):
            other = seen.items[near]
            before = sums[other]
            fading = seen.fading[np.uint64(min(abs(seen.moments[near] - moment), farthest))]
            sums[other] = after = before + weight * seen.weights[near] * fading
            found[size] = other
            size += np.uint64((before == 0) & (after > 0))
    return np.int64(size)


@row_kernel
def _count_all(seen: Windows, table: np.ndarray, found: np.ndarray) -> None:
    for item in range(len(table)):
        _count(seen, item, table[item], found)


@row_kernel
def _nearest(
    seen: Windows,
    first: int,
    own: np.ndarray,
    other: np.ndarray,
    shrink: float,
    limits: np.ndarray,
    sums: np.ndarray,
    found: np.ndarray,
    keys: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    data: np.ndarray,
) -> None:
    filled = np.uint64(0)
    for row in range(len(indptr) - 1):
        item = first + row
        size = _count(seen, item, sums, found)
        sums[item] = 0
        for at in range(np.uint64(size)):
            near = found[at]
            sums[near] /= own[item] * other[near] + shrink
            keys[at] = key_of(sums[near], near)
        bound = threshold(keys, size, limits[item])
        for at in range(np.uint64(size)):
            near = found[at]
            indices[filled], data[filled] = near, sums[near]
            filled += np.uint64((keys[at] >= bound) & (near != item))
            sums[near] = 0
        indptr[row + 1] = filled
