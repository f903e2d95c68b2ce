"""Turns the queries of a fold into examples for the network, and weighs the paths that propose candidates."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from hetgraph.graph.edges import found_at, pair_keys
from hetgraph.graph.schema import ITEM
from hetgraph.models.path_blend.answering import Candidates
from hetgraph.models.path_blend.folds import Fold
from hetgraph.models.path_blend.index import Index, lists_of
from hetgraph.models.path_blend.kernels import Batch
from hetgraph.models.path_blend.network_kernels import PADDING, Examples, Layers
from hetgraph.models.path_blend.plan import OWN, Plan
from hetgraph.numeric.matrices import degrees, entry_rows
from hetgraph.runtime.parallel import thread_map

QUERIES_AT_ONCE = 128
CERTAIN = 12
"""The first places of a shortlist are always in its sample. Place r after them is with the chance CERTAIN / r."""
OWNED = 48
"""About this many of a user's own items are in the sample, where items are chosen again."""
ANSWERS = 24
CATALOGUE = 48
"""The items from anywhere among which some queries' answers must be found, so that all items get fair scores."""
CATALOGUE_SHARE = 0.1


class Sample(NamedTuple):
    """Examples in the making."""

    sizes: np.ndarray
    inputs: np.ndarray
    best: np.ndarray
    offsets: np.ndarray
    targets: np.ndarray


def unscored(plan: Plan) -> Layers:
    """A network without units, for when only the inputs are wanted."""
    nothing = np.empty(0, np.float32)
    return Layers(
        np.ones(plan.path_inputs, np.float32), nothing, nothing, nothing, nothing, plan.path_inputs, plan.width, 1
    )


def owned(index: Index, batch: Batch) -> sparse.csr_array:
    """The items in each query's history."""
    count = len(batch.users)
    indptr = batch.indptr[: count + 1]
    own = sparse.csr_array(
        (np.ones(indptr[-1], bool), batch.nodes[: indptr[-1]].astype("i4"), indptr.copy()),
        (count, index.tables.size(ITEM)),
    )
    own.sum_duplicates()
    return own


def sampled(index: Index, fold: Fold, seed: list[int]) -> list[Sample]:
    """Each query's answers that are on its shortlist, or that are repeats, among a sample of the other such items."""
    order = index.alike_in_turn(fold.query.users)
    starts = range(0, len(order), QUERIES_AT_ONCE)

    def some(start: int) -> list[Sample]:
        return _samples(index, fold, order[start : start + QUERIES_AT_ONCE], np.random.default_rng([*seed, start]))

    return [sample for samples in thread_map(some, starts) for sample in samples]


def joined(samples: list[Sample]) -> Examples:
    """The samples as one. Their inputs are freed on the way."""
    sizes, best, offsets, targets = (np.concatenate([sample[at] for sample in samples]) for at in (0, 2, 3, 4))
    inputs, filled = np.zeros(sum(sample.inputs.size for sample in samples) + PADDING, np.float32), 0
    samples.reverse()
    while samples:
        part = samples.pop().inputs.ravel()
        inputs[filled : filled + len(part)] = part
        filled += len(part)
    return Examples(
        np.append(0, np.cumsum(sizes)), inputs, best, offsets.astype(np.float32), targets.astype(np.float32)
    )


def _samples(index: Index, fold: Fold, queries: np.ndarray, random: np.random.Generator) -> list[Sample]:
    plan, query, answers = index.plan, fold.query.take(queries), fold.answers[queries]
    batch = index.batch(query)
    count, items = answers.shape
    own = owned(index, batch)
    repeats = fold.in_time and plan.repeats

    anywhere = np.flatnonzero(random.random(count) < CATALOGUE_SHARE * (1 + plan.has_content))
    draws = np.repeat(anywhere, CATALOGUE), random.integers(items, size=CATALOGUE * len(anywhere))
    drawn = sparse.csr_array((np.ones(len(draws[0]), bool), draws), answers.shape)
    asked = answers + drawn + own if repeats else answers + drawn
    found = index.answer(batch, unscored(plan), lists_of(asked), keep_inputs=True)

    rows = np.repeat(np.arange(count), np.diff(found.indptr))
    place = np.arange(len(rows)) - found.indptr[rows]
    pairs = pair_keys(rows, found.items[: len(rows)].astype(np.int64))
    by_pair = np.argsort(pairs)
    pairs = pairs[by_pair]

    def among(matrix: sparse.csr_array) -> np.ndarray:
        marks, hits = np.zeros(len(rows), bool), found_at(pair_keys(entry_rows(matrix), matrix.indices), pairs)
        marks[by_pair[hits[hits >= 0]]] = True
        return marks

    is_answer, is_own, listed = among(answers), among(own), place < found.shortlisted[rows]
    # An item that the user has only tagged is never listed for them.
    eligible = ~found.pathless[: len(rows)] & (is_own | ~among(query.seen()))

    # Each candidate's place in its query by the mixture. No log of a chance is as large as 1000.
    order = np.argsort(rows * 1e3 - np.log(found.chances[: len(rows)] + 1e-38, dtype=np.float64))
    rank = np.empty(len(rows))
    rank[order] = place + 1

    # The chance of each candidate to be in the sample.
    of_own = is_own * repeats * OWNED / degrees(own).clip(1)[rows]
    chance = np.where(listed, CERTAIN / rank, of_own) * eligible
    chance = np.where(is_answer & (chance > 0), ANSWERS / degrees(answers).clip(1)[rows], chance).clip(max=1)
    chosen = random.random(len(rows)) < chance
    samples = [_sample(found, rows, chosen, is_answer, np.where(is_answer, 1, chance), degrees(answers))]

    chosen = np.isin(rows, anywhere) & eligible & ~is_own & (among(drawn) | is_answer)
    spread = _sample(found, rows, chosen, is_answer, np.full(len(rows), 0.2), degrees(answers))
    if plan.has_links:
        # The same again as if the user had chosen nothing yet, so that friends or tags alone give a good list.
        lacking = np.array(plan.needs_history())
        best = spread.best.copy()
        best[:, : plan.path_inputs] *= ~lacking[: plan.path_inputs]
        samples.append(spread._replace(inputs=spread.inputs * ~lacking, best=best))
    if plan.has_content:
        # Most of these items are shown as if nobody had chosen them yet, so that new ones can be told apart.
        new = np.repeat(random.random(len(spread.sizes)) < 0.75, spread.sizes)
        spread.inputs[np.ix_(new, np.array(plan.needs_events()))] = 0
    return [*samples, spread]


