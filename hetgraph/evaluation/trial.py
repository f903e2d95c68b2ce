"""One model on one split: fitted on the training part, and measured on the rest."""

import time
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from hetgraph.base.errors import HetgraphError
from hetgraph.evaluation.protocol import Protocol
from hetgraph.graph import Edges
from hetgraph.graph.schema import ITEM, RATED, USER
from hetgraph.graph.splits import Split
from hetgraph.models.base import Model
from hetgraph.models.recommending import ranked
from hetgraph.numeric.matrices import degrees
from hetgraph.numeric.metrics import ranking_metrics, rmse
from hetgraph.relations.catalog import Relations
from hetgraph.relations.ratings import as_ratings

COLD = 5
"""A cold user has fewer training ratings than this."""

RANKING_METRICS = ("precision", "recall", "ndcg")


@dataclass
class Trial:
    """What was measured. Users and items are rows of the split's graph."""

    settings: dict[str, Any]
    fit_seconds: float
    metrics: dict[str, float] = field(default_factory=dict)
    predictions: pd.DataFrame | None = None
    """``user``, ``item``, ``rating``, ``prediction``, and ``low`` and ``high`` if the model has them."""
    rankings: pd.DataFrame | None = None
    """``user``, ``precision``, ``recall`` and ``ndcg``."""
    lists: np.ndarray | None = None
    """The ranked items of each user in `rankings`, padded with -1."""


def run_trial(model: Model, split: Split, relations: Relations, protocol: Protocol) -> Trial:
    """Fit a copy of the model. `relations` are those of ``split.train``."""
    start = time.perf_counter()
    model = model.with_settings().fit(split.train, relations)
    trial = Trial(model.settings.model_dump(mode="json"), time.perf_counter() - start)
    cold = degrees(split.train.matrix(RATED)) < COLD
    if model.task == "rating":
        _measure_ratings(trial, model, split.test.take(~np.isnan(split.test.weight)), cold)
    if model.task == "ranking" or protocol.ranking:
        _measure_rankings(trial, model, split, cold, protocol)
    return trial


def _measure_ratings(trial: Trial, model: Model, test: Edges, cold: np.ndarray) -> None:
    if not len(test):
        return
    pairs = test.rows, test.columns
    truth, predictions = as_ratings(model.graph, test.rows, test.weight), model.clipped(model.score_pairs(*pairs))
    if np.isnan(predictions).any():
        raise HetgraphError(f"{model.name} gave no prediction (NaN) for {np.isnan(predictions).sum():,} test rows.")
    trial.predictions = pd.DataFrame(
        {"user": test.rows, "item": test.columns, "rating": truth, "prediction": predictions}
    )
    for prefix, rows in ("", np.ones(len(test), bool)), ("cold_", cold[test.rows]):
        if rows.any():
            trial.metrics[f"{prefix}rmse"] = rmse(truth[rows], predictions[rows])
            trial.metrics[f"{prefix}mae"] = np.abs(truth - predictions)[rows].mean()
    if (bounds := model.bound_pairs(*pairs)) is not None:
        trial.predictions["low"], trial.predictions["high"] = bounds
        trial.metrics["interval_coverage"] = float(np.mean((bounds[0] <= truth) & (truth <= bounds[1])))
    if (informed := model.informed_pairs(*pairs)) is not None:
        trial.metrics["prediction_coverage"] = informed.mean()


def _measure_rankings(trial: Trial, model: Model, split: Split, cold: np.ndarray, protocol: Protocol) -> None:
    def pattern(edges: Edges) -> sparse.csr_array:
        shape = len(split.graph.nodes[USER]), len(split.graph.nodes[ITEM])
        return sparse.csr_array((np.ones(len(edges), bool), (edges.rows, edges.columns)), shape)

    users = np.unique(split.test.rows)
    if protocol.ranked_users:
        users = np.sort(np.random.default_rng(protocol.seed).permutation(users)[: protocol.ranked_users])
    seen = split.train.seen() + pattern(split.unused) if split.unused else split.train.seen()
    trial.lists, _ = ranked(model, users, protocol.k, seen[users], np.ones(seen.shape[1], bool))
    trial.rankings = pd.DataFrame(
        {"user": users, **ranking_metrics(trial.lists, pattern(split.test)[users], protocol.k)}
    )
    for prefix, rankings in ("", trial.rankings), ("cold_", trial.rankings[cold[users]]):
        if len(rankings):
            trial.metrics |= {prefix + name: rankings[name].mean() for name in RANKING_METRICS}
    trial.metrics["coverage"] = len(np.unique(trial.lists[trial.lists >= 0])) / seen.shape[1]
