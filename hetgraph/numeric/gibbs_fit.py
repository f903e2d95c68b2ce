"""The whole fit of graph-pmf, on arrays: one chain, whose burn-in also serves as a validation run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import optimize, sparse

from hetgraph.numeric.gibbs import Sampler
from hetgraph.numeric.gibbs_neighbours import pair_means
from hetgraph.numeric.gibbs_ordinal import Scale
from hetgraph.numeric.gibbs_summary import Factors, features, standard_activity, summarise, with_unit_bias
from hetgraph.numeric.matrices import entry_rows, kept, with_data

HELD_SHARE, MOST_HELD, FEWEST_HELD = 0.2, 50_000, 100
COVERAGE = 0.9
VARIANCE_SAMPLE = 5_000
STRENGTH_PRIOR = (0.4, 0.3)
"""The mean and standard deviation of a neighbour term's strength before any data."""
MOST_RUNS, KEPT_NODES = 6, 100_000
"""Averages are kept for as many runs of sweeps as fit in about this many rows."""


class Neighbours(NamedTuple):
    """Weights between the users (side 0) or between the items (side 1)."""

    side: int
    weights: sparse.csr_array


class Fit(NamedTuple):
    """What `fit_chain` learns."""

    factors: Factors
    residuals: np.ndarray
    """For each rating, what the factors leave of it, in standard deviations of the ratings."""
    spread: float
    """That standard deviation."""
    strengths: np.ndarray
    """The multiplier of each neighbour term."""
    variances: np.ndarray
    """The variance of each neighbour term over held-out pairs."""
    tail: float
    """What `Scale.interval` needs to cover 90% of ratings."""


def held_out(count: int, random: np.random.Generator) -> np.ndarray:
    """A mask of the ratings to hide during burn-in: none, if they would be too few to learn from."""
    held = min(int(HELD_SHARE * count), MOST_HELD)
    return random.permutation(count) < (held if held >= FEWEST_HELD else 0)


