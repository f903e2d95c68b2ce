"""The whole job, from files to a report. All is worked out first, so a job that fails changes nothing."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetgraph.base.display import html_table
from hetgraph.base.errors import Conflict, HetgraphError
from hetgraph.base.files import atomic
from hetgraph.base.outputs import check_folder
from hetgraph.base.progress import note
from hetgraph.base.spelling import option
from hetgraph.evaluation.summary import accuracy_html
from hetgraph.evaluation.verdict import Verdict, judge
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import RATED, USER
from hetgraph.models.base import Model, as_model, make_model
from hetgraph.models.registry import DEFAULTS
from hetgraph.numeric.matrices import degrees
from hetgraph.report.page import is_report, render_report
from hetgraph.workspace import status
from hetgraph.workspace.building import build_relations
from hetgraph.workspace.exports import exported
from hetgraph.workspace.loading import Load, carry_out
from hetgraph.workspace.session import Session, session
from hetgraph.workspace.store import EXPORT, REPORT, Store
from hetgraph.workspace.trained import keep_model, link_prepared

SHOWN_USERS = 3


@dataclass(frozen=True)
class Outcome:
    """What `Workspace.run` made."""

    facts: dict[str, Any]
    relations: pd.DataFrame
    verdict: Verdict
    models: dict[str, Model]
    """Trained on all the data. The last made the recommendations."""
    recommendations: pd.DataFrame
    k: int
    export: Path
    report: Path

    @property
    def accuracy(self) -> pd.DataFrame:
        """The models and their baselines on a held-out fifth, ranking for at most 2,000 users."""
        return self.verdict.table

    def _repr_html_(self) -> str:
        return accuracy_html(self.accuracy, self.k) + html_table("Some recommendations", self.recommendations)


def run(
    store: Store,
    prepare: Callable[..., Load] | None,
    model: str | Model | None,
    settings: Mapping[str, Any] | None,
    seed: int,
    k: int,
    write_top: int | None,
) -> Outcome:
    """See `Workspace.run`. `prepare` reads what is to be loaded, if anything is."""
    if settings and model is None:
        raise HetgraphError(f"Say which model the settings are for, with {option('model', 'NAME')}.")
    chosen = [as_model(model, seed, settings)] if model else []
    folder, page = store.folder / EXPORT, store.folder / REPORT
    check_folder(folder, "export", [])
    if page.exists() and not is_report(page):
        raise Conflict(f"{page} exists, and hetgraph did not write it. Move it, or use another workspace.")

    with session(store, write=True) as step:
        load = prepare(step, exact=True) if prepare else None
        facts = load.facts if load else status.info(step, False, False)
        graph = load.graph if load else step.graph
        if RATED not in graph.edges:
            raise HetgraphError(f"There are no {RATED} edges to train on. Give them with {option('ratings', 'FILE')}.")
        draft = step.draft(graph, afresh=bool(load and load.replace))

        note("Building relations.")
        built = build_relations(draft)
        relations = draft.relations()  # None of the matrices stays in memory while models that do without them train.
        tasks = ["ranking"] if graph.implicit else ["rating", "ranking"]
        chosen = chosen or [make_model(DEFAULTS[task], seed) for task in tasks]
        verdict = judge(chosen, graph, relations, k, seed)
        for at, each in enumerate(chosen):
            note(f"Training {each.name} on all the data.")
            keep_model(draft, each.fit(graph, relations))
            if each is not chosen[-1]:  # A copy, without what was laid out to store the model.
                chosen[at] = each.as_fitted_on(graph)
        lists = chosen[-1].recommend(_typical_users(graph), k, explain=True)
        html = render_report(relations, verdict, chosen, lists, k)

        with atomic(page) as file, exported(graph, folder, relations):
            file.write(html.encode())
            if load:
                carry_out(step, load)
            step.manifest.relations, step.manifest.models = draft.manifest.relations, draft.manifest.models
            for each in chosen:
                link_prepared(step, each.name)
            if step.manifest.neo4j:
                built = _written_back(step, built, relations, write_top)
            store.commit(step.manifest)
    return Outcome(facts, built, verdict, {each.name: each for each in chosen}, lists, k, folder, page)


def _written_back(step: Session, built: pd.DataFrame, relations: Any, write_top: int | None) -> pd.DataFrame:
    """Write the relations to a Neo4j that the graph was loaded into, and add how many edges that changed."""
    step.store.commit(step.manifest)
    assert step.manifest.neo4j is not None
    database = step.open_database(step.manifest.neo4j)
    if not database.takes_relations(asked=False):
        return built
    written = [database.write_relation(relations[name], write_top) for name in built["relation"]]
    return built.assign(written=written)[["relation", "edges", "changed", "written", "score"]]


def _typical_users(graph: HeteroGraph) -> pd.Series:
    """A few users from the more active half."""
    activity = degrees(graph.matrix(RATED))
    active = np.argsort(activity, kind="stable")[-np.count_nonzero(activity) :]
    places = (np.linspace(0.6, 0.9, SHOWN_USERS) * len(active)).astype(int)
    return graph.nodes[USER].id_of(np.unique(active[places]))
