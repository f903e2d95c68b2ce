"""What path-blend solves for and stores: ridge regressions among popular items, and eigenvectors of all items."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from scipy import linalg, sparse
from threadpoolctl import threadpool_limits

from hetgraph.graph.schema import ITEM
from hetgraph.models.path_blend import cooccurrence
from hetgraph.models.path_blend.plan import OWN, Plan
from hetgraph.models.path_blend.rows import Rows, in_degrees, rescaled
from hetgraph.models.path_blend.tables import Tables
from hetgraph.numeric.matrices import degrees
from hetgraph.runtime.compiled import row_kernel
from hetgraph.runtime.parallel import thread_map
from hetgraph.runtime.simd import aligned_zeros, filled, load, store

EASE, NEXT = "EASE", "next item"
DAMPING = 2.0
"""Added to degrees, so that an isolated pair of a user and an item does not make a leading eigenvector."""
ROWS_AT_ONCE = 4096
PANEL = 32
"""Eigenvectors are filtered this many at a time, which is a whole number of the kernels' bands."""

_PANEL = (0,) * PANEL
_limits: list[threadpool_limits] = []
_limiting = threading.Lock()


@dataclass(frozen=True)
class Quantised:
    """A matrix in one byte for each number: row i is about ``steps[i] * codes[i]``."""

    codes: np.ndarray
    steps: np.ndarray

    @classmethod
    def of(cls, weights: np.ndarray) -> "Quantised":
        """The nearest to `weights`, which this overwrites."""
        largest = np.maximum(weights.max(axis=1, initial=1e-30), -weights.min(axis=1, initial=0))
        steps = largest.astype(np.float32) / 127
        weights /= steps[:, None]
        return cls(np.rint(weights, out=weights).astype(np.int8, order="C"), steps)


@dataclass(frozen=True)
class Solved:
    """Items are rows of the graph that was fitted."""

    core: np.ndarray
    """The items that the dense tables cover."""
    dense: dict[str, Quantised]
    vectors: Quantised
    """Items by eigenvectors, largest eigenvalue first, padded to whole bands."""
    leaving: np.ndarray
    """A factor for each item's projection."""


@contextmanager
def serial_blas() -> Iterator[None]:
    """Hold BLAS to one thread, so that its rounding does not depend on the machine's cores.

    The limit belongs to the whole process, so it ends when the last of any overlapping blocks does.
    """
    with _limiting:
        _limits.append(_limits[0] if _limits else threadpool_limits(1, "blas"))
    try:
        yield
    finally:
        with _limiting:
            limit = _limits.pop()
            if not _limits:
                limit.restore_original_limits()


def solve(tables: Tables, plan: Plan, size: int, rank: int, seed: int, near: Solved | None = None) -> Solved:
    """All that the plan needs for the `size` most popular items. `near` is the same for a part of the graph."""
    liked = tables.edges(OWN)
    popularity, activity = in_degrees(liked), degrees(liked).clip(1)
    core = np.argsort(-popularity, kind="stable")[: max(1, min(size, np.count_nonzero(popularity)))].astype(np.int32)

    def regression(name: str) -> Quantised:
        if name == EASE:
            return Quantised.of(ease(gram(rescaled(liked, activity**-0.25)[:, core]), 1.5, 1.5))
        places = np.full(tables.size(ITEM), -1, np.int32)
        places[core] = np.arange(len(core))
        return Quantised.of(next_item(tables, places))

    names = list(dict.fromkeys(path.steps[-1].array for path in plan.paths if path.steps[-1].kind == "core"))
    dense = dict(zip(names, thread_map(regression, names), strict=True))

    root = np.sqrt(popularity + DAMPING).astype(np.float32)
    walks = rescaled(liked.sign(), (activity + DAMPING) ** -0.5, 1 / root)
    start = None if near is None else near.vectors.codes * (near.vectors.steps * root)[:, None]
    vectors = leading_vectors(walks, rank, np.random.default_rng(seed), start)
    vectors /= root[:, None]
    return Solved(core, dense, Quantised.of(vectors), root ** np.float32(1.5))


def gram(matrix: sparse.csr_array) -> np.ndarray:
    """``matrixᵀ matrix`` in float32. Long rows are multiplied densely, which is faster for them."""
    matrix = matrix.astype(np.float32)
    long = degrees(matrix) > matrix.shape[1] / 12
    total = cooccurrence.counts(cooccurrence.row_windows(matrix[np.flatnonzero(~long)]))
    rest = matrix[np.flatnonzero(long)]
    for at in range(0, rest.shape[0], ROWS_AT_ONCE):
        block = rest[at : at + ROWS_AT_ONCE].toarray()
        total += block.T @ block
    return total


def ease(products: np.ndarray, ridge: float, dropout: float) -> np.ndarray:
    """Regress each item on all others, given their Gram matrix. Entry (j, i) is the weight of j in predicting i.

    The penalty on an item's weights is `ridge` times the mean of the diagonal, plus `dropout` times its own entry.
    """
    factor = _penalised_cholesky(products, ridge, dropout)
    half = linalg.get_lapack_funcs("potri", [factor])(factor, lower=True, overwrite_c=True)[0]
    weights = half + half.T
    weights /= -half.diagonal()
    np.fill_diagonal(weights, 0)
    return weights