def _sample(
    found: Candidates,
    rows: np.ndarray,
    chosen: np.ndarray,
    is_answer: np.ndarray,
    chance: np.ndarray,
    answers: np.ndarray,
) -> Sample:
    """The chosen candidates of those queries that have both an answer and another item among them."""
    count = len(answers)
    hits, sizes = np.bincount(rows[chosen & is_answer], minlength=count), np.bincount(rows[chosen], minlength=count)
    useful = (hits > 0) & (sizes > hits)
    at = np.flatnonzero(chosen & useful[rows])
    # A user with many answers counts for more than a user with one, but not in proportion.
    weights = answers.clip(1, ANSWERS) ** -0.5
    return Sample(
        sizes[useful], found.inputs[at], found.best[useful], -np.log(chance[at]), is_answer[at] * weights[rows[at]]
    )


def mixture_weights(chances: np.ndarray, weights: np.ndarray, rounds: int = 40) -> np.ndarray:
    """The shares of a mixture's parts, by EM. `chances` is answers by parts, and each answer counts its weight."""
    shares = np.full(chances.shape[1], 1 / chances.shape[1])
    for _ in range(rounds):
        shares = shares * ((weights / (chances @ shares + 1e-30)) @ chances) + 1 / len(shares)
        shares /= shares.sum()
    return shares


def with_mixture(index: Index, fold: Fold, most: int) -> Index:
    """The index with the weights under which the paths that propose, and popularity, make the answers likeliest."""
    plan, fold = index.plan, fold.first(most)

    def weights_of(answers: sparse.csr_array) -> np.ndarray:
        return degrees(answers)[entry_rows(answers)] ** -0.7

    # What is popular now is a mixture of its own, which serves strangers too.
    counts = np.column_stack([index.tables.faded_counts(OWN, days) for days in plan.popular_days])
    chances = counts[fold.answers.indices] / np.where(counts.any(axis=0), counts.sum(axis=0), 1)
    shares = mixture_weights(chances + 0.05 / len(counts), weights_of(fold.answers))

    popularity = (index.layout.popularity + 0.5) / (index.layout.popularity + 0.5).sum()

    def new_answers(start: int) -> tuple[np.ndarray, np.ndarray]:
        """For some queries' new answers, their chances under each part of the mixture, and their weights."""
        span = slice(start, start + QUERIES_AT_ONCE)
        batch = index.batch(fold.query.take(span))
        new = fold.answers[span] > owned(index, batch)
        found = index.answer(batch, unscored(plan), lists_of(new), keep_inputs=True)
        sums, masses = found.inputs[found.places], found.masses[entry_rows(new)]
        parts = [popularity[new.indices, None]]
        for number, path, columns in zip(index.ends, plan.paths, plan.columns(), strict=True):
            used = len(path.mixture)
            parts.append(sums[:, columns][:, :used] / masses[:, number, :used])
        return np.hstack(parts), weights_of(new)

    of_parts, of_answers = zip(*thread_map(new_answers, range(0, len(fold.query), QUERIES_AT_ONCE)), strict=True)
    likeliest = mixture_weights(np.concatenate(of_parts), np.concatenate(of_answers))
    if plan.dated and not fold.in_time:
        # Hidden items say nothing for what is recent, which must still be proposed.
        likeliest, shares = 0.7 * likeliest + 0.3 / len(likeliest), np.array(plan.popular_shares)
    weights = iter(likeliest.tolist())
    popular = next(weights)
    paths = [path.replace(mixture=[next(weights) for _ in path.mixture]) for path in plan.paths]
    return index.reweighed(plan.replace(paths=paths, popular_weight=popular, popular_shares=shares.tolist()))
