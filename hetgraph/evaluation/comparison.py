"""Paired confidence intervals for the difference between two models, by resampling users."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from hetgraph.evaluation.trial import RANKING_METRICS, Trial

RESAMPLES = 1000


def paired_intervals(trials: Mapping[str, Sequence[Trial]], seed: int = 0) -> pd.DataFrame:
    """``model`` minus ``against`` in each metric that both have, pooled over folds, with a 95% interval."""
    sums = {label: _user_sums(folds) for label, folds in trials.items()}
    rows = []
    for against, model in combinations(sums, 2):
        for metric in (name for name in sums[model] if name in sums[against]):
            both = np.column_stack([sums[model][metric], sums[against][metric]])
            random = np.random.default_rng(seed)
            draws = (
                np.bincount(random.integers(len(both), size=len(both)), minlength=len(both)) for _ in range(RESAMPLES)
            )
            totals = np.array([both.sum(axis=0), *(times @ both for times in draws)])
            means = (totals[:, ::2] / totals[:, 1::2]) ** (0.5 if metric == "rmse" else 1)
            differences = means[:, 0] - means[:, 1]
            rows.append((model, against, metric, differences[0], *np.quantile(differences[1:], [0.025, 0.975])))
    return pd.DataFrame(rows, columns=["model", "against", "metric", "difference", "low", "high"])


def _user_sums(folds: Sequence[Trial]) -> dict[str, np.ndarray]:
    """For each metric, a row per user: the sum of its terms, and their number."""
    terms: dict[str, Any] = {}
    if predictions := [trial.predictions for trial in folds if trial.predictions is not None]:
        rows = pd.concat(predictions, ignore_index=True)
        errors = rows["prediction"] - rows["rating"]
        terms |= {"rmse": (errors**2).groupby(rows["user"]), "mae": errors.abs().groupby(rows["user"])}
    if rankings := [trial.rankings for trial in folds if trial.rankings is not None]:
        terms |= {name: pd.concat(rankings).groupby("user")[name] for name in RANKING_METRICS}
    return {name: groups.agg(["sum", "count"]).to_numpy(float) for name, groups in terms.items()}
