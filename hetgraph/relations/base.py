"""Recipes, and the cache through which one recipe reads the relations of others."""

import hashlib
import json
from abc import abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from pydantic import Field
from scipy import sparse

from hetgraph.base.errors import HetgraphError, listing, unknown
from hetgraph.base.progress import progress
from hetgraph.base.registry import class_name, find_class
from hetgraph.base.settings import Settings
from hetgraph.engines.limits import check_work
from hetgraph.engines.query import Engine, PathQuery
from hetgraph.engines.sparse import SparseEngine
from hetgraph.graph import HeteroGraph
from hetgraph.relations.registry import RECIPES
from hetgraph.relations.relation import Relation

Stored = Callable[[str], tuple[sparse.csr_array, Mapping[str, Any]] | None]
"""Looks up the matrix and the subnets' scores that were stored under a key."""


class Recipe(Settings):
    """The settings of a relation, and how to compute it on any graph: the whole one, or a training fold.

    Subclass it for a relation of your own. Its fields are its settings, and the first line of its docstring describes
    its score.

    Parameters
    ----------
    top_k
        The neighbours that are kept for each node.
    **values
        The further fields of a subclass.

    Examples
    --------
    >>> class Mutual(hg.Recipe):
    ...     "Users who trust each other."
    ...     def ends(self, graph):
    ...         return "User", "User"
    ...     def compute(self, relations):
    ...         return relations.graph.matrix("TRUSTS") * relations.graph.matrix("TRUSTS").T
    >>> Mutual().build(hg.read("sample")).description
    'Users who trust each other'
    """

    version: ClassVar[int] = 1
    """Raise it when the same settings come to give other scores. Relations that were stored before are then stale."""

    top_k: int = Field(50, ge=1, description="Neighbours kept for each node.")

    @abstractmethod
    def ends(self, graph: HeteroGraph) -> tuple[str, str]:
        """The labels of the rows and of the columns."""

    @abstractmethod
    def compute(self, relations: "RelationCache") -> sparse.csr_array:
        """The matrix for ``relations.graph``. Other relations come from ``relations[name]`` or ``relations.build``."""

    def describe(self, graph: HeteroGraph) -> str:
        """What a score means, in plain words."""
        return (type(self).__doc__ or self.kind).strip().splitlines()[0].rstrip(".")

    def needs(self, graph: HeteroGraph) -> list[str]:
        """The edge types that it reads, and that the graph must have."""
        return list(graph.edges)

    def parts(self, graph: HeteroGraph) -> list[str]:
        """The names of the relations that it reads."""
        return []

    def origins(self, relations: "RelationCache", matrix: sparse.csr_array) -> dict[str, np.ndarray]:
        """For a composite, each part's own score at each entry of the matrix, or 0 where the part lacks it."""
        return {}

    def default_name(self, graph: HeteroGraph) -> str:
        """The name of the relation, unless the user gives one."""
        return self.kind

    def build(self, graph: HeteroGraph) -> Relation:
        """Build the relation on a graph."""
        return RelationCache(graph).build(self)

    @property
    def kind(self) -> str:
        """A built-in name, or ``module:Class``."""
        return class_name(type(self), RECIPES)

    def to_json(self) -> dict[str, Any]:
        """The form in which it is stored."""
        return {"kind": self.kind, "settings": self.model_dump(mode="json")}


class PathRecipe(Recipe):
    """A recipe that is a meta-path and a score, which every engine can compute."""

    @abstractmethod
    def query(self, graph: HeteroGraph) -> PathQuery | None:
        """What the engine is asked, or None if these settings call for the subclass's own `compute`."""

    def compute(self, relations: "RelationCache") -> sparse.csr_array:
        """Ask the engine."""
        query = self.query(relations.graph)
        assert query is not None
        check_work(relations.graph, query.path)
        return relations.engine.top_k(query)


