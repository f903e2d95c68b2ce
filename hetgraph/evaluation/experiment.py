"""Cross-validation of several models on the same splits."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from hetgraph.base.errors import HetgraphError, check_rows, listing
from hetgraph.base.progress import note
from hetgraph.base.spelling import option
from hetgraph.evaluation import tuning
from hetgraph.evaluation.protocol import SPLIT_OPTIONS, Protocol
from hetgraph.evaluation.records import check_output, save_experiment
from hetgraph.evaluation.results import Experiment
from hetgraph.evaluation.trial import Trial, run_trial
from hetgraph.graph import HeteroGraph
from hetgraph.graph.cuts import undated_links
from hetgraph.graph.schema import ITEM, USER
from hetgraph.graph.splits import Split, given_test, is_dated
from hetgraph.models.base import Model, as_model
from hetgraph.readers import Sources, read_sources
from hetgraph.relations.catalog import Chosen, Relations
from hetgraph.runtime.cluster import spread

Models = str | Model | Sequence[str | Model] | Mapping[str, str | Model]

CHEAP_RANKING = 1e8
"""Up to this many user-item pairs, rating models are ranked too unless the caller declines."""


def evaluate(
    models: Models,
    graph: HeteroGraph,
    *,
    split: str | None = None,
    folds: int | None = None,
    test_size: float | None = None,
    unused: float | None = None,
    at: Any = None,
    until: Any = None,
    test: HeteroGraph | str | Path | None = None,
    repeats: bool = False,
    k: int = 10,
    ranking: bool | None = None,
    ranked_users: int | None = None,
    relations: Relations | Chosen | None = None,
    tune: bool | str = False,
    seed: int = 0,
    output: str | Path | None = None,
) -> pd.DataFrame:
    """Measure models on held-out data, and give a row of metrics for each.

    Each figure is the one that you would get by training on the training part alone and scoring the lists yourself.

    Parameters
    ----------
    models
        Names or unfitted models, or a mapping from labels to them.
    graph
        All the data.
    split
        "k-fold" (the default), "hold-out", "per-user", "time" or "last".
    folds
        The number of folds (5), of repeats of a random hold-out (1), or of rolling windows of time (1).
    test_size
        The share that is held out (0.2).
    unused
        A further share that "per-user" sets aside, as in 8:1:1.
    at, until
        For "time", when the test begins, and the time before which it ends.
    test
        A graph or a file with the ratings to hold out, in place of a split.
    repeats
        Whether items that a user already had may be listed, and count.
    k
        The length of the lists.
    ranking
        Whether rating models are ranked too. By default they are where that is cheap.
    ranked_users
        Rank for a random sample of this many users.
    relations
        The models' inputs, which are built again on every training part.
    tune
        True, "grid" or "swarm" tunes each model inside each fold.
    seed
        The seed of the splits, and of models that are given by name.
    output
        A folder in which to save the splits, predictions, lists, settings, versions and paired intervals.

    Examples
    --------
    >>> table = hg.evaluate(["popularity", "recent-popularity"], hg.read("sample"), split="time")
    >>> bool((table["ndcg_low"] < table["ndcg"]).all())
    True
    """
    options = {name: value for name, value in locals().items() if name != "output"}
    if output is not None:
        check_output(Path(output))
    done = experiment(**options)
    if output is not None:
        save_experiment(done, Path(output))
    return done.table()


def experiment(
    models: Models,
    graph: HeteroGraph,
    *,
    split: str | None = None,
    folds: int | None = None,
    test_size: float | None = None,
    unused: float | None = None,
    at: Any = None,
    until: Any = None,
    test: HeteroGraph | str | Path | None = None,
    repeats: bool = False,
    k: int = 10,
    ranking: bool | None = None,
    ranked_users: int | None = None,
    relations: Relations | Chosen | None = None,
    tune: bool | str = False,
    seed: int = 0,
) -> Experiment:
    """Fit and measure each model on each split, and keep all that was found.

    Parameters
    ----------
    models, graph, split, folds, test_size, unused, at, until, test
        As in `evaluate`.
    repeats, k, ranking, ranked_users, relations, tune, seed
        As in `evaluate`.

    Examples
    --------
    >>> done = hg.experiment(["baseline"], hg.read("sample"), folds=3)
    >>> done.folds()["fold"].tolist()
    [1, 2, 3]
    """
    given = {name: value for name, value in locals().items() if name in Protocol.model_fields and value is not None}
    plan = Protocol(**given)
    if test is not None and given.keys() & SPLIT_OPTIONS:
        raise HetgraphError("A test file takes the place of a split, so give one or the other.")
    labelled = _labelled(models, plan.seed)
    if isinstance(test, str | Path):
        test = read_test(test, graph)
    splits = plan.splits(graph) if test is None else [given_test(graph, test)]
    _check_truth(splits, plan)
    _note_limits(graph, splits[0], split is None and test is None, list(labelled.values()))
    if plan.ranking is None:
        cheap = len(graph.nodes[USER]) * len(graph.nodes[ITEM]) <= CHEAP_RANKING
        compared = any(model.task == "ranking" for model in labelled.values())
        plan = plan.model_copy(update={"ranking": cheap or compared or graph.implicit})
    recipes = Relations.of(graph, relations)
    shared = list(labelled.values()), splits, recipes, plan, "grid" if tune is True else tune or None
    by_fold = spread(_fold, shared, range(len(splits)), "Evaluating")
    return Experiment(
        plan, splits, recipes, labelled, dict(zip(labelled, map(list, zip(*by_fold, strict=True)), strict=True))
    )


def read_test(path: str | Path, graph: HeteroGraph, remembered: Mapping[str, Any] | None = None) -> HeteroGraph:
    """A file of ratings to hold out, read as the graph's own were."""
    scale = graph.scale and "{:g}-{:g}".format(*graph.scale)
    return read_sources(Sources(ratings=path, implicit=graph.implicit, scale=scale), graph, remembered).graph


