"""The fit of graph-pmf on arrays: one or two chains, where the first one's burn-in also serves as a validation run."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.models.graph_pmf.corrections import Calibration, bias_terms
from hetgraph.models.graph_pmf.gibbs import LARGE, NODE_WORK, Averages, Sampler
from hetgraph.models.graph_pmf.ordinal import Scale
from hetgraph.models.graph_pmf.posterior import Factors, with_unit_bias
from hetgraph.models.graph_pmf.prior import CONSTANT, Activity, Features, Prior
from hetgraph.models.graph_pmf.sources import ITEMS, USERS
from hetgraph.models.graph_pmf.summary import Observed, summarise
from hetgraph.numeric.matrices import entry_rows, kept, with_data
from hetgraph.runtime.parallel import thread_map

HELD_SHARE, MOST_HELD, FEWEST_HELD = 0.2, 50_000, 100
VARIANCE_SAMPLE = 2_500
MOST_RUNS, KEPT_NODES = 3, 200_000
"""Each chain's averages are kept for as many runs of sweeps as fit in about this many rows."""
SWEEPS, SWEEP_BUDGET = (36, 78), 5e8
"""By default there are as many sweeps, within this range, as visit so many ratings."""
MANY_NODES = 500_000
OWN_PART = "own part"


class Terms(NamedTuple):
    """The corrections whose strengths are to be learnt."""

    values: Callable[[Factors, sparse.csr_array, sparse.csr_array], dict[str, np.ndarray]]
    """From factors and the residuals of the ratings that they saw, each term's value for the held-out ratings."""
    assumed: list[str]
    """The keys of those that count even if there is too little data to tell."""


class Fit(NamedTuple):
    """What `fit_chain` learns."""

    factors: Factors
    residuals: np.ndarray
    """For each rating, what the factors leave of it, in standard deviations of the ratings."""
    rating_deviation: float
    calibration: Calibration


