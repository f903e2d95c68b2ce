"""Finds the meta-paths of up to four hops that help on a fold, at a cost that does not grow with the schema.

Each held-out item is matched with controls: items that the paths so far make about as likely. Walks from the user and
from the item meet in the middle, which screens all sequences of edge types at once. The most promising are then
followed in full, on other held-out items, and kept one by one while they tell those from their controls.
"""

from collections.abc import Iterator
from itertools import islice
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from hetgraph.graph.schema import ITEM, USER
from hetgraph.models.path_blend.answering import Lists
from hetgraph.models.path_blend.examples import owned, unscored
from hetgraph.models.path_blend.folds import Fold
from hetgraph.models.path_blend.index import Index, lists_of
from hetgraph.models.path_blend.network import squashed
from hetgraph.models.path_blend.paths import meta_paths
from hetgraph.models.path_blend.plan import OWN, Leg
from hetgraph.models.path_blend.rows import rescaled, strongest
from hetgraph.models.path_blend.schema import Legs, plain_path
from hetgraph.models.path_blend.solved import Solved
from hetgraph.models.path_blend.tables import Tables
from hetgraph.numeric.matrices import degrees, entry_rows, spans, take_rows, with_data
from hetgraph.runtime.parallel import thread_map

HOPS = 4
QUERIES, CASES, CONTROLS = 2000, 4000, 5
"""At most this many queries give this many held-out items, each with its controls."""
SCREENING_CASES = 1000
FIRST_HOP, SECOND_HOP = 150, 1500
"""The edges that the screening follows from one end."""
TESTED, AT_ONCE = 36, 12
SIGNIFICANT = 3.5
"""In standard errors."""


class Cases(NamedTuple):
    """Held-out items."""

    rows: np.ndarray
    """The query of each, ascending."""
    items: np.ndarray
    """The item, and then its controls."""

    def take(self, chosen: np.ndarray) -> "Cases":
        return Cases(self.rows[chosen], self.items[chosen])


class Walks(NamedTuple):
    """The ends of walks from several cases."""

    cases: np.ndarray
    routes: np.ndarray
    """The legs taken, as digits from 1 up."""
    nodes: np.ndarray
    chances: np.ndarray


class Union(NamedTuple):
    """Edges of all legs among one numbering of nodes, by ascending source."""

    sources: np.ndarray
    targets: np.ndarray
    digits: np.ndarray
    chances: np.ndarray