def _check_truth(splits: list[Split], plan: Protocol) -> None:
    dated = [split for split in splits if split.cut is not None or split.since is not None]
    if dated and not plan.repeats and all(split.repeated.all() for split in dated):
        note(f"Every held-out pair is one that the user already had. {option('repeats')} lets those count.")
    items, users = len(splits[0].graph.nodes[ITEM]), len(np.unique(splits[0].test.rows))
    check_rows(min(users, plan.ranked_users or users) * len(splits), min(plan.k, items))


def _note_limits(graph: HeteroGraph, split: Split, by_default: bool, models: list[Model]) -> None:
    if split.cut is not None and (names := undated_links(graph)):
        note(f"{listing(names)} edges without a time are trained on only where the user had already chosen the item.")
    if by_default and is_dated(graph) and any(model.task == "ranking" for model in models):
        note(
            f"Random folds let a model see the future. {option('split', 'time')} shows how its lists would have fared."
        )


def _fold(shared: tuple[list[Model], list[Split], Relations, Protocol, str | None], fold: int) -> list[Trial]:
    models, splits, recipes, protocol, method = shared
    split = splits[fold]
    relations = recipes.replay(split.known)
    if method:
        models = [
            tuning.tune(model, split.known, method=method, relations=relations, seed=protocol.seed).model
            if model.search
            else model
            for model in models
        ]
    trials = [run_trial(model, split, relations, protocol) for model in models]
    split.forget()
    return trials


def _labelled(models: Models, seed: int) -> dict[str, Model]:
    if isinstance(models, Mapping):
        return {label: as_model(model, seed) for label, model in models.items()}
    made = [as_model(model, seed) for model in ([models] if isinstance(models, str | Model) else models)]
    if not made:
        raise HetgraphError("Name at least one model to evaluate.")
    names = [model.name for model in made]
    return {model.name if names.count(model.name) == 1 else repr(model): model for model in made}
