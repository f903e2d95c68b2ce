"""One step's view of a workspace: its manifest, and the graph, database and relations as they are needed."""

from collections.abc import Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

from hetgraph.base.errors import HetgraphError
from hetgraph.base.progress import note
from hetgraph.base.registry import find_class
from hetgraph.graph import HeteroGraph
from hetgraph.relations.base import Recipe, Relation
from hetgraph.relations.catalog import Relations, stored_recipes
from hetgraph.relations.registry import RECIPES
from hetgraph.workspace.store import Manifest, Store

if TYPE_CHECKING:
    from hetgraph.workspace.database import Database


@dataclass
class Session:
    """The graph is read once, so all that a step does sees the same one."""

    store: Store
    manifest: Manifest
    _stack: ExitStack

    def open_database(self, pin: dict[str, Any]) -> "Database":
        """Connect for the rest of the step."""
        from hetgraph.workspace.database import Database

        return self._stack.enter_context(Database(pin, self.store.folder, self.manifest.id))

    @cached_property
    def database(self) -> "Database | None":
        """The pinned database, if the graph is in Neo4j."""
        return self.open_database(self.manifest.neo4j) if self.manifest.neo4j else None

    def needed_database(self, purpose: str) -> "Database":
        """The pinned database, or an error that says how to get one."""
        if self.database is None:
            raise HetgraphError(
                f"{purpose} needs the graph to be in Neo4j. Put it there with: hetgraph load --neo4j local"
            )
        return self.database

    @cached_property
    def graph(self) -> HeteroGraph:
        """The present graph."""
        return self.database.read() if self.database else self.store.read_graph(self.manifest.graph)

    def relations(self, picked: Iterable[str] | None = None, importing: Iterable[str] = ()) -> Relations:
        """The stored relations that the graph still suits. Fresh ones are read, and stale ones built again.

        A ``module:Class`` is imported only if the user named it, in `picked` or `importing`.
        """
        picked = None if picked is None else list(picked)
        for name in (*(picked or ()), *importing):
            entry = self.manifest.relations.get(name)
            if ":" in name and (not entry or entry["recipe"]["kind"] == name):
                find_class("relation", name, RECIPES, Recipe)
        relations = Relations(self.graph, stored_recipes(self.manifest.relations), shelf=self._shelved)
        for name in [name for name in relations.recipes if not relations.suits(name)]:
            note(f"Leaving out the relation {name}, which the graph no longer suits.")
            del relations.recipes[name]
        if picked is not None:
            relations.pick(picked)
        return relations

    def keep(self, relation: Relation) -> bool:
        """Store a relation, unless it is stored already. Returns whether it was new or stale."""
        entry = self.manifest.relations.get(relation.name, {})
        if entry.get("key") == relation.key and self._shelved(relation.key):
            return False
        self.manifest.relations[relation.name] = {
            "recipe": relation.recipe.to_json(),
            "key": relation.key,
            "edges": relation.matrix.nnz,
            "description": relation.description,
            "file": self.store.write_matrix(relation.matrix, relation.origins),
        }
        return True

    def _shelved(self, key: str) -> Any:
        entry = next((entry for entry in self.manifest.relations.values() if entry["key"] == key), None)
        try:
            return entry and self.store.read_matrix(entry["file"])
        except HetgraphError as error:
            note(f"{error} Building the relation again from its recipe.")
            return None


@contextmanager
def session(store: Store, write: bool = False) -> Iterator[Session]:
    """Begin a step. One that writes holds the lock, and commits when it ends well."""
    with ExitStack() as stack:
        yield Session(store, stack.enter_context(store.change()) if write else store.manifest(), stack)
