"""The whole job, from files to a report."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from hetgraph.base.display import html_table
from hetgraph.base.errors import HetgraphError
from hetgraph.base.files import atomic
from hetgraph.base.folders import check_folder
from hetgraph.base.progress import note
from hetgraph.evaluation.experiment import evaluate
from hetgraph.evaluation.summary import accuracy_html
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import RATED, USER
from hetgraph.models.base import Model, make_model
from hetgraph.models.registry import DEFAULTS
from hetgraph.numeric.matrices import degrees
from hetgraph.workspace.building import build_relations
from hetgraph.workspace.exports import export
from hetgraph.workspace.session import session
from hetgraph.workspace.trained import keep_model

if TYPE_CHECKING:
    from hetgraph.workspace.workspace import Workspace

BASELINES = {"rating": "baseline", "ranking": "popularity"}
RANKED_USERS = 2000
SHOWN_USERS = 3


@dataclass(frozen=True)
class Outcome:
    """What `Workspace.run` made."""

    facts: dict[str, Any]
    relations: pd.DataFrame
    accuracy: pd.DataFrame
    """On one hold-out of a fifth, ranking for at most 2,000 users."""
    models: dict[str, Model]
    """Trained on all the data. The last made the recommendations."""
    recommendations: pd.DataFrame
    k: int
    export: Path
    report: Path

    def _repr_html_(self) -> str:
        return accuracy_html(self.accuracy, self.k) + html_table("Some recommendations", self.recommendations)


def run(
    workspace: "Workspace",
    source: Any,
    *,
    model: str | Model | None = None,
    settings: Mapping[str, Any] | None = None,
    seed: int = 0,
    k: int = 10,
    **loading: Any,
) -> Outcome:
    """See `Workspace.run`."""
    from hetgraph.report.page import is_report, render_report

    if settings and model is None:
        raise HetgraphError("Say which model the settings are for, with --model.")
    chosen = [make_model(model, seed, settings)] if model else []
    folder, page = workspace.folder / "export", workspace.folder / "report.html"
    check_folder(folder, "export", [])
    if page.exists() and not is_report(page):
        raise HetgraphError(f"{page} exists, and hetgraph did not write it. Move it, or use another workspace.")
    if source is None and not loading:
        facts = workspace.info()
    else:
        note("Loading.")
        facts = workspace.load(source, **loading)
    with session(workspace.store, write=True) as step:
        graph = step.graph
        if RATED not in graph.edges:
            raise HetgraphError(
                f"The graph is loaded, but has no {RATED} edges to train on. Add ratings with --ratings."
            )
        note("Building and exporting relations.")
        built = build_relations(step)
        workspace.store.commit(step.manifest)
        export(graph, folder, step.relations())
        relations = step.relations()  # None of the matrices stays in memory while models that do without them train.
        chosen = chosen or [
            make_model(name, seed) for task, name in DEFAULTS.items() if task == "ranking" or not graph.implicit
        ]
        compared = {each.name: each for one in chosen for each in (make_model(BASELINES[one.task], seed), one)}
        note(f"Evaluating {', '.join(compared)} on one hold-out.")
        accuracy = evaluate(
            compared,
            graph,
            relations=relations,
            split="hold-out",
            ranking=False,
            ranked_users=RANKED_USERS,
            k=k,
            seed=seed,
        )
        for each in chosen:
            note(f"Training {each.name} on all the data.")
            keep_model(step, each.fit(graph, relations))
        lists = chosen[-1].recommend(_typical_users(graph), k, explain=True)
        html = render_report(relations, accuracy, chosen, lists, k)
    with atomic(page) as file:
        file.write(html.encode())
    return Outcome(facts, built, accuracy, {each.name: each for each in chosen}, lists, k, folder, page)


def _typical_users(graph: HeteroGraph) -> pd.Series:
    """A few users from the more active half."""
    activity = degrees(graph.matrix(RATED))
    active = np.argsort(activity, kind="stable")[-np.count_nonzero(activity) :]
    places = (np.linspace(0.6, 0.9, SHOWN_USERS) * len(active)).astype(int)
    return graph.nodes[USER].id_of(np.unique(active[places]))
