"""Sums the walks from one node along a chain of sparse matrices, without forming their product."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.numeric.matrices import degrees, with_data
from hetgraph.runtime.compiled import kernel, row_kernel


class Chain(NamedTuple):
    """The CSR arrays of several hops, end to end. Row r of hop h is row ``first[h] + r``."""

    first: np.ndarray
    widths: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    level: np.ndarray
    """For each row, the weight that all its entries have, or NaN if they differ."""
    dense_at: np.ndarray
    """For a level row that is dense enough, where its 0/1 pattern starts in `patterns`; otherwise -1."""
    patterns: np.ndarray


DENSE = 16
"""A level row with an entry in one of this many columns is added with SIMD, as a dense row of bytes."""


def chain(hops: Sequence[sparse.csr_array]) -> Chain:
    """Pack hops for `walk`."""
    first, widths = np.cumsum([0, *(hop.shape[0] for hop in hops)]), np.array([hop.shape[1] for hop in hops], np.int64)
    indptr = np.concatenate([[0], np.cumsum(np.concatenate([degrees(hop) for hop in hops]), dtype=np.int64)])
    indices = np.concatenate([hop.indices for hop in hops], dtype=np.uint32, casting="unsafe")
    data = np.concatenate([hop.data for hop in hops], dtype=np.float64)
    level = _levels(indptr, data)
    width = np.repeat(widths, np.diff(first))
    dense = (np.diff(indptr) * DENSE >= np.maximum(width, 64)) & ~np.isnan(level)
    dense[: first[1]] = False  # A row of the first hop is walked only once.
    dense_at = np.where(dense, np.cumsum(width * dense) - width, -1)
    patterns = np.zeros((width * dense).sum(), np.uint8)
    _fill(indptr, indices, dense_at, patterns)
    return Chain(first, widths, indptr, indices, data, level, dense_at, patterns)


def row_work(hops: Sequence[sparse.csr_array]) -> np.ndarray:
    """An upper bound, from degrees, on the edges that `walk` follows from each row."""
    patterns = [with_data(hop, np.ones(hop.nnz)) for hop in hops[:-1]]
    work = np.zeros(hops[0].shape[0])
    for last, hop in enumerate(hops):
        walks = degrees(hop).astype(np.float64)
        for pattern in reversed(patterns[:last]):
            walks = pattern @ walks
        work += np.minimum(walks, hop.nnz)
    return work


@row_kernel
def walk(hops: Chain, row: int, sums: np.ndarray, ids: np.ndarray, values: np.ndarray) -> int:
    """Put the nonzero entries of one row of the product in `ids` and `values`, and return how many there are.

    `sums` is scratch space that is all zeros before and after. All three are as `scratch` makes them.
    """
    ids[0], values[0], count = row, 1.0, np.int64(1)
    for hop in range(len(hops.widths)):
        count = step(hops, hop, count, sums, ids, values, hop < 0)
    return count


@row_kernel
def step(hops: Chain, hop: int, count: int, sums: np.ndarray, ids: np.ndarray, values: np.ndarray, zeros: bool) -> int:
    """Move the first `count` of `ids` and `values` along one hop, and return how many nodes they reach.

    With `zeros`, a dense result may list every node, which is quicker than picking out those reached.
    """
    indptr, indices, data, first, width = hops.indptr, hops.indices, hops.data, hops.first[hop], hops.widths[hop]
    found = 0
    if count == 1:  # One node leads straight to its own row.
        node, value = first + ids[0], values[0]
        for edge in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            ids[found], values[found] = indices[edge], value * data[edge]
            found += data[edge] != 0
        return found
    # Add the sparse rows now, and move the dense ones to the front of `ids` and `values`.
    work, dense = 0, 0
    for at in range(count):
        node, value = first + ids[at], values[at]
        start, stop, level = np.uint64(indptr[node]), np.uint64(indptr[node + 1]), hops.level[node]
        work += indptr[node + 1] - indptr[node]
        if hops.dense_at[node] >= 0:
            ids[dense], values[dense] = ids[at], value * level
            dense += 1
        elif level == level:
            add(sums, indices, start, stop, value * level)
        else:
            for edge in range(start, stop):
                sums[indices[edge]] += value * data[edge]
    same = dense >= 8
    for at in range(dense):
        same &= values[at] == values[0]
    for begin in range(0, dense if same else 0, 255):  # Equal amounts are counted in bytes, which is quicker.
        counts = ids[len(sums) :].view(np.uint8)
        for node in range(width):
            counts[node] = 0
        for at in range(begin, min(begin + 255, dense)):
            pattern = hops.patterns[hops.dense_at[first + ids[at]] :]
            for node in range(width):
                counts[node] += pattern[node]
        for node in range(width):
            sums[node] += values[0] * counts[node]
    for at in range(0, 0 if same else dense, 4):  # Otherwise four at a time, padded with amounts of 0.
        b, c, d = min(at + 1, dense - 1), min(at + 2, dense - 1), min(at + 3, dense - 1)
        pa, pb = hops.patterns[hops.dense_at[first + ids[at]] :], hops.patterns[hops.dense_at[first + ids[b]] :]
        pc, pd = hops.patterns[hops.dense_at[first + ids[c]] :], hops.patterns[hops.dense_at[first + ids[d]] :]
        va, vb, vc, vd = values[at], values[b] * (b > at), values[c] * (c > b), values[d] * (d > c)
        for node in range(width):
            total = sums[node]
            total = total + va if pa[node] else total
            total = total + vb if pb[node] else total
            total = total + vc if pc[node] else total
            sums[node] = total + vd if pd[node] else total
    # Collect the sums and clear them: by a scan if many nodes were reached, and else by walking the rows again.
    if zeros and work > width:
        for node in range(width):
            ids[node], values[node], sums[node] = node, sums[node], 0
        return width
    if dense or 2 * work > width:
        for node in range(width):
            total = sums[node]
            ids[np.uint64(found)], values[np.uint64(found)], sums[node] = node, total, 0
            found += total != 0
        return found
    for at in range(count):
        ids[len(sums) + at] = ids[at]
    for at in range(count):
        node = first + ids[len(sums) + at]
        for edge in range(np.uint64(indptr[node]), np.uint64(indptr[node + 1])):
            reached = indices[edge]
            if sums[reached] != 0:
                ids[np.uint64(found)], values[np.uint64(found)], sums[reached] = reached, sums[reached], 0
                found += 1
    return found


@row_kernel
def add(sums: np.ndarray, indices: np.ndarray, start: int, stop: int, value: float) -> None:
    """Add a value to the sums of ``indices[start:stop]``. Loading four indices at once lets their additions overlap."""
    part = indices[start:stop]
    for quad in range(len(part) >> 2):
        a, b, c, d = part[4 * quad], part[4 * quad + 1], part[4 * quad + 2], part[4 * quad + 3]
        sums[a] += value
        sums[b] += value
        sums[c] += value
        sums[d] += value
    for at in range(len(part) & ~3, len(part)):
        sums[part[at]] += value


@kernel
def scratch(hops: Chain) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `sums`, `ids` and `values` that `walk` needs."""
    size = 1
    for width in hops.widths:
        size = max(size, width + 1)
    return np.zeros(size), np.empty(2 * size, np.int32), np.empty(2 * size)


@kernel
def _levels(indptr: np.ndarray, data: np.ndarray) -> np.ndarray:
    level = np.empty(len(indptr) - 1)
    for row in range(len(level)):
        value, same = data[indptr[row]] if indptr[row] < indptr[row + 1] else 1.0, True
        for edge in range(np.uint64(indptr[row]), np.uint64(indptr[row + 1])):
            same &= data[edge] == value
        level[row] = value if same else np.nan
    return level


@kernel
def _fill(indptr: np.ndarray, indices: np.ndarray, dense_at: np.ndarray, patterns: np.ndarray) -> None:
    for row in range(len(dense_at)):
        if dense_at[row] >= 0:
            for edge in range(indptr[row], indptr[row + 1]):
                patterns[dense_at[row] + indices[edge]] = 1