def fit_chain(
    ratings: sparse.csr_array,
    sources: Sequence[Sequence[sparse.csr_array]],
    held: np.ndarray,
    neighbours: Sequence[Neighbours],
    rank: int,
    sweeps: int,
    random: np.random.Generator,
    advance: Callable[[float], None] = lambda sweeps: None,
) -> Fit:
    """Fit the factors, and on the `held` ratings the neighbour terms and the intervals.

    `sources` are the users' and the items' features. `neighbours` must have been found without the `held` ratings.
    """
    chain = Sampler(ratings.shape, Scale.of(ratings.data), rank, random, advance)
    whole = ratings, ratings.T.tocsr()
    standards = [standard_activity(*side) for side in zip(whole, sources, strict=True)]
    spread = ratings.data.std() or 1.0

    def sample(rated: Sequence[sparse.csr_array], skip: int, runs: int, each: int) -> tuple[Factors, sparse.csr_array]:
        chain.observe(rated[0], [features(*side) for side in zip(rated, sources, standards, strict=True)])
        chain.run(skip)
        averages = [chain.run(each) for _ in range(runs)]
        factors, fitted = summarise(averages, rated, sources, standards, chain.mean_scale(runs * each))
        return factors, with_data(rated[0], ((rated[0].data - fitted) / spread).astype(np.float32))

    sixth = sweeps // 6
    strengths = np.append(np.full(len(neighbours), STRENGTH_PRIOR[0]), [0, 0])
    variances, tail, skip = np.zeros(len(neighbours)), (1 - COVERAGE) / 2, 2 * sixth
    if held.any():
        shown = kept(ratings, ~held)
        factors, residuals = sample((shown, shown.T.tocsr()), sixth, 1, sixth)
        users, items, given = entry_rows(ratings)[held], ratings.indices[held], ratings.data[held]
        by_side = residuals, residuals.T.tocsr()
        terms = np.column_stack(
            [*neighbour_terms(neighbours, by_side, users, items), _item_terms(factors, residuals)[items]]
        )
        scores, deviations = factors.scores(users, items), factors.deviations(users, items)
        strengths = _strengths(terms, factors.scale, scores, deviations, given)
        variances = (terms * strengths).var(axis=0)[: len(neighbours)]
        tails = factors.scale.tails(factors.scale.levels(given), scores + terms @ strengths, deviations)
        tail, skip = float(np.quantile(tails, 1 - COVERAGE).clip(1e-6, 0.49)), max(1, sixth // 5)
        del factors, residuals, by_side, shown
    left = sweeps - chain.sweeps - skip
    runs = int(np.clip(KEPT_NODES // sum(ratings.shape), 1, min(MOST_RUNS, left)))
    factors, residuals = sample(whole, skip + left % runs, runs, left // runs)
    factors.placed[1].nodes[:, :, 0] += (_item_terms(factors, residuals) @ strengths[-2:])[:, None]
    priors = tuple(replace(prior, weights=prior.weights.astype(np.float16)) for prior in factors.priors)
    return Fit(replace(factors, priors=priors), residuals.data, spread, strengths[:-2], variances, tail)


def neighbour_terms(
    neighbours: Sequence[Neighbours], residuals: Sequence[sparse.csr_array], users: np.ndarray, items: np.ndarray
) -> list[np.ndarray]:
    """Each term's value for each pair. `residuals` are by user, and by item."""
    ends = users, items
    return [pair_means(weights, residuals[1 - side], ends[side], ends[1 - side]) for side, weights in neighbours]


def source_variances(
    factors: Factors,
    ratings: sparse.csr_array,
    sources: Sequence[Sequence[sparse.csr_array]],
    random: np.random.Generator,
) -> list[list[float]]:
    """For each side, how much each source but the constant, then the own part, varies the rated pairs' scores."""
    sample = random.integers(ratings.nnz, size=VARIANCE_SAMPLE)
    ends, found = (entry_rows(ratings)[sample], ratings.indices[sample]), []
    for side, rated in enumerate((ratings, ratings.T.tocsr())):
        prior, (nodes, which) = factors.priors[side], np.unique(ends[side], return_inverse=True)
        rows = prior.asked(rated[nodes], [source[nodes] for source in sources[side]])
        parts = [prior.part(source, matrix)[which] for source, matrix in enumerate(rows[:-1])]
        parts.append(factors.placed[side].nodes[ends[side]] - sum(parts))
        design = with_unit_bias(factors.placed[1 - side].nodes[ends[1 - side]])
        shares = (np.einsum("nrk,nrk->n", part - part.mean(axis=0), design) / part.shape[1] for part in parts)
        found.append([float(share.var()) for share in shares])
    return found


def _item_terms(factors: Factors, residuals: sparse.csr_array) -> np.ndarray:
    """Corrections to each item's bias, where the normal prior fits badly: its mean residual, and minus its doubt."""
    count = residuals.shape[1] + 1
    means = np.bincount(residuals.indices, residuals.data, count) / (np.bincount(residuals.indices, None, count) + 1)
    doubt = factors.placed[1].doubt
    return np.column_stack([means, doubt[residuals.indices].mean() - doubt])


def _strengths(
    terms: np.ndarray, scale: Scale, scores: np.ndarray, deviations: np.ndarray, ratings: np.ndarray
) -> np.ndarray:
    """The multipliers, none negative, with which the terms best correct the predictions, to first order."""
    errors = ratings - scale.expected(scores, deviations)
    design = terms * scale.gradient(scores, deviations)[:, None]
    mean, deviation = STRENGTH_PRIOR
    prior = np.eye(terms.shape[1]) * (errors.std() or 1.0) / deviation
    return optimize.nnls(np.vstack([design, prior]), np.concatenate([errors, prior.diagonal() * mean]))[0]
