"""What is kept of a Gibbs chain: a few averages of each side, from which any pair can be scored."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.models.graph_pmf.gibbs import Averages
from hetgraph.models.graph_pmf.ordinal import Scale
from hetgraph.models.graph_pmf.posterior import Embeddings, Factors, dot_pairs, with_unit_bias
from hetgraph.models.graph_pmf.prior import (
    ACTIVITY,
    PATTERN,
    QUERY_WEIGHT,
    Activity,
    Coefficients,
    Features,
    Prior,
    training_features,
)
from hetgraph.models.graph_pmf.sources import ITEMS, USERS
from hetgraph.numeric.matrices import degrees, entry_rows, with_data
from hetgraph.runtime.parallel import both


class Observed(NamedTuple):
    """What a chain is shown of the users, or of the items."""

    rated: sparse.csr_array
    """A row of ratings for each node."""
    sources: Features
    activity: Activity

    def features(self) -> dict[str, sparse.csr_array]:
        """All blocks, in the order in which the sampler stacks them."""
        return training_features(*self)


def summarise(
    runs: Sequence[Sequence[Averages]], observed: Sequence[Observed], scale: Scale
) -> tuple[Factors, np.ndarray]:
    """The factors, and the rating that the chain fitted to each of the users' entries. Each run has both sides."""
    users, items = (_stacked([run[side] for run in runs]) for side in (USERS, ITEMS))
    user_prior, item_prior = _prior(users, observed[USERS]), _prior(items, observed[ITEMS])
    embeddings, fitted = both(
        lambda: (
            _embeddings(users, observed[USERS], user_prior, items, item_prior),
            _embeddings(items, observed[ITEMS], item_prior, users, user_prior),
        ),
        lambda: _fitted_ratings(users, items, observed[USERS].rated, scale),
    )
    return Factors(embeddings, (user_prior, item_prior), scale), fitted


def _stacked(runs: Sequence[Averages]) -> Averages:
    """One side's averages, with the run as the second axis."""
    if len(runs) == 1:  # As on large data, where a copy would be dear.
        return Averages(*(part[:, None] for part in runs[0]))
    return Averages(*(np.stack(parts, axis=1) for parts in zip(*runs, strict=True)))


def _prior(averages: Averages, observed: Observed) -> Prior:
    no_nodes = {key: source[:0] for key, source in observed.sources.items()}
    features = training_features(observed.rated[:0], no_nodes, observed.activity)
    ends = np.cumsum([block.shape[1] for block in features.values()])
    weights = np.split(averages.weights, ends[:-1])
    blocks = dict(zip(features, map(Coefficients, weights, averages.variances), strict=True))
    coverage = {key: float(np.mean(degrees(source) > 0)) for key, source in observed.sources.items()}
    return Prior(blocks, averages.variances[-1], coverage, observed.activity, QUERY_WEIGHT)


def _embeddings(
    averages: Averages, observed: Observed, prior: Prior, other: Averages, other_prior: Prior
) -> Embeddings:
    """One side's nodes as they are for pairs that they have not rated, and after them an unknown node."""
    rated, sources, runs = observed.rated, observed.sources, averages.nodes.shape[1]
    in_training, in_query = observed.features(), prior.query_features(rated, sources)
    means = np.zeros((rated.shape[0] + 1, *averages.nodes.shape[1:]), np.float32)
    known = means[:-1]
    for key in PATTERN, ACTIVITY:  # Only these differ, and in their values alone.
        known += prior.term(key, with_data(in_query[key], in_query[key].data - in_training[key].data))
    known += averages.nodes
    del in_training, in_query
    # Row n of the other side's pattern weights is what node n adds to whoever has it in their pattern.
    weights = other_prior.blocks[PATTERN].weights
    implicit_terms = (weights[..., 0].sum(axis=1) + np.einsum("nrk,nrk->n", weights[..., 1:], known[..., 1:])) / runs
    noise, uncertainty = averages.noise.mean(axis=1), averages.uncertainty.mean(axis=1)

    no_ratings = sparse.csr_array((1, rated.shape[1]))
    no_sources = {key: sparse.csr_array((1, source.shape[1])) for key, source in sources.items()}
    means[-1] = prior.mean(prior.query_features(no_ratings, no_sources))[0]
    # An unknown node varies as its prior does, which a sample of the partners of rated pairs turns into a score's.
    partners = with_unit_bias(other.nodes[rated.indices[:: rated.nnz // 1000 + 1]])
    unknown_uncertainty = (partners**2 * prior.new_node_variances(no_sources, 1)).sum(axis=2).mean()

    return Embeddings(
        means=means,
        implicit_weight=prior.query_entry(np.append(degrees(rated), 0)).astype(np.float32),
        implicit_term=np.append(implicit_terms, np.float32(0)),
        noise=np.append(noise, np.float32(np.median(noise))),
        uncertainty=np.append(uncertainty, np.float32(unknown_uncertainty)),
    )


def _fitted_ratings(users: Averages, items: Averages, rated: sparse.csr_array, scale: Scale) -> np.ndarray:
    """A rated pair is in its nodes' patterns already, so the nodes count as they were sampled."""
    vectors, noises = [], []
    for side, averages in enumerate((users, items)):
        zeros = np.zeros(len(averages.nodes))
        vectors.append(Embeddings(averages.nodes, zeros, zeros, zeros, zeros).vectors(side))
        noises.append(averages.noise.mean(axis=1))
    rows, columns = entry_rows(rated), rated.indices
    scores = dot_pairs(vectors[USERS], vectors[ITEMS], rows, columns)
    return scale.expected(scores, np.sqrt(noises[USERS][rows] * noises[ITEMS][columns]))
