"""Mixes finished relations."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from hetgraph.numeric.matrices import degrees
from hetgraph.numeric.topk import BLOCK_WORK, TopRows, streamed, top_rows
from hetgraph.runtime.parallel import blocks, thread_map


def weighted_sum(parts: Sequence[tuple[float, sparse.csr_array]], k: int | None) -> sparse.csr_array:
    """The top k of each row of ``Σ weight × matrix``, or with None all of it, as a relation: rounded, no diagonal."""
    width = parts[0][1].shape[1]
    k = min(k or width, width)

    def of_rows(rows: slice) -> TopRows:
        total = sum((weight * matrix[rows] for weight, matrix in parts[1:]), parts[0][0] * parts[0][1][rows])
        return top_rows(total, k, diagonal=rows.start)

    work = np.sum([degrees(matrix) for _, matrix in parts], axis=0) + 1
    most = int(np.minimum(work, k).sum())
    return streamed(thread_map(of_rows, blocks(work, BLOCK_WORK / 4)), width, most, from_keep_top=True)
