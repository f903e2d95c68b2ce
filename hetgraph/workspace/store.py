"""The files of a workspace.

Data files get new names and never change. Replacing the manifest, which names them, is the one step that commits.
"""

import re
import secrets
import uuid
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field, fields
from pathlib import Path
from typing import Any

from scipy import sparse

from hetgraph.base.errors import HetgraphError
from hetgraph.base.files import (
    atomic,
    read_arrays,
    read_header,
    read_table,
    reading,
    write_arrays,
    write_header,
    write_table,
)
from hetgraph.base.folders import MANIFEST, locked
from hetgraph.graph import HeteroGraph
from hetgraph.graph.tables import from_tables, to_tables

_OURS = re.compile(r"\.?(nodes|edges|relation|model)-[0-9a-f]{16}\.(parquet|npz)(\.[0-9a-f]{8}\.draft)?")


@dataclass
class Manifest:
    """What a workspace holds."""

    id: str = field(default_factory=lambda: uuid.uuid4().hex)
    graph: dict[str, Any] | None = None
    """The header of the graph and its ``files``, unless it is in Neo4j."""
    neo4j: dict[str, Any] | None = None
    """The pinned server and database, if the graph is there."""
    relations: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name: ``recipe``, ``key``, ``edges``, ``description`` and ``file``."""
    models: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By name, oldest first: the ``fingerprint`` of the training graph, and ``file``."""
    tuned: dict[str, dict[str, Any]] = field(default_factory=dict)
    """By model name, the settings that `tune` found."""

    def files(self) -> set[str]:
        """The data files in use."""
        entries = (*self.relations.values(), *self.models.values())
        return {*(self.graph["files"].values() if self.graph else ()), *(entry["file"] for entry in entries)}


@dataclass(frozen=True)
class Store:
    """Reads and writes the folder of one workspace."""

    folder: Path

    def manifest(self) -> Manifest:
        """The present manifest, or an empty one."""
        if not (path := self.folder / MANIFEST).exists():
            return Manifest()
        header = read_header(path, "workspace")
        with reading(path):
            manifest = Manifest(**{part.name: header[part.name] for part in fields(Manifest)})
            if not all(map(_OURS.fullmatch, manifest.files())):
                raise ValueError("it names a file that hetgraph would not write")
        return manifest

    @contextmanager
    def change(self) -> Iterator[Manifest]:
        """Be the only writer, and commit the manifest if the block ends well. Files no longer in use then go."""
        self.manifest()
        with locked(self.folder):
            manifest = self.manifest()
            try:
                yield manifest
                self.commit(manifest)
            finally:
                used = self.manifest().files()
                for path in self.folder.glob(f".{MANIFEST}.*.draft"):
                    path.unlink()
                for path in self.folder.glob("data/*"):
                    if _OURS.fullmatch(path.name) and path.name not in used:
                        with suppress(OSError):  # Windows keeps a file that a reader has open.
                            path.unlink()

    def commit(self, manifest: Manifest) -> None:
        """Inside `change`, make the manifest the present one."""
        if manifest != self.manifest():
            write_header(self.folder / MANIFEST, "workspace", asdict(manifest))

    def path(self, name: str) -> Path:
        """Where a data file is."""
        return self.folder / "data" / name

    def new_file(self, kind: str, ending: str) -> Path:
        """An unused name for a data file."""
        (self.folder / "data").mkdir(exist_ok=True)
        return self.path(f"{kind}-{secrets.token_hex(8)}.{ending}")

    def write_graph(self, graph: HeteroGraph) -> dict[str, Any]:
        """Write a graph's files, and return its entry for the manifest."""
        header, tables = to_tables(graph)
        paths = {name: self.new_file(name.partition("-")[0], "parquet") for name in tables}
        for name, table in tables.items():
            with atomic(paths[name]) as file:
                write_table(file, table)
        return {**header, "files": {name: path.name for name, path in paths.items()}}

    def read_graph(self, entry: Mapping[str, Any] | None) -> HeteroGraph:
        """The graph of a manifest's entry."""
        if entry is None:
            raise HetgraphError(
                f"There is no graph in the workspace {self.folder}. "
                "Load one (hetgraph load sample), or name another workspace with -w."
            )
        tables = {}
        for name, file in entry["files"].items():
            with reading(self.path(file)), self.path(file).open("rb") as opened:
                tables[name] = read_table(opened)
        with reading(self.folder / MANIFEST):
            return from_tables(entry, tables)

    def write_matrix(self, matrix: sparse.csr_array, origins: Mapping[str, Any]) -> str:
        """Write a relation's file, and return its name."""
        arrays = {"matrix": matrix, **{f"origin-{at}": mask for at, mask in enumerate(origins.values())}}
        write_arrays(path := self.new_file("relation", "npz"), "relation", {"origins": list(origins)}, arrays)
        return path.name

    def read_matrix(self, name: str) -> tuple[sparse.csr_array, dict[str, Any]]:
        """The matrix and origins in a relation's file."""
        header, arrays = read_arrays(self.path(name), "relation")
        return arrays["matrix"], {subnet: arrays[f"origin-{at}"] for at, subnet in enumerate(header["origins"])}
