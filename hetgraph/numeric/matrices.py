"""Small operations on CSR matrices."""

import numpy as np
from scipy import sparse


def with_data(matrix: sparse.csr_array, data: np.ndarray) -> sparse.csr_array:
    """A matrix with the same entries as `matrix`, and other values."""
    # SciPy sorts indices in place whenever it likes, so only sorted ones can be shared.
    return sparse.csr_array((data, matrix.indices, matrix.indptr), matrix.shape, copy=not matrix.has_sorted_indices)


def degrees(matrix: sparse.csr_array) -> np.ndarray:
    """The number of entries in each row."""
    return np.diff(matrix.indptr)


def entry_rows(matrix: sparse.csr_array) -> np.ndarray:
    """The row of each entry."""
    return np.repeat(np.arange(matrix.shape[0], dtype=np.int32), degrees(matrix))


def kept(matrix: sparse.csr_array, mask: np.ndarray) -> sparse.csr_array:
    """Only the entries that the mask chooses."""
    before = np.zeros(len(mask) + 1, matrix.indptr.dtype)
    np.cumsum(mask, out=before[1:])
    return sparse.csr_array((matrix.data[mask], matrix.indices[mask], before[matrix.indptr]), shape=matrix.shape)


def normalised(matrix: sparse.csr_array, norm: float = 1) -> sparse.csr_array:
    """Divide each row by its norm: 1 (the sum of magnitudes), 2, or ``np.inf`` (the largest). Empty rows stay so."""
    size = with_data(matrix, np.abs(matrix.data) if norm != 2 else matrix.data**2)
    totals = size.max(axis=1).toarray() if norm == np.inf else (size @ np.ones(size.shape[1])) ** (1 / norm)
    return with_data(matrix, matrix.data / np.repeat(np.where(totals > 0, totals, 1), degrees(matrix)))


def row_of(matrix: sparse.csr_array, row: int) -> tuple[np.ndarray, np.ndarray]:
    """The columns and the values of one row's entries."""
    entries = slice(matrix.indptr[row], matrix.indptr[row + 1])
    return matrix.indices[entries], matrix.data[entries]


def spans(starts: np.ndarray, counts: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The ``indptr`` of runs of these lengths, and the positions that the runs cover from their `starts`."""
    indptr = np.zeros(len(counts) + 1, np.int64)
    np.cumsum(counts, out=indptr[1:])
    return indptr, np.arange(indptr[-1]) + np.repeat(starts - indptr[:-1], counts)


def row_entries(indptr: np.ndarray, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The `spans` of some rows. -1 has no entries."""
    if len(rows) == 1 and (row := rows.item()) >= 0:  # A server asks for one user at a time.
        start, stop = indptr[row : row + 2].tolist()
        return np.array([0, stop - start]), np.arange(start, stop)
    starts = indptr[rows]
    return spans(starts, np.where(rows >= 0, indptr[rows + 1] - starts, 0))


def take_rows(matrix: sparse.csr_array, rows: np.ndarray) -> sparse.csr_array:
    """``matrix[rows]``, with an empty row for -1. For a few rows it is several times faster."""
    indptr, entries = row_entries(matrix.indptr, rows)
    indptr = indptr.astype(matrix.indptr.dtype) if len(entries) < 2**31 else indptr
    return sparse.csr_array((matrix.data[entries], matrix.indices[entries], indptr), (len(rows), matrix.shape[1]))


def moved_columns(matrix: sparse.csr_array, places: np.ndarray, width: int) -> sparse.csr_array:
    """Column j moved to ``places[j]`` in a matrix of this width, or dropped if that is -1."""
    remaining = kept(matrix, places[matrix.indices] >= 0)
    moved = sparse.csr_array((remaining.data, places[remaining.indices], remaining.indptr), (matrix.shape[0], width))
    moved.sort_indices()
    return moved
