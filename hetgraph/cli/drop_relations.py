"""``hetgraph drop-relations``."""

from typing import Annotated

from typer import Argument

from hetgraph.cli.options import DEFAULT_FOLDER, Folder, Write, open_workspace


def drop_relations(
    names: Annotated[list[str], Argument(help="Built relations.")],
    write: Write = False,
    folder: Folder = DEFAULT_FOLDER,
) -> None:
    """Remove built relations, from Neo4j too."""
    open_workspace(folder).drop_relations(*names, write=write)
