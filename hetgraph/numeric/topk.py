"""The top k of each row: one rounding rule and one order for every relation and every engine.

A row scorer fills ``ids`` and ``scores`` for one row and calls `keep_top`. `top_k_rows` runs it over blocks of rows.
"""

from collections.abc import Callable, Iterable, Sequence
from typing import TypeVar

import numpy as np
from scipy import sparse

from hetgraph.base.errors import HetgraphError
from hetgraph.runtime.cluster import spreading
from hetgraph.runtime.compiled import inline_kernel, kernel
from hetgraph.runtime.parallel import MAX_WORK, allowed_work, blocks, work_limit_option
from hetgraph.runtime.simd import rank_distinct

S = TypeVar("S")

TopRows = tuple[np.ndarray, np.ndarray, np.ndarray]
"""The result for some rows: how many entries each has, then their columns and their scores, row after row."""

PRECISION = 1e9
HALF = 0.5003183
"""Scores round to nine decimals. Rounding up from just under a half keeps exact halves, such as 1/1024 has, on one
side of the line in whichever order an engine adds."""

BLOCK_WORK = 4e6
SHORT_ROW = 1000
WORK_PER_ENTRY = 500
"""Rows that are longer on average may hold an entry for so many edges of the work limit: 2.4 GB by default."""
_SORTED, _LAST = 64, np.iinfo(np.int32).max
_SHORT_WIDTH, _WIDTH = (0,) * 16, (0,) * _SORTED


@kernel
def rounded(score: float) -> float:
    """A score as it is ranked and stored."""
    return np.floor(score * PRECISION + HALF) / PRECISION


@kernel
def keep_top(ids: np.ndarray, scores: np.ndarray, skip: int, top_ids: np.ndarray, top_scores: np.ndarray) -> int:
    """Write the best ``len(top_ids)`` candidates, rounded, and return how many there are.

    The node `skip` and scores that round to 0 or less are left out.
    """
    return keep_top_in(*top_space(len(ids)), ids, scores, skip, top_ids, top_scores)


@kernel
def top_space(count: int) -> tuple[np.ndarray, np.ndarray]:
    """The scratch space in which `keep_top_in` can choose among so many candidates."""
    return np.empty(2 * count), np.empty(count + 2 * _SORTED, np.int32)


@inline_kernel
def keep_top_in(
    best: np.ndarray,
    nodes: np.ndarray,
    ids: np.ndarray,
    scores: np.ndarray,
    skip: int,
    top_ids: np.ndarray,
    top_scores: np.ndarray,
) -> int:
    """`keep_top` in a `top_space`.

    The cut is found by counting, which SIMD does several times faster than a heap, whose branches cannot be predicted.
    """
    k, count, floor = len(top_ids), len(ids), (1 - HALF) / PRECISION
    if not k:
        return 0
    keys = best.view(np.int64)  # Positive floats order as their bits do.
    groups = 2 * k + 2
    if count >= 3 * groups:  # The k + 1 best maxima of any groups bound the k + 1 best scores from below.
        for at in range(groups):
            best[at] = floor
        for start in range(0, count - groups + 1, groups):
            for at in range(groups):
                value = scores[np.uint64(start + at)]
                best[at] = value if value > best[at] else best[at]
        keys[0] = _cut(keys[:groups], k + 1)[0]
        floor = max(floor, best[0] * (1 - 1e-15) - 2 / PRECISION)
    kept = np.uint64(0)
    for at in range(count):
        node, value = ids[at], scores[at]
        nodes[kept], best[kept] = node, value
        kept += np.uint64((value > floor) & (node != skip))
    count = np.int64(kept)
    for at in range(count):
        best[at] = rounded(best[at])
    if count > k:
        (least, passing), last = _cut(keys[:count], k), np.int64(_LAST)
        if passing > k:
            ties = keys[count : 2 * count]
            for at in range(count):
                ties[at] = 0 if keys[at] > least else -1 - nodes[at] if keys[at] == least else -2 - _LAST
            last = -1 - _cut(ties, k)[0]
        kept = np.uint64(0)
        for at in range(count):
            node, key = nodes[at], keys[at]
            nodes[kept], keys[kept] = node, key
            kept += np.uint64((key > least) | ((key == least) & (node <= last)))
        count = k
    if count > _SORTED:  # `streamed` orders long rows.
        for at in range(count):
            top_ids[at], top_scores[at] = nodes[at], best[at]
        return count
    places = nodes[_SORTED:]
    if count <= 16:
        rank_distinct(nodes, count, places, _SHORT_WIDTH)
    else:
        rank_distinct(nodes, count, places, _WIDTH)
    for at in range(count):
        place = np.uint32(places[at])
        top_ids[place], top_scores[place] = nodes[at], best[at]
    return count


