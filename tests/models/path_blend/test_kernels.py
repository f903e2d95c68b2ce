"""The kernels of path-blend, each against a plain version."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

import hetgraph as hg
from hetgraph.models.path_blend import cooccurrence
from hetgraph.models.path_blend.examples import mixture_weights
from hetgraph.models.path_blend.index import same_lists
from hetgraph.models.path_blend.network import Network, linear, trained
from hetgraph.models.path_blend.network_kernels import PADDING, TILE, Adam, Examples, descend, gradients
from hetgraph.models.path_blend.plan import OWN, Plan, Table
from hetgraph.models.path_blend.rows import rescaled, strongest
from hetgraph.models.path_blend.tables import Tables
from hetgraph.models.query import Query
from tests.graphs import random_graph

seeds = st.integers(0, 10_000)


@given(seeds, st.integers(1, 9))
def test_strongest_keeps_the_largest_and_of_ties_the_first(seed, keep):
    dense = np.random.default_rng(seed).integers(0, 4, (5, 12))
    expected = dense * (np.argsort(np.argsort(-dense, kind="stable")) < keep)
    np.testing.assert_array_equal(strongest(sparse.csr_array(dense), keep).toarray(), expected)


@given(seeds, st.integers(0, 2))
def test_rescaled_multiplies_rows_and_columns_and_then_normalises(seed, norm):
    random = np.random.default_rng(seed)
    dense, rows, columns = random.integers(-1, 3, (5, 4)), random.random(5) + 1, random.random(4) + 1
    expected = dense * np.outer(rows, columns)
    if norm:
        expected /= np.linalg.norm(expected, norm, axis=1, keepdims=True).clip(1e-9)
    np.testing.assert_allclose(rescaled(sparse.csr_array(dense), rows, columns, norm).toarray(), expected, rtol=1e-5)


@given(seeds, st.integers(1, 9))
def test_nearest_is_the_top_of_the_shrunk_cosines(seed, keep):
    random = np.random.default_rng(seed)
    chosen = random.integers(1, 3, (8, 7)) * (random.random((8, 7)) < 0.5)
    sizes = random.integers(1, 4, 7)
    cosines = chosen.T @ chosen / (np.outer(sizes, sizes) + 2) * (1 - np.eye(7))
    found = cooccurrence.nearest(cooccurrence.row_windows(sparse.csr_array(chosen)), sizes, sizes, 2, keep)
    np.testing.assert_allclose(found.toarray(), strongest(sparse.csr_array(cosines), keep).toarray(), rtol=1e-6)


def test_in_a_large_catalogue_rare_items_keep_fewer_neighbours_and_those_are_their_best(monkeypatch):
    monkeypatch.setattr(cooccurrence, "MOST_ENTRIES", 850)
    chosen = (np.random.default_rng(0).random((30, 50)) < np.linspace(0.9, 0.05, 50)).astype(int)
    together, ones = chosen.T @ chosen * (1 - np.eye(50)), np.ones(50)
    found = cooccurrence.nearest(cooccurrence.row_windows(sparse.csr_array(chosen)), ones, ones, 0, 20).toarray()
    lengths = np.count_nonzero(found, axis=1)
    assert lengths.sum() <= 850
    assert (np.diff(lengths[np.argsort(chosen.sum(axis=0))]) >= 0).all()
    for row, plain, length in zip(found, together, lengths, strict=True):
        assert np.sort(row[row > 0]).tolist() == np.sort(plain)[50 - length :].tolist()


def test_what_follows_fades_with_distance_and_is_never_within_one_moment():
    builder = hg.GraphBuilder(implicit=True)
    builder.add_edges("RATED", "User", "Item", list("uuuuvv"), list("abcdda"), time=[1, 2, 2, 3, 1, 2])
    tables = Tables(builder.build(), Plan(paths=(), item_traits=(), user_traits=(), dated=True), {})
    half = 0.5**0.5  # b and c share a moment.
    expected = np.array([[0, half, half, 0.4], [0, 0, 0, half], [0, 0, 0, half], [1, 0, 0, 0]])
    np.testing.assert_allclose(cooccurrence.counts(tables.follows(0.4, 5)), expected, rtol=1e-6)
    np.testing.assert_allclose(cooccurrence.counts(tables.follows(0.4, -5)), expected.T, rtol=1e-6)
    assert tables[Table(kind="baskets", nearest=3)].nonzero()[0].tolist() == [1, 2]


@cache
def scorer(implicit):
    graph = random_graph(3, users=50, items=70, tags=6, density=0.15, implicit=implicit)
    return hg.PathBlend(core=30, neighbours=7, rank=64, shortlist=12, steps=20).fit(graph).prepare()


def plain_start(index, query, step):
    channels = np.zeros((index.tables.size(step.leg.end), 8))
    if step.leg != OWN:
        channels[:, : len(step.weightings)] = index.tables.edges(step.leg)[query.users].toarray().T
        return channels
    events, strengths = query.history(), index.tables.interactions[query.users].toarray()[0]
    liked = index.tables.edges(OWN)[query.users].toarray()[0]
    bases = {"liked": liked, "chosen": liked > 0, "disliked": (strengths > 0) & (liked == 0), "one": strengths > 0}
    for channel, weighting in enumerate(step.weightings):
        for item, time in zip(events.nodes, events.times, strict=True):
            weight = weighting.decay ** len(set(events.times[events.times > time])) * bases[weighting.base][item]
            weight *= (1 + index.tables.popularity[item]) ** weighting.popular
            if weighting.days:
                weight /= (1 + (2**0.5 - 1) * (index.tables.now - time) / 86_400 / weighting.days) ** 2
            channels[item, channel] = weight + channels[item, channel] * weighting.repeats
    return channels


def plain_channels(index, query, steps):
    """Nodes by channels after some steps, from dense matrices."""
    step, program = steps[-1], index.program
    channels = plain_start(index, query, step) if step.kind == "start" else plain_channels(index, query, steps[:-1])
    if step.table:
        table = index.tables[step.table].toarray()
        table = table if step.kind == "pull" else table.T
        channels = np.column_stack(
            [table ** (1 + (channel in step.squared)) @ channels[:, channel] for channel in range(8)]
        )
    if step.kind == "gate":
        channels = channels * plain_channels(index, query, step.gate)[:, :1]
    if step.kind == "core":
        number, inside = ["EASE", "next item"].index(step.array), program.core >= 0
        table = (program.dense[number] * program.dense_steps[number, :, None])[np.ix_(program.core, program.core)]
        return (table * np.outer(inside, inside)).T @ channels
    if step.kind == "factors":
        codes = program.vectors.reshape(len(channels), -1)
        into, out = (codes * program.vector_steps[:, [side]] for side in (0, 1))
        return np.column_stack([out[:, :rank] @ (channels[:, 0] @ into[:, :rank]) for rank in step.ranks])
    if step.others:
        channels[query.users] = 0
    if step.keep and step.keep < np.count_nonzero(channels.any(axis=1)):
        # Rounding decides among ties, so only the weakest node that stayed is compared with the strongest that went.
        shares, stayed = (channels / (channels.sum(axis=0) + 1e-30)).sum(axis=1), index.reached(steps)[0]
        assert len(stayed) == step.keep
        assert shares[stayed].min() >= np.delete(shares, stayed).max() - 1e-5
        channels = channels * np.isin(np.arange(len(channels)), stayed)[:, None]
    if step.norm:
        channels = channels / (np.linalg.norm(channels, step.norm, axis=0) + 1e-30)
    return channels ** np.array(step.powers + (1,) * (8 - len(step.powers)))


@pytest.mark.parametrize("implicit", [False, True])
@pytest.mark.parametrize("user", [0, 7, 23])
def test_paths_shortlist_and_scores_equal_those_of_dense_matrices(implicit, user):
    index, network = scorer(implicit).index, scorer(implicit).network
    query, plan = Query(scorer(implicit).graph, np.array([user])), index.plan
    found = index.answer(index.batch(query), network.layers, same_lists(1, np.arange(71)), keep_inputs=True)
    inputs, mixture = found.inputs[found.places], index.program.prior.astype(float)
    for path, columns in zip(plan.paths, plan.columns(), strict=True):
        sums = plain_channels(index, query, path.steps)[:, : path.inputs]
        np.testing.assert_allclose(inputs[:, columns], sums, rtol=2e-3, atol=1e-5, err_msg=path.name)
        mixture += (sums / (sums.sum(axis=0) + 1e-20))[:, : len(path.mixture)] @ path.mixture

    own, shortlist = query.history().nodes, found.items[:12]
    mixture[own] = 0
    assert mixture[shortlist].min() >= np.delete(mixture, shortlist).max() * 0.999
    best = abs(inputs[shortlist]).max(axis=0)
    scores, exact = network.scores(network.features(inputs, best)), np.union1d(shortlist, own)
    held = -np.logaddexp(-scores, -found.ceilings[0])
    np.testing.assert_allclose(found.scores[found.places], np.where(np.isin(range(71), exact), scores, held), atol=1e-3)


def random_network(random, units):
    shapes = (8, units), units, units
    return Network(np.ones(3), 2, *(random.normal(size=shape) / 3 for shape in shapes), np.arange(units) > 0)


def test_gradients_match_finite_differences():
    random = np.random.default_rng(0)
    network, inputs = random_network(random, TILE), random.random((9, 5), np.float32)
    offsets, targets = random.random(9, np.float32), np.array([0, 0.5, 0, 0, 2, 0, 0, 0, 0], np.float32)
    best = np.pad(inputs.max(axis=0)[:3], (0, PADDING))[None]

    def loss():
        weights = np.exp(network.scores(network.features(inputs, best)) + offsets)
        return targets @ (1 - (weights / (weights + weights[targets == 0].sum())) ** 0.3) / 0.3

    examples = Examples(np.array([0, 9]), np.pad(inputs.ravel(), (0, PADDING)), best, offsets, targets)
    work = np.zeros(13 * 9 + PADDING, np.float32), np.zeros(13 * TILE, np.float32), np.zeros(13, np.float32)
    slopes = np.zeros((13, TILE), np.float32)
    found = gradients(network.layers, examples, np.array([0]), 0.3, *work, slopes.ravel(), slopes[-1])
    assert found == pytest.approx(loss(), rel=1e-4)
    for part, expected in (network.weights, slopes[:8]), (network.biases, slopes[8]), (network.outputs, slopes[-1]):
        for at in np.ndindex(part.shape):
            before = loss()
            part[at] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(expected[at], abs=1e-4)


def test_a_step_is_that_of_adam_with_decoupled_decay():
    random = np.random.default_rng(0)
    start, slope, mean, anchor, ceilings = random.normal(size=(5, 2 * PADDING))
    square, free = random.random(2 * PADDING), random.integers(2, size=2 * PADDING)
    adam = Adam(*np.array([start, slope, mean, square, anchor, free, ceilings], np.float32), 0.3)
    descend(adam, 4, 0.1)
    mean, square = (0.9 * mean + 0.1 * slope) / (1 - 0.9**4), (0.99 * square + 0.01 * slope**2) / (1 - 0.99**4)
    expected = start - 0.1 * free * (mean / np.sqrt(square) + 0.3 * (start - anchor))
    np.testing.assert_allclose(adam.parameters, np.minimum(expected, ceilings), atol=1e-5)
    assert not adam.slope.any()


def test_shares_are_integrated_gradients():
    random = np.random.default_rng(0)
    network, (features, baseline) = random_network(random, 5), random.normal(size=(2, 8)) * 3
    line = np.linspace(baseline, features, 20_001)
    slopes = [np.mean(network.scores(line + 1e-6 * step) - network.scores(line)) / 1e-6 for step in np.eye(8)]
    np.testing.assert_allclose(network.shares(features, baseline), (features - baseline) * slopes, atol=1e-3)


def test_training_finds_the_one_input_that_tells():
    random = np.random.default_rng(0)
    inputs = random.random((6000, 10, 3), np.float32)
    targets = np.eye(10, dtype=np.float32)[(3 * inputs[..., 1] + random.gumbel(size=(6000, 10))).argmax(axis=1)].ravel()
    flat, best = np.pad(inputs.ravel(), (0, PADDING)), np.zeros((6000, PADDING), np.float32)
    examples = Examples(np.arange(6001) * 10, flat, best, 0 * targets, targets)
    weights = trained(
        linear(np.empty(0), np.zeros(3)), examples, np.zeros(3, bool), 0, 3000, len(examples.indptr), 0
    ).weights[:, 0]
    assert weights[1] > 2 > 0.3 > abs(weights[[0, 2]]).max()


def test_the_mixture_is_the_likeliest():
    parts = np.array([[0.7, 0.2, 0.1], [0.1, 0.1, 0.8]])
    np.testing.assert_allclose(mixture_weights(parts.T, 1e5 * ([0.25, 0.75] @ parts)), [0.25, 0.75], atol=1e-3)
