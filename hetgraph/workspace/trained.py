"""The models of a workspace."""

from collections.abc import Mapping, Sequence
from typing import Any

from hetgraph.base.errors import NotFitted, listing
from hetgraph.base.progress import note
from hetgraph.base.spelling import command, option
from hetgraph.graph import HeteroGraph
from hetgraph.models.base import Model, as_model, load_model, make_model
from hetgraph.models.explain.importance import shares_in_words
from hetgraph.models.registry import DEFAULTS, MODELS
from hetgraph.models.scorer import Scorer
from hetgraph.workspace.manifest import InputEntry, ModelEntry
from hetgraph.workspace.prepared import read_prepared, write_prepared
from hetgraph.workspace.session import Session


def default_model(graph: HeteroGraph) -> str:
    """The model that is trained on this graph when none is named."""
    return DEFAULTS["ranking" if graph.implicit else "rating"]


def keep_model(step: Session, model: Model) -> None:
    """Store a fitted model under its name, as the newest."""
    model.save(path := step.store.new_file("model", "npz"))
    step.manifest.models.pop(model.name, None)
    fingerprint, reads = model.graph.fingerprint(), model.fingerprint(model.graph)
    step.manifest.models[model.name] = ModelEntry(
        file=path.name,
        fingerprint=fingerprint,
        reads=None if reads == fingerprint else reads,
        task=model.task,
        prepared=write_prepared(step.store, model),
        mattered=mattered(model),
    )


def mattered(model: Model) -> list[InputEntry]:
    """The inputs that added to a model's scores, in words, with the meta-paths that build them as relations."""
    paths = {about["words"]: about["metapath"] for about in model.facts.get("paths", {}).values()}
    shares = shares_in_words(model.facts).items()
    return [InputEntry(words=words, share=share, metapath=paths.get(words)) for words, share in shares if share > 0]


def link_prepared(step: Session, name: str) -> None:
    """Note that a model was fitted on the very graph that the folder now has, which it then need not read."""
    if prepared := step.manifest.models[name].prepared:
        prepared.graph_files = sorted(step.manifest.graph_files()) or None


def is_stale(step: Session, name: str) -> bool:
    """Whether the graph has changed in what a trained model reads of it."""
    entry = step.manifest.models[name]
    if entry.fingerprint != step.graph.fingerprint():
        return True
    return entry.reads is not None and name in MODELS and entry.reads != _loaded(step, name).fingerprint(step.graph)


def stored_model(step: Session, name: str | None, task: str) -> tuple[Model, HeteroGraph]:
    """A trained model and the present graph. Without a name: the task's default if trained, or else the newest."""
    trained = step.manifest.models
    if name is None:
        if not trained:
            raise NotFitted(f"No model has been trained in the workspace {step.store.folder}. Run: {command('train')}")
        name = DEFAULTS[task] if DEFAULTS[task] in trained else list(trained)[-1]
        note(f"Using the model {name}.")
    elif name not in trained or ":" in name:
        name = make_model(name).name  # Refuses an unknown name, and imports a class of the user's own.
    if name not in trained:
        others = f"Trained so far: {listing(trained)}. " if trained else ""
        raise NotFitted(f"{name} has not been trained. {others}Run: {command('train', name)}")
    model = _loaded(step, name)
    prepared = trained[name].prepared
    if prepared and prepared.graph_files == sorted(step.manifest.graph_files()) and not step.queued:
        return model, model.graph
    if not (step.manifest.graph or step.manifest.neo4j):  # Trained from an export.
        return model, model.graph
    same = step.store.kept.get(("same graph", name), (model, step.graph), lambda: step.graph == model.graph)
    if not same and step.store.kept.get(("stale", name), (model, step.graph), lambda: is_stale(step, name)):
        note(f"The model {name} is stale: the graph has changed since it was trained. Run: {command('train', name)}")
    return model, model.graph if same else step.graph


def prepared_model(step: Session, name: str | None) -> Scorer:
    """The model that makes lists, ready for the present graph."""
    model, graph = stored_model(step, name, "ranking")
    return model.prepare(graph)


def _loaded(step: Session, name: str) -> Model:
    entry = step.manifest.models[name]

    def load() -> Model:
        return read_prepared(step.store, entry.prepared) or load_model(step.opened(entry.file))

    return step.store.kept.get(("model", name), (entry.file,), load)


def predicting_model(step: Session, name: str | None) -> tuple[Model, HeteroGraph]:
    """The `stored_model` that `predict` uses. On ratings it is never a ranking model, unless one is named."""
    if name is None:
        rating = [name for name, entry in step.manifest.models.items() if _task(name, entry) == "rating"]
        if rating and DEFAULTS["rating"] not in rating:
            note(f"Using the model {rating[-1]}.")
            return stored_model(step, rating[-1], "rating")
    model, graph = stored_model(step, name, "rating")
    if name is None and model.task == "ranking" and not model.graph.implicit:
        raise NotFitted(
            f"No model that predicts ratings has been trained. Run {command('train')}, or ask for the scores of "
            f"{model.name} with {option('model', model.name)}."
        )
    return model, graph


def _task(name: str, entry: ModelEntry) -> str:
    return entry.task or (make_model(name).task if name in MODELS else "rating")


def with_shared_settings(models: Sequence[str | Model], seed: int, settings: Mapping[str, Any]) -> list[Model]:
    """Models with those of the settings that each has. A setting that none has is an error."""
    plain = [as_model(model, seed) for model in models]

    def takes(model: Model, key: str) -> bool:
        return key in model.settings_class.model_fields or (key == "preset" and settings[key] in model.presets)

    homeless = {key for key in settings if not any(takes(model, key) for model in plain)}
    shares = [
        {key: value for key, value in settings.items() if takes(model, key) or key in homeless} for model in plain
    ]
    return [make_model(model, settings=share) for model, share in zip(plain, shares, strict=True)]
