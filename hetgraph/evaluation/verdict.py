"""The one evaluation that `run` makes: each model on the split that suits it, beside the baselines that apply."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from typing import Any

import pandas as pd

from hetgraph.base.progress import note
from hetgraph.evaluation.experiment import experiment
from hetgraph.evaluation.summary import metric_titles
from hetgraph.evaluation.trial import Trial
from hetgraph.graph import HeteroGraph, splits
from hetgraph.graph.schema import ITEM, RATED, USER
from hetgraph.graph.times import as_date
from hetgraph.models.base import Model, make_model
from hetgraph.relations.catalog import Relations

RANKED_USERS = 2000
SHARE = 0.2

_HEADLINES = {"": "all users", "returning_": "returning users", "repeat_": "repeat items", "cold_": "cold users"}


@dataclass(frozen=True)
class Verdict:
    """How good the models are."""

    table: pd.DataFrame
    """As `evaluate` gives it, with the ``split`` of each row."""
    baselines: list[str]
    since: str | None
    """The date from which lists were tested, if that was done by time."""
    trials: Mapping[str, Trial]
    """What was measured of each model and baseline, user by user."""

    def best_baseline(self, column: str) -> str | None:
        """The baseline with the best figure in a column, if any has one."""
        scores = self.table.set_index("model").reindex(index=self.baselines, columns=[column])[column].dropna()
        return None if scores.empty else str(scores.idxmin() if column.endswith(("rmse", "mae")) else scores.idxmax())

    def gains(self, k: int) -> list[dict[str, Any]]:
        """Each model's main figures beside those of the best baseline."""
        figures, found = self.table.set_index("model"), []
        for metric, (prefix, group) in product(("rmse", "ndcg"), _HEADLINES.items()):
            column = prefix + metric
            if not prefix and metric == "ndcg" and "repeat_ndcg" in figures:
                group = "new items"
            against = self.best_baseline(column)
            for model, value in figures[column].drop(self.baselines).dropna().items() if against else ():
                base = figures.loc[against, column]
                better = value < base if metric == "rmse" else value > base
                title = f"{metric_titles(k)[metric]}, {group}"
                found.append(
                    {"title": title, "model": model, "value": value, "against": against, "base": base, "better": better}
                )
        return found


def judge(models: Sequence[Model], graph: HeteroGraph, relations: Relations, k: int, seed: int) -> Verdict:
    """Hold out a fifth: for lists the latest if the data is dated, and otherwise a random one."""
    tables, baselines, since = [], [], None
    trials: dict[str, Trial] = {}
    for task in dict.fromkeys(model.task for model in models):
        by_time = splits.by_time_if_dated(graph, SHARE) if task == "ranking" else None
        names, split = _baselines(task, graph, by_time), "time" if by_time else "hold-out"
        since = as_date(by_time.test_start) if by_time else since
        compared = {name: make_model(name, seed) for name in names}
        compared |= {model.name: model for model in models if model.task == task}
        note(f"Evaluating {', '.join(compared)} on {'the latest' if by_time else 'a random'} fifth.")
        del by_time  # With its copy of the graph.
        done = experiment(
            compared, graph, relations=relations, split=split, ranking=False, ranked_users=RANKED_USERS, k=k, seed=seed
        )
        tables.append(done.table().assign(split=split))
        trials |= {name: trial for name, (trial,) in done.trials.items()}
        baselines += [name for name in names if name not in (model.name for model in models)]
    return Verdict(pd.concat(tables, ignore_index=True), baselines, since, trials)


def _baselines(task: str, graph: HeteroGraph, by_time: splits.Split | None) -> list[str]:
    if task == "rating":
        return ["baseline"]
    if by_time is None:
        return ["popularity"]
    other_kinds = any(ends == (USER, ITEM) for name, ends in graph.edge_types.items() if name != RATED)
    return ["popularity", "recent-popularity", *(["history"] if other_kinds or by_time.repeated.any() else [])]
