"""How much of each end of a rating's distribution a 90% interval drops, learnt from held-out ratings.

The model's variances are only nearly right, and how nearly depends on what is known of the user. So each case has a
`tail` of its own: see `Scale.interval`.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hetgraph.models.graph_pmf.ordinal import Scale
from hetgraph.models.graph_pmf.posterior import Embeddings, Factors, dot_pairs, pair_deviations
from hetgraph.models.graph_pmf.sources import ITEMS, USERS
from hetgraph.numeric.matrices import degrees, entry_rows, kept, take_rows, with_data

COVERAGE = 0.9
NEWCOMER_COUNTS = (0, 3, 20)
"""Known users stand in for new ones with so many ratings."""
STAND_INS = 300


@dataclass(frozen=True, eq=False)
class Tails:
    """Each is the most chance that may be dropped from one end."""

    usual: float
    distant: float
    """For a time that is far from all of the user's ratings."""
    newcomer_counts: tuple[int, ...]
    newcomers: tuple[float, ...]
    """For a new user with each of `newcomer_counts` ratings."""

    @classmethod
    def alike(cls, tail: float = (1 - COVERAGE) / 2) -> "Tails":
        """One for all cases."""
        return cls(tail, tail, (0,), (tail,))

    def of_pairs(self, is_distant: np.ndarray, is_new: np.ndarray, counts: np.ndarray) -> np.ndarray:
        """The tail of each pair. `counts` are their users' numbers of ratings."""
        of_new = np.interp(np.log1p(counts), np.log1p(self.newcomer_counts), self.newcomers)
        return np.where(is_new, of_new, np.where(is_distant, self.distant, self.usual))


def covering_tail(scale: Scale, ratings: np.ndarray, scores: np.ndarray, deviations: np.ndarray) -> float:
    """The largest tail whose intervals hold 90% of these ratings."""
    tails = scale.tails(scale.levels(ratings), scores, deviations)
    return float(np.quantile(tails, 1 - COVERAGE).clip(1e-6, 0.49))


def newcomer_tails(
    factors: Factors,
    shown: sparse.csr_array,
    times: np.ndarray,
    held: sparse.csr_array,
    gained: Callable[[np.ndarray, Embeddings, np.ndarray, np.ndarray], np.ndarray],
) -> tuple[float, ...]:
    """For each of `NEWCOMER_COUNTS`, fold in users from so many `shown` ratings, and cover their `held` ones.

    They give their earliest ratings, as a real newcomer does. `times` are those of `shown`.
    ``gained(scores, users, rows, items)`` corrects the scores of pairs.
    """
    random, prior = np.random.default_rng(0), factors.priors[USERS]
    candidates = np.flatnonzero(degrees(held))
    tails = []
    for count in NEWCOMER_COUNTS:
        # Those who have enough ratings, or else the most active.
        enough = degrees(shown)[candidates] >= min(count, np.quantile(degrees(shown)[candidates], 0.9))
        users = np.sort(random.permutation(candidates[enough])[: STAND_INS if count else None])
        rated, hidden = take_rows(shown, users), take_rows(held, users)
        rows, items = entry_rows(hidden), hidden.indices
        if count:
            owners = entry_rows(rated)
            dates = take_rows(with_data(shown, times), users).data
            order = np.lexsort((random.random(rated.nnz), dates, owners))
            rated = kept(rated, np.argsort(order) - rated.indptr[owners] < count)
            sources = {key: sparse.csr_array((len(users), len(prior.blocks[key].weights))) for key in prior.coverage}
            placed = factors.fold_in(USERS, rated, sources)
        else:
            placed, rows = factors.embeddings[USERS].take(np.array([-1])), np.zeros_like(rows)
        scores = gained(dot_pairs(placed.vectors(USERS), factors.vectors[ITEMS], rows, items), placed, rows, items)
        deviations = pair_deviations(placed, factors.embeddings[ITEMS], rows, items)
        tails.append(covering_tail(factors.scale, hidden.data, scores, deviations))
    return tuple(tails)
