"""Sparse rows as the kernels take them, and how they are scaled, cut short and stacked. All results are float32."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.models.path_blend.selection import key_of, threshold
from hetgraph.numeric.matrices import degrees
from hetgraph.runtime.compiled import row_kernel


class Rows(NamedTuple):
    """A CSR matrix in the one form that the kernels are compiled for."""

    indptr: np.ndarray
    indices: np.ndarray
    data: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.csr_array) -> "Rows":
        """A copy of a matrix's arrays."""
        return cls(matrix.indptr.astype(np.uint64), matrix.indices.astype(np.uint32), matrix.data.astype(np.float32))

    def matrix(self, width: int, rows: slice = slice(None)) -> sparse.csr_array:
        """Some of the rows as a matrix, on the same memory."""
        first, last, _ = rows.indices(len(self.indptr) - 1)
        entries = slice(self.indptr[first], self.indptr[last])
        # Given these arrays, SciPy would copy any that is a small part of a larger one.
        matrix = sparse.csr_array((last - first, width), dtype=np.float32)
        matrix.indptr = (self.indptr[first : last + 1] - self.indptr[first]).astype(np.int32)
        matrix.indices, matrix.data = self.indices[entries].view(np.int32), self.data[entries]
        return matrix


def in_degrees(matrix: sparse.csr_array) -> np.ndarray:
    """The number of entries in each column."""
    return np.bincount(matrix.indices, minlength=matrix.shape[1])


def rescaled(
    matrix: sparse.csr_array, rows: np.ndarray | None = None, columns: np.ndarray | None = None, norm: int = 0
) -> sparse.csr_array:
    """Each entry times a factor for its row and one for its column. Then each row is divided by its `norm`, 1 or 2."""
    result = Rows.of(matrix)
    _rescale(result, _factors(rows, matrix.shape[0]), _factors(columns, matrix.shape[1]), norm)
    return result.matrix(matrix.shape[1])


def strongest(matrix: sparse.csr_array, keep: int, priority: np.ndarray | None = None) -> sparse.csr_array:
    """At most `keep` entries of each row: the largest, after multiplying by their column's `priority`."""
    longest = degrees(matrix).max(initial=0)
    if longest <= keep:
        return matrix
    result = Rows.of(matrix)
    _keep_strongest(result, _factors(priority, matrix.shape[1]), keep, np.empty(longest, np.int64))
    return result.matrix(matrix.shape[1])


def _factors(factors: np.ndarray | None, count: int) -> np.ndarray:
    return np.ones(count, np.float32) if factors is None else factors.astype(np.float32)


@row_kernel
def _rescale(rows: Rows, of_rows: np.ndarray, of_columns: np.ndarray, norm: int) -> None:
    for row in range(len(of_rows)):
        size = 0.0
        for edge in range(rows.indptr[row], rows.indptr[row + 1]):
            rows.data[edge] = value = rows.data[edge] * of_rows[row] * of_columns[rows.indices[edge]]
            size += value * value if norm == 2 else abs(value)
        if norm and size > 0:
            factor = 1 / (np.sqrt(size) if norm == 2 else size)
            for edge in range(rows.indptr[row], rows.indptr[row + 1]):
                rows.data[edge] *= factor


@row_kernel
def _keep_strongest(rows: Rows, priority: np.ndarray, keep: int, keys: np.ndarray) -> None:
    """The entries that stay move to the front."""
    start = filled = 0
    for row in range(len(rows.indptr) - 1):
        count = np.int64(rows.indptr[row + 1]) - start
        for at in range(count if count > keep else 0):
            column = rows.indices[start + at]
            keys[at] = key_of(rows.data[start + at] * priority[column], column)
        bound = threshold(keys, count, keep)
        for at in range(count):
            rows.indices[filled], rows.data[filled] = rows.indices[start + at], rows.data[start + at]
            filled += count <= keep or keys[at] >= bound
        start += count
        rows.indptr[row + 1] = filled


@row_kernel
def row_totals(rows: Rows, totals: np.ndarray) -> None:
    """Write each row's sum of entries, and of their squares."""
    for row in range(len(totals)):
        plain = squared = np.float32(0)
        for edge in range(rows.indptr[row], rows.indptr[row + 1]):
            plain += rows.data[edge]
            squared += rows.data[edge] * rows.data[edge]
        totals[row, 0], totals[row, 1] = plain, squared
