"""Users and items as graph-pmf scores them, and the folding in of new ones.

A node is a row ``(bias, factors...)`` for each run of sweeps. The factors rotate slowly as the chain moves, so each run
is a model of its own, and a score is the mean over the runs.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.models.graph_pmf.ordinal import Scale
from hetgraph.models.graph_pmf.prior import PATTERN, Features, Prior, training_features
from hetgraph.models.graph_pmf.sources import USERS
from hetgraph.numeric.matrices import degrees, take_rows
from hetgraph.runtime.compiled import vector_kernel

RATINGS_AT_ONCE = 1 << 13
NEWTON_STEPS = 3


class Embeddings(NamedTuple):
    """Some users or items. Fitted ones end in a further row, which stands for an unknown node.

    A pair that is asked about joins the pattern of each of its nodes, as in SVD++. That adds
    ``user.implicit_weight × item.implicit_term + item.implicit_weight × user.implicit_term`` to its score.
    """

    means: np.ndarray
    """Posterior means, by node, run and dimension."""
    implicit_weight: np.ndarray
    """The entry that the pair takes in this node's pattern."""
    implicit_term: np.ndarray
    """What this node adds to the pair's score for each unit of its entry in the other node's pattern."""
    noise: np.ndarray
    """The node's factor in the variance of a rating's noise."""
    uncertainty: np.ndarray
    """The variance that the node's posterior adds to a score."""

    def take(self, rows: np.ndarray) -> "Embeddings":
        """Copies of some of them."""
        return Embeddings(*(part[rows] for part in self))

    def vectors(self, side: int) -> np.ndarray:
        """Rows whose dot products with the other side's are the scores."""
        count, runs, dimensions = self.means.shape
        # The items have these in reverse, so that each bias meets a 1 and each weight the other's term.
        columns = [self.means[:, :, 0].mean(axis=1), self.implicit_weight, self.implicit_term, np.ones(count)]
        columns = columns if side == USERS else columns[::-1]
        factors = self.means[:, :, 1:].reshape(count, runs * (dimensions - 1)) * np.float32(runs**-0.5)
        return np.column_stack([*(column.astype(np.float32) for column in columns), factors])


@dataclass(frozen=True, eq=False)
class Factors:
    """The factorization. Each pair holds the users' and then the items'."""

    embeddings: tuple[Embeddings, Embeddings]
    priors: tuple[Prior, Prior]
    scale: Scale

    @cached_property
    def vectors(self) -> list[np.ndarray]:
        """Each side's `Embeddings.vectors`."""
        return [embeddings.vectors(side) for side, embeddings in enumerate(self.embeddings)]

    def scores(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The latent score of each pair."""
        return dot_pairs(self.vectors[0], self.vectors[1], users, items)

    def deviations(self, users: np.ndarray, items: np.ndarray) -> np.ndarray:
        """The standard deviation of each pair's latent value around its score."""
        return pair_deviations(*self.embeddings, users, items)

    def fold_in(self, side: int, rated: sparse.csr_array, sources: Features) -> Embeddings:
        """Put new nodes at the modes of their posteriors, with all else held still. `rated` has their ratings."""
        prior, counts = self.priors[side], degrees(rated)
        unknown = self.embeddings[side].take(np.full(len(counts), -1))
        prior_means = prior.mean(training_features(rated, sources, prior.activity)).astype(np.float64)
        # The pattern's weights are known only roughly, so half of what they could explain is left to the node.
        variances = prior.new_node_variances(sources, len(counts))
        variances[counts > 0] += prior.blocks[PATTERN].variances / 2
        shifts, remaining = np.zeros_like(prior_means), np.ones(len(counts))
        for nodes in _alike_in_size(counts):
            modes, posterior = self._modes(side, take_rows(rated, nodes), prior_means[nodes], variances[nodes])
            shifts[nodes] = modes - prior_means[nodes]
            remaining[nodes] = posterior.sum(axis=(1, 2)) / variances[nodes].sum(axis=(1, 2))
        means = prior.mean(prior.query_features(rated, sources)) + shifts
        weights = prior.query_entry(counts)
        return unknown._replace(means=means, implicit_weight=weights, uncertainty=unknown.uncertainty * remaining)

    def _modes(
        self, side: int, rated: sparse.csr_array, prior_means: np.ndarray, variances: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """The modes of some nodes' posteriors by Newton's method, and the variances of Laplace's approximation there.

        Arrays go by node, run, rating and dimension. Rows of ratings are padded to one length.
        """
        is_rating = np.arange(degrees(rated).max()) < degrees(rated)[:, None]
        entries = np.where(is_rating, rated.indptr[:-1, None] + np.arange(is_rating.shape[1]), 0)
        partners = self.embeddings[1 - side].take(rated.indices[entries])
        partner_means = partners.means.astype(np.float64).swapaxes(1, 2)
        design, offsets = with_unit_bias(partner_means) * is_rating[:, None, :, None], partner_means[..., 0]
        deviations = np.sqrt(self.embeddings[side].noise[-1] * partners.noise + partners.uncertainty)[:, None]
        levels = self.scale.levels(rated.data)[entries][:, None]
        prior_precision = np.eye(prior_means.shape[-1]) / variances[..., None]
        modes = prior_means.copy()
        for _ in range(NEWTON_STEPS):
            scores = (design @ modes[..., None])[..., 0] + offsets
            slopes, curvatures = self.scale.derivatives(levels, scores, deviations)
            gradient = (slopes[..., None, :] @ design)[..., 0, :] - (modes - prior_means) / variances
            precision = (design * curvatures[..., None]).swapaxes(-1, -2) @ design + prior_precision
            modes += np.linalg.solve(precision, gradient[..., None])[..., 0]
        return modes, np.linalg.inv(precision).diagonal(axis1=-2, axis2=-1)


def _alike_in_size(counts: np.ndarray) -> Iterator[np.ndarray]:
    """Groups of the nodes that have ratings, whose counts differ by under a factor of two and are few in all."""
    powers = np.frexp(counts)[1]
    for power in np.unique(powers[counts > 0]):
        nodes = np.flatnonzero(powers == power)
        step = max(1, RATINGS_AT_ONCE >> max(power, 4))
        yield from np.split(nodes, range(step, len(nodes), step))


def pair_deviations(first: Embeddings, second: Embeddings, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """The standard deviation of the latent value of each pair of a node of `first` and one of `second`."""
    noise = first.noise[rows] * second.noise[columns]
    return np.sqrt(noise + first.uncertainty[rows] + second.uncertainty[columns])


def with_unit_bias(rows: np.ndarray) -> np.ndarray:
    """Nodes as the other side's rows multiply them: 1 in place of the bias."""
    design = rows.copy()
    design[..., 0] = 1
    return design


def dot_pairs(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """``left[row] @ right[column]`` for each pair."""
    tables = (np.require(table, np.float32, ("C", "W")) for table in (left, right))
    return _dot_pairs(*tables, rows.astype(np.int64), columns.astype(np.int64))


@vector_kernel
def _dot_pairs(left: np.ndarray, right: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    products = np.empty(len(rows))
    for pair in range(len(rows)):
        one, other, product = left[rows[pair]], right[columns[pair]], 0.0
        for at in range(len(one)):
            product += np.float64(one[at]) * other[at]
        products[pair] = product
    return products
