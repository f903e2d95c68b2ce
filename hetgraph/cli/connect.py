"""``hetgraph connect``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hetgraph.base.progress import note
from hetgraph.cli.options import DEFAULT_FOLDER, Folder, Json, open_workspace
from hetgraph.cli.output import print_facts, print_json


def connect(
    uri: Annotated[str, Argument(help="Such as bolt://localhost:7687, or local. The password is NEO4J_PASSWORD.")],
    mapping: Annotated[Path, Option(metavar="FILE", help="Which labels and types are users, items and ratings.")],
    replace: Annotated[bool, Option("--replace", help="Start the workspace afresh.")] = False,
    folder: Folder = DEFAULT_FOLDER,
    as_json: Json = False,
) -> None:
    """Attach a graph that is already in Neo4j. Only --write ever changes it.

    The mapping is TOML (or a .json file) such as:

    \b
      [nodes]
      User = { label = "Person", key = "email" }
      Item = { label = "Book", key = "isbn", name = "title" }
      [edges]
      RATED = { type = "REVIEWED", rating = "stars" }
    """
    (print_json if as_json else print_facts)(open_workspace(folder).connect(uri, mapping, replace=replace))
    note("Attached read-only. To store results in Neo4j, give --write to build-relations or recommend.")
