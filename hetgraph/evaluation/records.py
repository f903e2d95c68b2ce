"""Saves what someone else needs to check an experiment."""

import platform
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from hetgraph.base.csv import write_csv
from hetgraph.base.folders import check_folder, write_folder
from hetgraph.graph.schema import ITEM, USER

if TYPE_CHECKING:
    from hetgraph.evaluation.experiment import Experiment

_TABLES = ("results", "folds", "comparisons", "splits", "predictions", "rankings")


def check_output(folder: Path) -> None:
    """Refuse, before any work, a folder in which saving would overwrite someone else's files."""
    check_folder(folder, "evaluation", [f"{name}.csv" for name in _TABLES])


def save_experiment(done: "Experiment", folder: Path) -> None:
    """Write CSV tables and a manifest."""
    graph = done.splits[0].graph
    splits, predictions, rankings = [], [], []
    for fold, split in enumerate(done.splits, 1):
        for part, edges in ("test", split.test), ("unused", split.unused):
            if edges:
                splits.append(pd.DataFrame({"fold": fold, "part": part, "user": edges.rows, "item": edges.columns}))
        for label, trials in done.trials.items():
            trial, which = trials[fold - 1], {"model": label, "fold": fold}
            if trial.predictions is not None:
                predictions.append(pd.DataFrame({**which, **trial.predictions}))
            if trial.rankings is not None and trial.lists is not None:
                at, rank = np.nonzero(trial.lists >= 0)
                users = trial.rankings["user"].to_numpy()[at]
                rankings.append(pd.DataFrame({**which, "user": users, "item": trial.lists[at, rank], "rank": rank + 1}))
    tables = {"results": done.table(), "folds": done.folds(), "comparisons": done.comparisons()}
    for name, parts in ("splits", splits), ("predictions", predictions), ("rankings", rankings):
        if parts:
            rows = pd.concat(parts, ignore_index=True)
            tables[name] = rows.assign(
                user=graph.nodes[USER].id_of(rows["user"]), item=graph.nodes[ITEM].id_of(rows["item"])
            )
    libraries = {name: version(name) for name in ("hetgraph", "numpy", "scipy", "numba", "pandas")}
    header = {
        "versions": {"python": platform.python_version(), **libraries},
        "data": {"dataset": graph.dataset, "fingerprint": graph.fingerprint(), **graph.counts()},
        "protocol": done.protocol.model_dump(mode="json"),
        "relations": {name: done.relations.recipe(name).to_json() for name in done.relations},
        "models": {
            label: {
                "model": model.name,
                "seed": model.seed,
                "settings": [trial.settings for trial in done.trials[label]],
            }
            for label, model in done.models.items()
        },
    }
    write_folder(
        folder, "evaluation", header, {f"{name}.csv": partial(write_csv, frame=frame) for name, frame in tables.items()}
    )
