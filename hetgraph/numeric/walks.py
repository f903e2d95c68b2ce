"""Sums the walks from one node along a chain of sparse matrices, without forming their product."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.numeric.compiled import kernel
from hetgraph.numeric.matrices import degrees, with_data


class Chain(NamedTuple):
    """The CSR arrays of several hops, end to end. Row r of hop h is row ``first[h] + r``."""

    first: np.ndarray
    widths: np.ndarray
    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray
    unit: np.ndarray
    """For each hop, whether all its weights are 1."""


def chain(hops: Sequence[sparse.csr_array]) -> Chain:
    """Pack hops for `walk`."""
    return Chain(
        np.cumsum([0, *(hop.shape[0] for hop in hops)]),
        np.array([hop.shape[1] for hop in hops], np.int64),
        np.concatenate([[0], np.cumsum(np.concatenate([degrees(hop) for hop in hops]), dtype=np.int64)]),
        np.concatenate([hop.indices for hop in hops]).astype(np.uint32),
        np.concatenate([hop.data for hop in hops], dtype=np.float64),
        np.array([(hop.data == 1).all() for hop in hops]),
    )


def row_work(hops: Sequence[sparse.csr_array]) -> np.ndarray:
    """An upper bound, from degrees, on the edges that `walk` follows from each row."""
    patterns = [with_data(hop, np.ones(hop.nnz)) for hop in hops]
    work = np.zeros(hops[0].shape[0])
    for last, hop in enumerate(hops):
        walks = degrees(hop).astype(np.float64)
        for pattern in reversed(patterns[:last]):
            walks = pattern @ walks
        work += np.minimum(walks, hop.nnz)
    return work


@kernel
def walk(hops: Chain, row: int, sums: np.ndarray, ids: np.ndarray, values: np.ndarray) -> int:
    """Put the nonzero entries of one row of the product in `ids` and `values`, and return how many there are.

    `sums` is scratch space that is all zeros before and after. All three are one longer than the widest hop.
    """
    indptr, indices, data = hops.indptr, hops.indices, hops.data
    ids[0], values[0], count = row, 1.0, 1
    for hop in range(len(hops.widths)):
        first, width, work = hops.first[hop], hops.widths[hop], 0
        for at in range(count):
            work += indptr[first + ids[at] + 1] - indptr[first + ids[at]]
        for at in range(count):
            start, stop, value = indptr[first + ids[at]], indptr[first + ids[at] + 1], values[at]
            if hops.unit[hop]:
                for edge in range(np.uint64(start), np.uint64(stop)):
                    sums[indices[edge]] += value
            else:
                for edge in range(np.uint64(start), np.uint64(stop)):
                    sums[indices[edge]] += value * data[edge]
        found = 0
        if 2 * work > width:
            for node in range(width):
                ids[found], values[found] = node, sums[node]
                found += sums[node] != 0
                sums[node] = 0
        else:
            for node in ids[:count].copy():
                for edge in range(np.uint64(indptr[first + node]), np.uint64(indptr[first + node + 1])):
                    reached = indices[edge]
                    ids[found], values[found] = reached, sums[reached]
                    found += sums[reached] != 0
                    sums[reached] = 0
        count = found
    return count


@kernel
def scratch(hops: Chain) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The `sums`, `ids` and `values` that `walk` needs."""
    size = 1
    for width in hops.widths:
        size = max(size, width + 1)
    return np.zeros(size), np.empty(size, np.int32), np.empty(size)