@inline_kernel
def _cut(keys: np.ndarray, k: int) -> tuple[int, int]:
    """The kth largest key, and how many keys are at least that large."""
    low, high, passing = keys[0], keys[0], len(keys)
    for at in range(len(keys)):
        low, high = min(low, keys[at]), max(high, keys[at])
    while low < high:
        middle, above, under, over = low + (high - low) // 2, 0, low, high
        for at in range(len(keys)):
            key = keys[at]
            above += key > middle
            under, over = max(under, low if key > middle else key), min(over, key if key > middle else high)
        if above >= k:
            low, passing = over, above
        if above <= k:
            high = over if above == k else under
    return low, passing


def top_k_rows(
    scorer: Callable[[S, np.ndarray], TopRows],
    shared: S,
    rows: np.ndarray,
    work: np.ndarray,
    capacity: np.ndarray | int,
    width: int,
    description: str,
) -> sparse.csr_array:
    """Run ``scorer(shared, some_rows)`` over blocks of about equal `work`. Row i of the result is for ``rows[i]``.

    `capacity` is the most entries that each row may take. Long rows are refused if they could not be held in memory.
    """
    entries = np.broadcast_to(capacity, len(rows)).sum(dtype=float)
    most = max(allowed_work.get(), MAX_WORK) / WORK_PER_ENTRY
    if entries > max(most, SHORT_ROW * len(rows)):
        raise HetgraphError(
            f"So many neighbours for each of {len(rows):,} nodes may come to {entries:.1e} scores, past the limit of "
            f"{most:.1e}. Keep fewer, or raise the limit with {work_limit_option()}."
        )
    # Even a small job is cut into a few blocks, so that no core waits for the other.
    size = np.clip(work.sum() / 8, BLOCK_WORK / 16, BLOCK_WORK)
    tasks = [rows[block] for block in blocks(work, max(size, work.sum() / 1000))]
    return streamed(spreading(scorer, shared, tasks, description), width, int(entries), from_keep_top=True)


def stacked(parts: Sequence[TopRows], width: int) -> sparse.csr_array:
    """Join blocks into one matrix."""
    return streamed(parts, width, sum(len(ids) for _, ids, _ in parts), from_keep_top=False)


def streamed(parts: Iterable[TopRows], width: int, most: int, from_keep_top: bool) -> sparse.csr_array:
    """Join blocks of at `most` so many entries in all as they come, so that the whole is never held twice.

    Short rows that come `from_keep_top` are known to be in order.
    """
    counts, filled = [np.zeros(1, np.int32)], 0
    ids, scores = np.empty(most, np.int32), np.empty(most)  # Pages that are never written take no memory.
    for own_counts, own_ids, own_scores in parts:
        if not from_keep_top or own_counts.max(initial=0) > _SORTED:
            block = sparse.csr_array(
                (own_scores, own_ids, np.append(0, np.cumsum(own_counts))), (len(own_counts), width)
            )
            block.sort_indices()
            own_ids, own_scores = block.indices, block.data
        counts.append(own_counts)
        ids[filled : filled + len(own_ids)], scores[filled : filled + len(own_ids)] = own_ids, own_scores
        filled += len(own_ids)
    for column in ids, scores:
        column.resize(filled, refcheck=False)
    indptr = np.cumsum(np.concatenate(counts), dtype=sparse.get_index_dtype(maxval=filled))
    matrix = sparse.csr_array((scores, ids, indptr), shape=(len(indptr) - 1, width))
    matrix.has_canonical_format = True
    return matrix


def top_k(matrix: sparse.csr_array, k: int) -> sparse.csr_array:
    """The top k of each row of a matrix that exists."""
    rows = top_rows(matrix, k)
    return streamed([rows], matrix.shape[1], len(rows[1]), from_keep_top=True)


def top_rows(matrix: sparse.csr_array, k: int, diagonal: int = -1) -> TopRows:
    """`top_k` as a block. Row r leaves out column ``diagonal + r``, if that is given."""
    arrays = matrix.indptr.astype(np.int64), matrix.indices.astype(np.int32, copy=False), matrix.data.astype(np.float64)
    return _top_k(*arrays, min(k, matrix.shape[1]), int(diagonal))


@kernel
def _top_k(indptr: np.ndarray, indices: np.ndarray, data: np.ndarray, k: int, diagonal: int) -> TopRows:
    counts, ids, scores = np.empty(len(indptr) - 1, np.int32), np.empty(len(data), np.int32), np.empty(len(data))
    at, (best, nodes) = 0, top_space(np.diff(indptr).max() if len(counts) else 0)
    for row in range(len(counts)):
        start, stop = indptr[row], indptr[row + 1]
        end = at + min(k, stop - start)
        skip = diagonal + row if diagonal >= 0 else -1
        counts[row] = keep_top_in(best, nodes, indices[start:stop], data[start:stop], skip, ids[at:end], scores[at:end])
        at += counts[row]
    return counts, ids[:at], scores[:at]