def next_item(tables: Tables, places: np.ndarray, decay: float = 0.8) -> np.ndarray:
    """Regress each choice on the user's earlier ones, which fade by `decay`. Entry (j, i) is j's weight for i.

    With X the faded histories and Y the choices, XᵀY counts "i follows j" with that fading. XᵀX is the same counts in
    both directions, up to a constant and the ends of the histories.
    """
    seen = tables.follows(decay, 30, places)
    follows = cooccurrence.counts(seen)
    products = (follows + follows.T) * np.float32(decay)
    products.flat[:: len(products) + 1] += np.bincount(seen.items, seen.weights**2, len(products))
    # Cutting off the window may have left it indefinite. Rows that the diagonal nearly dominates mend that.
    products.flat[:: len(products) + 1] += 0.02 * products.sum(axis=1)
    for ridge in (1.0, 10.0, 1000.0):
        try:
            factor = _penalised_cholesky(products, ridge, ridge * 0.5)
            break
        except linalg.LinAlgError:
            continue
    weights = linalg.cho_solve((factor, True), follows, check_finite=False)
    np.fill_diagonal(weights, 0)
    return weights


def _penalised_cholesky(products: np.ndarray, ridge: float, dropout: float) -> np.ndarray:
    squares = products.diagonal()
    system = products.copy()
    system.flat[:: len(system) + 1] += ridge * (squares.mean() or 1) + dropout * squares
    return linalg.cholesky(system.T, lower=True, overwrite_a=True, check_finite=False)


def leading_vectors(
    matrix: sparse.csr_array, rank: int, random: np.random.Generator, start: np.ndarray | None = None
) -> np.ndarray:
    """About the leading eigenvectors of ``matrixᵀ matrix``, whose eigenvalues are at most 1, padded to whole bands.

    It is subspace iteration with Chebyshev filters, from Zhou, Saad, Tiago and Chelikowsky, "Self-consistent-field
    calculations using Chebyshev-filtered subspace iteration" (2006). From a good `start` it takes one round.
    """
    count, width = matrix.shape[1], -(-rank // PANEL) * PANEL
    if count <= 3 * width:
        vectors = np.zeros((count, width), np.float32)
        values, axes = linalg.eigh(gram(matrix), driver="evd")
        found = (axes * (values > 1e-5 * values[-1]))[:, ::-1][:, :rank]
        vectors[:, : found.shape[1]] = found
        return vectors

    there, back = Rows.of(matrix), Rows.of(matrix.T.tocsr())

    def filtered(basis: np.ndarray, degree: int, cut: float) -> np.ndarray:
        """The polynomial of this degree that is least on the eigenvalues up to `cut`. It overwrites `basis`.

        Degree 0 is a plain product, in a new array.
        """
        out = basis if degree else np.empty_like(basis)

        def panel(first: int) -> None:
            current, previous, middle = (aligned_zeros(rows, PANEL) for rows in (count, count, matrix.shape[0]))
            current[:] = basis[:, first : first + PANEL]
            for order in range(max(degree, 1)):
                # T(n + 1) = 2 x T(n) - T(n - 1), where x = 2 M / cut - 1.
                twice = 2.0 if order else 1.0
                _multiply(there, current, 1.0, middle, 0.0, middle, 0.0)
                _multiply(
                    back,
                    middle,
                    *((twice * 2 / cut, current, -twice) if degree else (1.0, current, 0.0)),
                    previous,
                    -1.0,
                )
                current, previous = previous, current
            out[:, first : first + PANEL] = current

        list(thread_map(panel, range(0, basis.shape[1], PANEL)))
        return out

    if start is None:
        basis = random.integers(-127, 128, (count, width), np.int8).astype(np.float32)
        rounds, cut = [2, 3, 3], 0.05
    else:
        basis, rounds = start, [3]
        last = basis[:, [min(rank, width) - 1]]
        cut = 0.8 * float(np.square(matrix @ last).sum() / (np.square(last).sum() + 1e-20))
    for number, degree in enumerate(rounds):
        basis = filtered(basis, degree, max(cut, 0.05))
        values, axes = linalg.eigh(_inner(basis, basis), driver="evd")
        whitening = axes * ((values > 1e-7 * values[-1]) / np.sqrt(values.clip(1e-30)))
        if number < len(rounds) - 1:
            basis = _times(basis, whitening)
            cut = float(np.square(matrix @ basis[:, :4]).sum() / 4)  # The directions that grew least.
    # Rayleigh-Ritz: the best approximations within the subspace, in order.
    values, axes = linalg.eigh(whitening.T @ _inner(basis, filtered(basis, 0, 1)) @ whitening, driver="evd")
    rotation = (whitening @ (axes * (values > 1e-5 * values[-1])))[:, ::-1]
    rotation[:, rank:] = 0
    return _times(basis, rotation)


def _spans(rows: int) -> list[slice]:
    return [slice(at, at + ROWS_AT_ONCE) for at in range(0, rows, ROWS_AT_ONCE)]


def _inner(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    parts = thread_map(lambda span: left[span].T @ right[span], _spans(len(left)))
    return sum(parts, np.zeros((left.shape[1], right.shape[1])))


def _times(tall: np.ndarray, square: np.ndarray) -> np.ndarray:
    """``tall @ square``, in place."""
    square = square.astype(np.float32)

    def some(span: slice) -> None:
        tall[span] = tall[span] @ square

    list(thread_map(some, _spans(len(tall))))
    return tall


@row_kernel
def _multiply(
    matrix: Rows, panel: np.ndarray, a: float, other: np.ndarray, b: float, out: np.ndarray, c: float
) -> None:
    """``out = a * matrix @ panel + b * other + c * out``."""
    for row in range(len(out)):
        sums = filled(0, _PANEL)
        for entry in range(matrix.indptr[row], matrix.indptr[row + 1]):
            sums += load(panel, matrix.indices[entry], _PANEL) * matrix.data[entry]
        store(out, row, sums * a + load(other, row, _PANEL) * b + load(out, row, _PANEL) * c)