def make_recipe(kind: str, settings: Mapping[str, Any] | None = None, stored: bool = False) -> Recipe:
    """A recipe for a relation, to build later or on each fold.

    Parameters
    ----------
    kind : str
        A built-in kind, such as "co-rating", or a ``module:Class``.
    settings : mapping, optional
        Values for the recipe's fields.
    stored : bool
        The kind was read from a file, so no module may be imported for it.

    Examples
    --------
    >>> make_recipe("co-rating", {"top_k": 5})
    CoRating(top_k=5, min_overlap=2, min_score=0.0)
    """
    return find_class("relation", kind, RECIPES, Recipe, stored)(**(settings or {}))


class RelationCache:
    """The relations of one graph. ``relations[name]`` computes one once, and a built-in name needs no recipe."""

    def __init__(self, graph: HeteroGraph, engine: Engine | None = None, stored: Stored | None = None) -> None:
        self.graph = graph
        self.engine = engine or SparseEngine(graph)
        self.recipes: dict[str, Recipe] = {}
        """Those that have a name of their own, or that replace a built-in one's defaults."""
        self._stored = stored
        self._built: dict[str, Relation] = {}
        self._read_last = ""
        """Of the relations that were read, and not computed, only this one stays at hand."""

    def __getitem__(self, name: str) -> Relation:
        return self.build(self.recipe(name), name)

    def recipe(self, name: str) -> Recipe:
        """The recipe of this name, or else the built-in one with its defaults."""
        if name in self.recipes:
            return self.recipes[name]
        if name not in RECIPES and ":" not in name:
            raise unknown("relation", name, dict.fromkeys([*self.recipes, *RECIPES]))
        return make_recipe(name, stored=True)

    def suits(self, name: str) -> bool:
        """Whether the graph has what the relation needs."""
        recipe = self.recipe(name)
        try:
            self.key(recipe)
        except HetgraphError:
            return False
        return True

    def key(self, recipe: Recipe, _within: tuple[str, ...] = ()) -> str:
        """A hash of the recipe, its version and all that it reads. A stored relation with another key is stale."""
        needs = recipe.needs(self.graph)
        if missing := [name for name in needs if name not in self.graph.edge_types]:
            raise HetgraphError(f"The relation {recipe.kind} needs {listing(missing)} edges, and the graph has none.")
        parts = []
        for name in recipe.parts(self.graph):
            if name in _within:
                raise HetgraphError(f"The relation {name} cannot be a part of itself.")
            parts.append(self.key(self.recipe(name), (*_within, name)))
        version = [recipe.version] if recipe.version != 1 else []  # Format 1 stored keys without one.
        text = json.dumps([recipe.to_json(), self.graph.fingerprint(needs), parts, *version])
        return hashlib.sha256(text.encode()).hexdigest()[:32]

    def build(self, recipe: Recipe, name: str | None = None) -> Relation:
        """The relation of any recipe, computed unless it is at hand."""
        name, key = name or recipe.default_name(self.graph), self.key(recipe)
        source, target = (self.graph.nodes[label] for label in recipe.ends(self.graph))
        if (relation := self._built.get(key)) is None:
            if stored := self._stored(key) if self._stored else None:
                self._built.pop(self._read_last, None)
                self._read_last = key
            matrix, origins = stored or self._computed(recipe, name, (len(source), len(target)))
            parts = {part: self.recipes[part] for part in recipe.parts(self.graph) if part in self.recipes}
            description = recipe.describe(self.graph)
            relation = self._built[key] = Relation(
                name, matrix, source, target, recipe, key, description, origins, parts
            )
        return replace(relation, name=name, source=source, target=target)

    def forget(self) -> None:
        """Free the relations that are at hand."""
        self._built.clear()

    def _computed(
        self, recipe: Recipe, name: str, shape: tuple[int, int]
    ) -> tuple[sparse.csr_array, Mapping[str, np.ndarray]]:
        with progress(f"Building {name}"):
            matrix = recipe.compute(self)
            if not isinstance(matrix, sparse.csr_array) or matrix.dtype != float:
                matrix = sparse.csr_array(matrix, dtype=float)
            if matrix.shape != shape:
                raise HetgraphError(f"The relation {name} gave a {matrix.shape} matrix for {shape} nodes.")
            matrix.sum_duplicates()
            return matrix, recipe.origins(self, matrix)