def usual_effort(ratings: sparse.csr_array) -> tuple[int, int]:
    """The default rank and sweeps. Both are lower on very large data, the rank only if most nodes have few ratings."""
    nodes = sum(ratings.shape)
    rank = 7 if nodes > MANY_NODES and ratings.nnz < 5 * nodes else 15
    return rank, int(np.clip(SWEEP_BUDGET // (ratings.nnz + NODE_WORK * nodes), *SWEEPS))


def held_out(count: int, random: np.random.Generator) -> np.ndarray:
    """A mask of the ratings to hide during burn-in: none, if they would be too few to learn from."""
    held = min(int(HELD_SHARE * count), MOST_HELD)
    return random.permutation(count) < (held if held >= FEWEST_HELD else 0)


def fit_chain(
    ratings: sparse.csr_array,
    sources: Sequence[Features],
    held: np.ndarray,
    terms: Terms,
    rank: int,
    sweeps: int,
    random: np.random.Generator,
    advance: Callable[[float], None] = lambda sweeps: None,
    times: np.ndarray | None = None,
    meanwhile: Callable[[], None] = lambda: None,
) -> Fit:
    """Fit the factors, and on the `held` ratings the strengths of the `terms` and the intervals.

    `sources` are the users' and the items' features. The terms must know nothing of the `held` ratings.
    `meanwhile` is other work, for the chain that has time to spare while the first one validates.
    """
    times = np.full(ratings.nnz, np.nan) if times is None else times
    scale, rating_deviation = Scale.of(ratings.data), ratings.data.std() or 1.0
    sides = zip((ratings, ratings.T.tocsr()), sources, strict=True)
    whole = [Observed(rated, features, Activity.of(rated, features)) for rated, features in sides]
    # On small data a second chain is a better use of a second core than a share of each sweep.
    chains = 2 if ratings.nnz <= LARGE else 1
    runs = int(np.clip(KEPT_NODES // sum(ratings.shape) // chains, 1, MOST_RUNS))
    sixth = sweeps // 6

    def show(chain: Sampler, observed: Sequence[Observed]) -> None:
        chain.observe(observed[USERS].rated, [list(side.features().values()) for side in observed])

    def summary(
        averages: list[list[Averages]], observed: Sequence[Observed], cuts: np.ndarray
    ) -> tuple[Factors, sparse.csr_array]:
        factors, fitted = summarise(averages, observed, replace(scale, cuts=cuts))
        rated = observed[USERS].rated
        return factors, with_data(rated, ((rated.data - fitted) / rating_deviation).astype(np.float32))

    def validate(chain: Sampler) -> Calibration:
        shown, hidden = kept(ratings, ~held), kept(ratings, held)
        observed = [whole[USERS]._replace(rated=shown), whole[ITEMS]._replace(rated=shown.T.tocsr())]
        show(chain, observed)
        chain.run(sixth)
        averages = chain.run(sixth)
        chain.release()
        factors, residuals = summary([averages], observed, chain.mean_cuts(sixth))
        del averages
        values = terms.values(factors, residuals, hidden)
        return Calibration.fitted(factors, shown, times[~held], residuals, hidden, values, terms.assumed)

    def sample(task: tuple[int, np.random.Generator]) -> tuple[list[list[Averages]], np.ndarray, Calibration]:
        number, generator = task
        chain = Sampler(ratings.shape, scale, rank, generator, lambda done: advance(done / chains))
        if number == 0 and held.any():
            calibration, burn_in = validate(chain), max(1, sixth // 5)
        else:
            calibration, burn_in = Calibration.assumed(terms.assumed), sixth
        if number == chains - 1:
            meanwhile()
        show(chain, whole)
        per_run = (sweeps - chain.sweeps - burn_in) // runs
        chain.run(sweeps - chain.sweeps - runs * per_run)
        return [chain.run(per_run) for _ in range(runs)], chain.mean_cuts(runs * per_run), calibration

    averages, cuts, calibrations = zip(*thread_map(sample, list(enumerate(random.spawn(chains)))), strict=True)
    factors, residuals = summary([run for chain in averages for run in chain], whole, np.mean(cuts, axis=0))
    bias_shifts = bias_terms(factors, residuals) @ calibrations[0].bias_strengths
    factors.embeddings[ITEMS].means[:, :, 0] += bias_shifts[:, None]
    factors = replace(factors, priors=(_halved(factors.priors[USERS]), _halved(factors.priors[ITEMS])))
    return Fit(factors, residuals.data, float(rating_deviation), calibrations[0])


def block_variances(
    factors: Factors, ratings: sparse.csr_array, sources: Sequence[Features], random: np.random.Generator
) -> list[dict[str, float]]:
    """For each side, how much each block of features, and the nodes' `OWN_PART`, varies the rated pairs' scores."""
    sample = random.integers(ratings.nnz, size=VARIANCE_SAMPLE)
    ends = entry_rows(ratings)[sample], ratings.indices[sample]

    def of_side(side: int) -> dict[str, float]:
        prior, rated = factors.priors[side], ratings if side == USERS else ratings.T.tocsr()
        nodes, places = np.unique(ends[side], return_inverse=True)
        features = prior.query_features(rated[nodes], {key: source[nodes] for key, source in sources[side].items()})
        parts = {key: prior.term(key, block)[places] for key, block in features.items() if key != CONSTANT}
        parts[OWN_PART] = factors.embeddings[side].means[ends[side]] - sum(parts.values())
        partners = with_unit_bias(factors.embeddings[1 - side].means[ends[1 - side]])
        in_scores = (np.einsum("nrk,nrk->n", part - part.mean(axis=0), partners) for part in parts.values())
        return {key: float(np.var(scores / partners.shape[1])) for key, scores in zip(parts, in_scores, strict=True)}

    return list(thread_map(of_side, (USERS, ITEMS)))


def _halved(prior: Prior) -> Prior:
    """With float16 weights, which only new nodes and explanations read."""
    blocks = {key: block._replace(weights=block.weights.astype(np.float16)) for key, block in prior.blocks.items()}
    return replace(prior, blocks=blocks)
