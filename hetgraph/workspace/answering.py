"""The methods of `Workspace` that answer questions, from a graph and models that stay in memory between calls."""

from collections.abc import Mapping
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import pandas as pd

from hetgraph.base.errors import HetgraphError
from hetgraph.base.spelling import option
from hetgraph.graph.schema import ITEM, USER
from hetgraph.models.lists import listing
from hetgraph.models.lists.rules import Rules
from hetgraph.relations.similar import similar
from hetgraph.workspace.manifest import Manifest
from hetgraph.workspace.session import Session, session
from hetgraph.workspace.store import Store
from hetgraph.workspace.trained import predicting_model, prepared_model, stored_model

if TYPE_CHECKING:
    from hetgraph.models.explain.explanation import Explanation


class Answering:
    """See `Workspace`."""

    store: Store

    def _changing(self) -> AbstractContextManager[Session]:
        raise NotImplementedError

    def recommend(
        self,
        users: Any = None,
        k: int = 10,
        *,
        items: Any = None,
        friends: Any = None,
        repeats: bool = False,
        candidates: Any = None,
        exclude: Any = None,
        tag: Any = None,
        where: str | list[str] | None = None,
        max_per: Mapping[str, int] | str | None = None,
        explore: float = 0.0,
        explain: bool = False,
        model: str | None = None,
        write: bool = False,
    ) -> pd.DataFrame:
        """The best items for users, a visitor or a basket, from the present graph.

        Parameters
        ----------
        users, k, items, friends, repeats, candidates, exclude, tag, where, max_per, explore, explain
            As in `Model.recommend`.
        model
            A trained model. By default path-blend, or else the one that was trained last.
        write
            Also store the lists in Neo4j, with their reasons, in place of those users' earlier ones.

        Examples
        --------
        >>> workspace = hg.Workspace("lists")
        >>> _ = workspace.load("sample"), workspace.train("diffusion")
        >>> len(workspace.recommend(items=["The Golden Wizard"], k=3, tag="Comedy"))
        3
        """
        if write and users is None and (items is not None or friends is not None):
            raise HetgraphError("A visitor has no node in Neo4j, so their list cannot be stored.")
        rules = Rules(repeats, candidates, exclude, tag, where, max_per, explore)
        # Rules and reasons may concern any node, so only a plain list can do without the whole present graph.
        if users is not None and items is None and friends is None and not (rules.selective or explain or write):
            with session(self.store) as step:
                step.narrow_to(users)
                frame = listing.recommendations(prepared_model(step, model), users, None, None, k, rules, False)
                if not step.database or step.database.still_has(ITEM, frame["item"]):
                    return frame
        with self._changing() if write else session(self.store) as step:
            database = step.needed_database(option("write")) if write else None
            if database:
                database.check_writable()
            scorer = prepared_model(step, model)
            frame = listing.recommendations(scorer, users, items, friends, k, rules, explain or write)
            if database:
                asked = None if users is None else scorer.graph.nodes[USER].resolve(users)[0]
                database.write_recommendations(frame, scorer.model.name, asked)
        return frame if explain else frame.drop(columns="reason", errors="ignore")

    def similar(
        self,
        node: Any = None,
        metapath: str | None = None,
        *,
        k: int = 10,
        model: str | None = None,
        relation: str | None = None,
        label: str | None = None,
        repeats: bool = False,
        candidates: Any = None,
        exclude: Any = None,
        tag: Any = None,
        where: str | list[str] | None = None,
        max_per: Mapping[str, int] | str | None = None,
        explore: float = 0.0,
        explain: bool = False,
        measure: str | None = None,
        weighted: bool | None = None,
        min_overlap: int | None = None,
        min_score: float | None = None,
    ) -> pd.DataFrame:
        """The nodes nearest to one, by a meta-path or a relation, or what goes with an item by a trained model.

        Parameters
        ----------
        node
            An id or a name. Without it, a model lists what goes with every item.
        metapath, relation, label, measure, weighted, min_overlap, min_score
            As in `hetgraph.similar`.
        model
            A trained model, as in `Model.similar`.
        k, repeats, candidates, exclude, tag, where, max_per, explore, explain
            As in `Model.recommend`.

        Examples
        --------
        >>> workspace = hg.Workspace("similar")
        >>> _ = workspace.load("sample")
        >>> list(workspace.similar("The Golden Wizard", k=3, tag="Comedy"))
        ['id', 'name', 'score', 'paths']
        """
        asked = {"measure": measure, "weighted": weighted, "min_overlap": min_overlap, "min_score": min_score}
        settings: dict[str, Any] = {name: value for name, value in asked.items() if value is not None}
        rules = Rules(repeats, candidates, exclude, tag, where, max_per, explore)
        with session(self.store) as step:
            if model or node is None or explain:
                if metapath or relation or settings or (label or ITEM).casefold() != ITEM.casefold():
                    raise HetgraphError(
                        "Reasons, and lists for all items, come from a model. It takes no meta-path or relation."
                    )
                return listing.companions(prepared_model(step, model), node, k, rules, explain)
            graph, relations = step.graph, step.relations([relation]) if relation else None
            most = max(map(len, graph.nodes.values())) if rules.selective else k
            found = similar(
                graph, node, metapath, relation=relation, k=most, label=label, relations=relations, **settings
            )
            return listing.under_rules(found, graph, found.attrs["label"], k, rules) if rules.selective else found

    def audience(
        self,
        item: Any,
        k: int = 10,
        *,
        repeats: bool = False,
        candidates: Any = None,
        exclude: Any = None,
        tag: Any = None,
        where: str | list[str] | None = None,
        max_per: Mapping[str, int] | str | None = None,
        explore: float = 0.0,
        explain: bool = False,
        model: str | None = None,
    ) -> pd.DataFrame:
        """The users who are most likely to choose an item.

        Parameters
        ----------
        item, k, repeats, candidates, exclude, tag, where, max_per, explore, explain
            As in `Model.audience`.
        model
            As in `recommend`.

        Examples
        --------
        >>> workspace = hg.Workspace("audience")
        >>> _ = workspace.load("sample"), workspace.train("diffusion")
        >>> list(workspace.audience("The Golden Wizard", k=3))
        ['user', 'item', 'name', 'rank', 'score']
        """
        rules = Rules(repeats, candidates, exclude, tag, where, max_per, explore)
        with session(self.store) as step:
            return listing.audiences(prepared_model(step, model), item, k, rules, explain)

    def predict(self, users: Any, items: Any, model: str | None = None, *, times: Any = None) -> pd.DataFrame:
        """Predicted ratings, with 90% intervals where the model has them.

        Parameters
        ----------
        users, items, times
            As in `Model.predict_frame`.
        model
            A trained model. By default graph-pmf, or else the rating model that was trained last.

        Examples
        --------
        >>> workspace = hg.Workspace("ratings")
        >>> _ = workspace.load("sample"), workspace.train("baseline")
        >>> list(workspace.predict("1", ["7", "8"]))
        ['user', 'item', 'prediction']
        """
        with session(self.store) as step:
            fitted, graph = predicting_model(step, model)
            return fitted.predict_frame(users, items, times=times, graph=graph)

    def explain(self, user: Any, item: Any, model: str | None = None) -> "Explanation":
        """The paths and neighbours behind the score of a user and an item.

        Parameters
        ----------
        user, item
            Ids or names.
        model
            As in `recommend`.

        Examples
        --------
        >>> workspace = hg.Workspace("reasons")
        >>> _ = workspace.load("sample"), workspace.train("popularity")
        >>> workspace.explain("1", "69").reasons[0].text
        '108 people chose it'
        """
        with session(self.store) as step:
            fitted, graph = stored_model(step, model, "ranking")
            return in_own_names(fitted.explain(user, item, graph=graph), step.manifest)


def in_own_names(explanation: "Explanation", manifest: Manifest) -> "Explanation":
    """The explanation with its Cypher in the labels, types and keys of an attached graph."""
    if not (manifest.neo4j and manifest.neo4j.mapping):
        return explanation
    from hetgraph.neo4j.browser.drawing import drawing
    from hetgraph.neo4j.store.mapping import mapped_layout

    links = (link for reason in explanation.reasons + explanation.context for link in reason.links)
    layout = mapped_layout(manifest.neo4j.mapping)
    return replace(explanation, cypher=drawing(layout, explanation.user, explanation.item, links))
