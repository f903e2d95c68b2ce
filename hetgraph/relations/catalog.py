"""The relations of one graph, built when they are first needed."""

import hashlib
import json
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any

from scipy import sparse

from hetgraph.base.errors import HetgraphError, listing, unknown
from hetgraph.base.progress import note, progress
from hetgraph.base.registry import find_class
from hetgraph.engines.query import Engine
from hetgraph.engines.sparse import SparseEngine
from hetgraph.graph import HeteroGraph
from hetgraph.relations.base import Recipe, Relation
from hetgraph.relations.registry import RECIPES, USUAL

Chosen = Iterable[str | Recipe | Relation] | Mapping[str, Recipe | Relation]
"""Relations as a caller may give them: by name, by recipe, or already built."""

Shelf = Callable[[str], tuple[sparse.csr_array, Mapping[str, Any]] | None]
"""Looks up the matrix and origins that were stored under a key."""


def make_recipe(kind: str, settings: Mapping[str, Any] | None = None, stored: bool = False) -> Recipe:
    """The recipe of a built-in kind or of a ``module:Class``."""
    return find_class("relation", kind, RECIPES, Recipe, stored)(**(settings or {}))


def stored_recipes(entries: Mapping[str, Mapping[str, Any]]) -> dict[str, Recipe]:
    """The recipes of a manifest's relations, but for users' own whose class has not been imported."""
    recipes = {}
    for name, entry in entries.items():
        try:
            recipes[name] = make_recipe(**entry["recipe"], stored=True)
        except HetgraphError as error:
            note(f"Leaving out the relation {name}. {error}")
    return recipes


def build_relation(graph: HeteroGraph, kind: str, **settings: Any) -> Relation:
    """Build a relation of a built-in kind, such as "co-rating", "diffusion" or "social"."""
    return make_recipe(kind, settings).build(graph)


class Relations:
    """Named recipes on a graph. ``relations[name]`` builds a relation once; a built-in name needs no recipe.

    Iterating gives the names of the recipes that were chosen.
    """

    def __init__(
        self, graph: HeteroGraph, chosen: Chosen = (), engine: Engine | None = None, shelf: Shelf | None = None
    ) -> None:
        self.graph = graph
        self.engine = engine or SparseEngine(graph)
        self.recipes: dict[str, Recipe] = {}
        self.picked: list[str] | None = None
        """The names that the user picked as a model's inputs, if not all of `recipes`."""
        self._shelf = shelf
        self._built: dict[str, Relation] = {}
        self._given: list[str] = []
        chosen = [chosen] if isinstance(chosen, str | Recipe | Relation) else chosen
        for name, given in chosen.items() if isinstance(chosen, Mapping) else ((None, given) for given in chosen):
            if isinstance(given, Relation):
                self._built[given.key] = given
                self.recipes = {**given.parts, **self.recipes}
                name, given = name or given.name, given.recipe
            recipe = make_recipe(given) if isinstance(given, str) else given
            self._given.append(name or recipe.default_name(graph))
            self.recipes[self._given[-1]] = recipe

    @classmethod
    def of(cls, graph: HeteroGraph, relations: "Relations | Chosen | None") -> "Relations":
        """Whatever a caller gave, as relations of this graph. Those built on other data are built again."""
        if isinstance(relations, Relations):
            return relations if relations.graph is graph else relations.replay(graph)
        found = cls(graph, relations or ())
        found.picked = None if relations is None else found._given
        return found

    def __iter__(self) -> Iterator[str]:
        return iter(self.recipes if self.picked is None else self.picked)

    def __getitem__(self, name: str) -> Relation:
        return self.build(self.recipe(name), name)

    def __repr__(self) -> str:
        return f"<Relations: {listing(self) or 'none chosen'}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """Only the graph and the recipes travel to a Dask worker."""
        return Relations, (self.graph, self.recipes), {"picked": self.picked}

    def recipe(self, name: str) -> Recipe:
        """The chosen recipe of this name, or else the built-in one with its defaults."""
        if name in self.recipes:
            return self.recipes[name]
        if name not in RECIPES and ":" not in name:
            raise unknown("relation", name, dict.fromkeys([*self.recipes, *RECIPES]))
        return make_recipe(name, stored=True)

    def replay(self, graph: HeteroGraph) -> "Relations":
        """The same recipes on another graph, such as a training fold, leaving out those that it cannot serve."""
        other = Relations(graph, self.recipes)
        other.recipes = {name: recipe for name, recipe in self.recipes.items() if other.suits(name)}
        other.picked = None if self.picked is None else [name for name in self.picked if name in other.recipes]
        return other

    def pick(self, names: Iterable[str]) -> None:
        """Make these, and no others, a model's inputs. The rest can still be looked up by name."""
        self.picked = list(names)
        for name in self.picked:
            self.recipes[name] = self.recipes.get(name) or (make_recipe(name) if ":" in name else self.recipe(name))
            self.key(self.recipes[name])

    def suits(self, name: str) -> bool:
        """Whether the graph has what the relation needs."""
        recipe = self.recipe(name)
        try:
            self.key(recipe)
        except HetgraphError:
            return False
        return True

    def usual(self) -> list[str]:
        """The names of the usual relations that suit the graph."""
        return [name for name in USUAL if self.suits(name)]

    def unusual(self) -> list[str]:
        """The inputs of a model that walks the graph itself. The usual relations add little to it, unless picked."""
        return [name for name in self if self.picked is not None or name not in USUAL]

    def key(self, recipe: Recipe, _within: tuple[str, ...] = ()) -> str:
        """A hash of the recipe and of all that it reads. A stored relation with another key is stale."""
        needs = recipe.needs(self.graph)
        if missing := [name for name in needs if name not in self.graph.edge_types]:
            raise HetgraphError(f"The relation {recipe.kind} needs {listing(missing)} edges, and the graph has none.")
        parts = []
        for name in recipe.parts(self.graph):
            if name in _within:
                raise HetgraphError(f"The relation {name} cannot be a part of itself.")
            parts.append(self.key(self.recipe(name), (*_within, name)))
        return hashlib.sha256(
            json.dumps([recipe.to_json(), self.graph.fingerprint(needs), parts]).encode()
        ).hexdigest()[:32]

    def build(self, recipe: Recipe, name: str | None = None) -> Relation:
        """The relation of any recipe, computed unless it is at hand."""
        name, key = name or recipe.default_name(self.graph), self.key(recipe)
        source, target = (self.graph.nodes[label] for label in recipe.ends(self.graph))
        if key not in self._built:
            if not (stored := self._shelf and self._shelf(key)):
                with progress(f"Building {name}"):
                    matrix = self._checked(recipe.compute(self), name, len(source), len(target))
                    stored = matrix, recipe.origins(self, matrix)
            parts = {part: self.recipes[part] for part in recipe.parts(self.graph) if part in self.recipes}
            description = recipe.describe(self.graph)
            self._built[key] = Relation(name, stored[0], source, target, recipe, key, description, stored[1], parts)
        return replace(self._built[key], name=name, source=source, target=target)

    @staticmethod
    def _checked(matrix: Any, name: str, height: int, width: int) -> sparse.csr_array:
        if not isinstance(matrix, sparse.csr_array) or matrix.dtype != float:
            matrix = sparse.csr_array(matrix, dtype=float)
        if matrix.shape != (height, width):
            raise HetgraphError(f"The relation {name} gave a {matrix.shape} matrix for {(height, width)} nodes.")
        matrix.sum_duplicates()
        return matrix
