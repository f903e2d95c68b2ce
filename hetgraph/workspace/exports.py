"""Exports: sparse matrices and tables for other tools, from which a model can also be trained."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from functools import partial
from pathlib import Path
from typing import Any, BinaryIO

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hetgraph.base.csv import write_csv
from hetgraph.base.errors import HetgraphError, unknown
from hetgraph.base.files import read_table, reading, write_table
from hetgraph.base.folders import MANIFEST
from hetgraph.base.outputs import file_name, read_folder, replacing
from hetgraph.graph import HeteroGraph
from hetgraph.graph.schema import RATED
from hetgraph.graph.tables import from_tables, to_tables
from hetgraph.relations.catalog import Chosen, Relations, stored_recipes

FORMATS = ("npz", "graphml")


def export(
    graph: HeteroGraph, folder: str | Path, relations: Relations | Chosen | None = None, format: str = "npz"
) -> list[str]:
    """Write the graph and its relations in a folder, replacing an earlier export there. Returns the files' names.

    Parameters
    ----------
    graph
        The data.
    folder
        Where to write. It must be new, empty or an earlier export.
    relations
        Names, recipes or built relations, each written as a SciPy matrix.
    format
        "npz", or "graphml" to add ``graph.graphml`` to the matrices and tables.

    Examples
    --------
    >>> "diffusion.npz" in hg.export(hg.read("sample"), "matrices", ["diffusion"])
    True
    """
    with exported(graph, Path(folder), relations, format) as names:
        return names


def exported(
    graph: HeteroGraph, folder: Path, relations: Relations | Chosen | None, format: str = "npz"
) -> AbstractContextManager[list[str]]:
    """`export`, which takes effect only once the block has ended well."""
    if format not in FORMATS:
        raise unknown("export format", format, FORMATS)
    known = Relations.of(graph, relations)
    header, tables = to_tables(graph)
    names = [f"nodes.{file_name(label, '')}" for label in graph.nodes] + [
        f"edges.{file_name(name, '')}" for name in graph.events
    ]
    header["files"] = {table: f"{name}.parquet" for table, name in zip(tables, names, strict=True)}
    files: dict[str, Callable[[BinaryIO], object]] = {}
    if RATED in graph.edges:
        files["ratings.npz"] = partial(sparse.save_npz, matrix=graph.matrix(RATED, weighted=True), compressed=False)
    entries: dict[str, dict[str, Any]] = {}
    for name in known.recipes:
        relation = known[name]
        if (file := file_name(name, ".npz")) in files:
            raise HetgraphError(f"A relation called {name!r} cannot be exported beside the ratings. Rename it.")
        ends = {"rows": relation.source.label, "columns": relation.target.label}
        entries[name] = {"file": file, **ends, "recipe": relation.recipe.to_json(), "key": relation.key}
        files[file] = partial(_write_matrix, known, name)
        if relation.subnet_scores:
            entries[name]["origins"] = file_name(name, ".origins.parquet")
            files[entries[name]["origins"]] = partial(_write_origins, known, name)
    for label, nodes in graph.nodes.items():
        shown = {"id": nodes.ids.to_pandas(), "name": nodes.name_of(np.arange(len(nodes)))}
        frame = pd.DataFrame({key: column for key, column in shown.items() if key in nodes.table.column_names})
        files[file_name(label, ".csv")] = partial(write_csv, frame=frame)
    files |= {header["files"][name]: partial(write_table, table=table) for name, table in tables.items()}
    if format == "graphml":
        from hetgraph.relations.graphml import write_graphml

        files["graph.graphml"] = partial(write_graphml, relations=known)
    return replacing(folder, "export", {"graph": header, "relations": entries}, files)


def read_export(folder: str | Path) -> Relations:
    """The relations of an export, with its graph as ``.graph``.

    Parameters
    ----------
    folder
        What `export` wrote, in this release or an earlier one.

    Examples
    --------
    >>> _ = hg.export(hg.read("sample"), "matrices", ["diffusion"])
    >>> relations = hg.read_export("matrices")
    >>> list(relations), len(relations.graph.nodes["Item"])
    (['diffusion'], 360)
    """
    folder = Path(folder)
    header, files = read_folder(folder, "export")

    def table(name: str) -> pa.Table:
        return read_table(files[name].reader())

    def stored_relation(key: str) -> Any:
        entry = next((entry for entry in header["relations"].values() if entry["key"] == key), None)
        if entry is None:
            return None
        with reading(file := files[entry["file"]]):
            (matrix := sparse.load_npz(file.reader())).check_format()
            origins = table(entry["origins"]) if "origins" in entry else pa.table({})
            return matrix, {name: origins[name].to_numpy() for name in origins.column_names}

    with reading(folder / MANIFEST):
        graph = from_tables(header["graph"], {name: table(file) for name, file in header["graph"]["files"].items()})
        recipes = stored_recipes(header["relations"])
    return Relations(graph, recipes, stored=stored_relation)


def _write_matrix(relations: Relations, name: str, file: BinaryIO) -> None:
    """The relation is looked up only now, so that stored ones are never all in memory."""
    sparse.save_npz(file, relations[name].matrix, compressed=False)


def _write_origins(relations: Relations, name: str, file: BinaryIO) -> None:
    write_table(file, pa.table(dict(relations[name].origins)))
