"""One model on one split: fitted on what was known, and measured on the rest."""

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
from hetgraph.models.query import Query
from hetgraph.models.recommending import ranked
from hetgraph.numeric.matrices import degrees
from hetgraph.numeric.metrics import ranking_metrics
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
    terms: dict[str, pd.Series] = field(default_factory=dict)
    """For each metric that is a mean, what it is the mean of, indexed by user. For RMSE these are squared errors."""
    predictions: pd.DataFrame | None = None
    """``user``, ``item``, ``rating``, ``prediction``, and ``low`` and ``high`` if the model has them."""
    ranked_users: np.ndarray | None = None
    lists: np.ndarray | None = None
    """The ranked items of each of `ranked_users`, padded with -1."""

    def record(self, terms: dict[str, np.ndarray], users: np.ndarray, groups: dict[str, np.ndarray]) -> None:
        """Add metrics for each group of users, under the group's prefix."""
        for prefix, members in groups.items():
            chosen = members[users]
            for name, values in terms.items() if chosen.any() else ():
                self.terms[prefix + name] = pd.Series(values[chosen], users[chosen])
                self.metrics[prefix + name] = float(from_mean(name, values[chosen].mean()))


def from_mean(metric: str, mean: Any) -> Any:
    """A metric, from the mean of its terms."""
    return np.sqrt(mean) if metric.endswith("rmse") else mean


def run_trial(model: Model, split: Split, relations: Relations, protocol: Protocol) -> Trial:
    """Fit a copy of the model. `relations` are those of ``split.known``."""
    truth = split.test if protocol.repeats else split.test.take(~split.repeated)
    start = time.perf_counter()
    model = model.with_settings().fit(split.known, relations)
    trial = Trial(model.settings.model_dump(mode="json"), time.perf_counter() - start)

    history = degrees(split.train.matrix(RATED, weighted=True))
    groups = {"": np.ones(len(history), bool), "cold_": history < COLD}
    if split.cut is not None and (history[split.test.rows] == 0).any():
        groups |= {"returning_": history > 0, "first_time_": history == 0}
    if model.task == "rating":
        _measure_ratings(trial, model, split, truth.take(~np.isnan(truth.weight)), groups)
    if model.task == "ranking" or protocol.ranking:
        _measure_rankings(trial, model, split, groups, protocol)
    return trial


def _measure_ratings(trial: Trial, model: Model, split: Split, test: Edges, groups: dict[str, np.ndarray]) -> None:
    if not len(test):
        return
    pairs = split.rows(USER)[test.rows], split.rows(ITEM)[test.columns]
    truth = as_ratings(split.train, test.rows, test.weight)
    users, rows = np.unique(pairs[0], return_inverse=True)
    scores, bounds = model.prepare().predict(Query(model.graph, users), rows, pairs[1], test.time)
    predictions = model.clipped(scores)
    if np.isnan(predictions).any():
        raise HetgraphError(f"{model.name} gave no prediction (NaN) for {np.isnan(predictions).sum():,} test rows.")
    trial.predictions = pd.DataFrame(
        {"user": test.rows, "item": test.columns, "rating": truth, "prediction": predictions}
    )
    trial.record({"rmse": (truth - predictions) ** 2, "mae": np.abs(truth - predictions)}, test.rows, groups)
    if bounds is not None:
        trial.predictions["low"], trial.predictions["high"] = bounds
        trial.metrics["interval_coverage"] = float(np.mean((bounds[0] <= truth) & (truth <= bounds[1])))
    if (informed := model.informed_pairs(*pairs)) is not None:
        trial.metrics["prediction_coverage"] = informed.mean()


def _measure_rankings(
    trial: Trial, model: Model, split: Split, groups: dict[str, np.ndarray], protocol: Protocol
) -> None:
    users = np.unique(split.test.rows)
    if protocol.ranked_users:
        users = np.sort(np.random.default_rng(protocol.seed).permutation(users)[: protocol.ranked_users])
    apart = bool(split.repeated.any())
    # Each kind of list is made as a user would ask for it: of new items, or with repeats allowed.
    kinds = (False, True) if apart else (protocol.repeats,)
    lists = {repeats: _lists(model, split, users, protocol.k, repeats) for repeats in kinds}

    def measure(test: Edges, repeats: bool, groups: dict[str, np.ndarray]) -> np.ndarray:
        relevant = _pattern(split, test)[users]
        tested = degrees(relevant) > 0
        trial.record(ranking_metrics(lists[repeats][tested], relevant[tested], protocol.k), users[tested], groups)
        return tested

    new = split.test.take(~split.repeated)
    tested = measure(split.test if protocol.repeats else new, protocol.repeats, groups)
    if apart:
        measure(new, False, {"new_": groups[""]})
        measure(split.test.take(split.repeated), True, {"repeat_": groups[""]})
    trial.ranked_users, trial.lists = users[tested], lists[protocol.repeats][tested]
    trial.metrics["coverage"] = len(np.unique(trial.lists[trial.lists >= 0])) / len(split.known.nodes[ITEM])


def _lists(model: Model, split: Split, users: np.ndarray, k: int, repeats: bool) -> np.ndarray:
    """The model's lists, by rows of the split's graph."""
    seen = (_pattern(split, split.test.take(np.arange(0))) if repeats else split.train.seen())[users]
    if split.unused:
        seen = seen + _pattern(split, split.unused)[users]
    known_items = np.flatnonzero(split.rows(ITEM) >= 0)
    lists, _ = ranked(model, split.rows(USER)[users], k, seen[:, known_items], np.ones(len(known_items), bool))
    return np.where(lists >= 0, known_items[lists], -1)


def _pattern(split: Split, edges: Edges) -> sparse.csr_array:
    shape = len(split.graph.nodes[USER]), len(split.graph.nodes[ITEM])
    return sparse.csr_array((np.ones(len(edges), bool), (edges.rows, edges.columns)), shape)