def helpful_paths(
    index: Index, solved: Solved, fold: Fold, legs: list[Leg], most: int, random: np.random.Generator
) -> list[Legs]:
    """At most `most` paths along `legs` that add to those of the index, best first."""
    legs = [OWN, OWN.reversed(), *legs]
    taken = {path.legs for path in index.plan.paths} | {(OWN,)}
    if all(path in taken for path in _all_paths(legs)):
        return []
    cases = _matched(index, fold, random)
    screening = random.permutation(len(cases.rows)) < min(SCREENING_CASES, len(cases.rows) // 2)
    if screening.sum() < 20:
        return []
    users = fold.query.users[cases.rows[screening]]
    promising = _screened(index.tables, legs, users, cases.items[screening], random)
    tested = list(islice((path for path in promising if path not in taken), TESTED))
    # The screening is blunt, so any places that it leaves go to the plain paths of the largest edge types.
    plain = (plain_path(leg, legs) for leg in legs[2:])
    tested += islice((path for path in plain if path and path not in {*taken, *tested}), TESTED - len(tested))
    if not tested:
        return []

    cases, values = cases.take(~screening), []
    for start in range(0, len(tested), AT_ONCE):
        paths = [next(meta_paths(index.plan, "", path, 0)) for path in tested[start : start + AT_ONCE]]
        paths = [path.replace(inputs=1, mixture=()) for path in paths]
        plan = index.plan.replace(paths=paths, item_traits=(), user_traits=(), shortlist=0)
        values.append(_inputs(Index.of(index.tables, plan, solved), fold, cases))
    return [tested[at] for at in _forward_selection(_inputs(index, fold, cases), np.concatenate(values, axis=2), most)]


def _all_paths(legs: list[Leg], begun: Legs = ()) -> Iterator[Legs]:
    for leg in legs:
        if leg.start == (begun[-1].end if begun else USER):
            if leg.end == ITEM:
                yield (*begun, leg)
            if len(begun) + 1 < HOPS:
                yield from _all_paths(legs, (*begun, leg))


def _matched(index: Index, fold: Fold, random: np.random.Generator) -> Cases:
    """Controls stand near the item in the shortlist or, if it is not on it, in popularity."""
    known = np.flatnonzero(fold.query.users >= 0)[:QUERIES]
    answers = fold.answers[known].astype(np.float64)
    known = known[: np.searchsorted(np.cumsum(degrees(answers).clip(max=6)), CASES) + 1]
    count = index.tables.size(ITEM)
    by_popularity = np.lexsort((random.random(count), index.layout.popularity))
    standing = np.argsort(by_popularity)

    query = fold.query.take(known)
    batch, seen = index.batch(query), query.seen()
    answers = (fold.answers[known] > (seen + owned(index, batch))).astype(np.float64)
    chosen = strongest(with_data(answers, random.random(answers.nnz)), 6)
    found = index.answer(batch, unscored(index.plan), lists_of(sparse.csr_array(answers.shape)))
    barred, rows, items = (seen + answers).tocsr(), [], []
    for row in np.flatnonzero(degrees(chosen)):
        span = slice(found.indptr[row], found.indptr[row + 1])
        shortlist = found.items[span][np.argsort(-found.chances[span], kind="stable")].astype(np.int64)
        closed = set(barred.indices[barred.indptr[row] : barred.indptr[row + 1]].tolist())
        ranks = dict(zip(shortlist.tolist(), range(len(shortlist)), strict=True))
        for item in chosen.indices[chosen.indptr[row] : chosen.indptr[row + 1]].tolist():
            line, place = (shortlist, ranks[item]) if item in ranks else (by_popularity, standing[item])
            near = random.permutation(line[max(place - 10, 0) : place + 11]).tolist()
            controls = [other for other in near if other not in closed and (other in ranks) == (item in ranks)]
            if controls:
                rows.append(known[row])
                items.append([item, *(controls * CONTROLS)[:CONTROLS]])
    return Cases(np.array(rows, np.int64), np.array(items, np.int64).reshape(len(rows), CONTROLS + 1))


def _screened(
    tables: Tables, legs: list[Leg], users: np.ndarray, items: np.ndarray, random: np.random.Generator
) -> Iterator[Legs]:
    """The paths that join users to their items more than to the first controls, the most clearly so first."""
    labels = list(dict.fromkeys(label for leg in legs for label in (leg.start, leg.end)))
    first = dict(zip(labels, np.cumsum([0, *map(tables.size, labels)]), strict=False))
    count, base = sum(map(tables.size, labels)), len(legs) + 1

    def two_hops(legs: list[Leg], starts: np.ndarray) -> tuple[Union, Union]:
        near = _union(tables, legs, first, starts, random)
        return near, _union(tables, legs, first, near.targets, random)

    outward = two_hops(legs, users + first[USER])
    backward = two_hops([leg.reversed() for leg in legs], items[:, :2].ravel() + first[ITEM])

    def some(start: int) -> pd.DataFrame:
        span = slice(start, start + 50)
        size = len(users[span])
        ends = np.concatenate([items[span, 0], items[span, 1]]) + first[ITEM]
        there = [Walks(np.arange(size), np.zeros(size, np.int64), users[span] + first[USER], np.ones(size))]
        here = [Walks(np.arange(2 * size), np.zeros(2 * size, np.int64), ends, np.ones(2 * size))]
        for out, back, budget in zip(outward, backward, (FIRST_HOP, SECOND_HOP), strict=True):
            there.append(_extended(there[-1], out, base, budget))
            here.append(_extended(here[-1], back, base, budget))
        parts = [
            _meetings(there[ahead], here[behind], size, count) for ahead, behind in ((1, 0), (1, 1), (2, 1), (2, 2))
        ]
        return pd.concat(parts)

    sums = pd.concat(thread_map(some, range(0, len(users), 50))).groupby(["ahead", "behind"]).sum()
    scores = sums["excess"] / np.sqrt(sums["variance"] + 1e-30)
    for ahead, behind in scores[scores > 2].sort_values(ascending=False, kind="stable").index:
        digits = [*divmod(ahead, base), *divmod(behind, base)[::-1]]
        yield tuple(legs[digit - 1] for digit in digits if digit)


def _union(
    tables: Tables, legs: list[Leg], first: dict[str, int], nodes: np.ndarray, random: np.random.Generator
) -> Union:
    """Some edges of each leg that leave these nodes. A node's likelier edges tend to come first."""
    nodes, parts = np.unique(nodes), []
    for digit, leg in enumerate(legs, 1):
        low, high = np.searchsorted(nodes, [first[leg.start], first[leg.start] + tables.size(leg.start)])
        matrix = rescaled(take_rows(tables.edges(leg), nodes[low:high] - first[leg.start]), norm=1)
        matrix = strongest(matrix, 40, random.random(matrix.shape[1], np.float32))
        sources, targets = nodes[low:high][entry_rows(matrix)], matrix.indices + first[leg.end]
        parts.append((sources, targets, np.full(matrix.nnz, digit), matrix.data))
    sources, targets, digits, chances = map(np.concatenate, zip(*parts, strict=True))
    order = np.argsort(sources + 0.999 * (1 - random.random(len(chances)) * np.sqrt(chances)))
    return Union(sources[order], targets[order], digits[order], chances[order])


def _extended(walks: Walks, union: Union, base: int, budget: int) -> Walks:
    """One hop further, along at most `budget` edges for each case."""
    sources, targets, digits, chances = union
    starts, stops = np.searchsorted(sources, walks.nodes), np.searchsorted(sources, walks.nodes, "right")
    quota = budget // np.bincount(walks.cases)[walks.cases]
    counts = np.minimum(stops - starts, quota)
    edges, source = spans(starts, counts)[1], np.repeat(np.arange(len(counts)), counts)
    routes = walks.routes[source] * base + digits[edges]
    return Walks(walks.cases[source], routes, targets[edges], walks.chances[source] * chances[edges])


def _meetings(there: Walks, here: Walks, size: int, count: int) -> pd.DataFrame:
    """For each route from the users and each from the items, how much more it meets the answers than the controls."""
    keys, places = pd.factorize(there.cases * count + there.nodes)
    meeting = pd.Index(places).get_indexer(here.cases % size * count + here.nodes)
    met = meeting >= 0
    (rows, ahead), (columns, behind) = pd.factorize(there.routes), pd.factorize(here.routes[met])
    signs = np.where(here.cases[met] < size, 1, -1)
    left = sparse.csr_array((there.chances**0.25, (rows, keys)), (len(ahead), len(places)))
    right = sparse.csr_array((signs * here.chances[met] ** 0.25, (meeting[met], columns)), (len(places), len(behind)))
    variance = (left.power(2) @ right.power(2)).tocoo()
    excess = (left @ right)[variance.row, variance.col] if variance.nnz else variance.data
    return pd.DataFrame(
        {"ahead": ahead[variance.row], "behind": behind[variance.col], "excess": excess, "variance": variance.data}
    )


def _inputs(index: Index, fold: Fold, cases: Cases) -> np.ndarray:
    """Cases by items by inputs."""

    def some(rows: np.ndarray) -> np.ndarray:
        part = cases.take(np.isin(cases.rows, rows))
        indptr = np.append(np.searchsorted(part.rows, rows), len(part.rows)) * (CONTROLS + 1)
        asked = Lists(indptr, part.items.ravel().astype(np.uint32))
        found = index.answer(index.batch(fold.query.take(rows)), unscored(index.plan), asked, keep_inputs=True)
        return found.inputs[found.places]

    rows = np.unique(cases.rows)
    inputs = np.concatenate(list(thread_map(some, np.array_split(rows, len(rows) // 128 + 1)))).astype(np.float64)
    typical = abs(inputs).sum(axis=0) / np.count_nonzero(inputs, axis=0).clip(1)
    return squashed(squashed(inputs / (typical + 1e-30))).reshape(*cases.items.shape, -1)


def _forward_selection(present: np.ndarray, tested: np.ndarray, most: int) -> list[int]:
    """Score tests, as in a conditional logit: is what a path adds to the others larger at answers than at controls?"""

    def within_cases(values: np.ndarray) -> np.ndarray:
        return (values - values.mean(axis=1, keepdims=True)).reshape(-1, values.shape[2])

    basis, rest = within_cases(present), within_cases(tested)
    chosen: list[int] = []
    sizes = np.square(rest).sum(axis=0)
    rest = rest - basis @ np.linalg.lstsq(basis.T @ basis, basis.T @ rest, rcond=1e-8)[0]
    while len(chosen) < most:
        squares = np.square(rest).sum(axis=0)
        scores = (
            rest[:: CONTROLS + 1].sum(axis=0) / np.sqrt(squares / (CONTROLS + 1) + 1e-30) * (squares > 0.02 * sizes)
        )
        if scores.max() < SIGNIFICANT:
            break
        chosen.append(best := int(scores.argmax()))
        rest = rest - np.outer(rest[:, best], rest[:, best] @ rest / squares[best])
    return chosen
