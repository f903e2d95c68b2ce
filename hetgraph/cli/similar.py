"""``hetgraph similar``."""

from typing import Annotated

from typer import Argument, Option

from hetgraph.base.progress import note
from hetgraph.cli.options import (
    DEFAULT_FOLDER,
    Count,
    Folder,
    Json,
    Measure,
    Weighted,
    computing,
    given,
    open_workspace,
    shared,
)
from hetgraph.cli.output import print_json, print_table, say


@shared(computing)
def similar(
    node: Annotated[str, Argument(metavar="ID", help="An id, or else a name.")],
    relation: Annotated[str | None, Option(help="A relation, built or built-in.")] = None,
    metapath: Annotated[str | None, Option(metavar="PATH", help="A meta-path. By default U-I-U or I-U-I.")] = None,
    measure: Measure = None,
    weighted: Weighted = False,
    label: Annotated[str | None, Option("--type", help="The node's type, where several have that id.")] = None,
    k: Count = 10,
    folder: Folder = DEFAULT_FOLDER,
    as_json: Json = False,
) -> None:
    """Show the nodes nearest to one node."""
    options = given(relation=relation, measure=measure, weighted=weighted, label=label)
    found = open_workspace(folder).similar(node, metapath, k=k, **options)
    if as_json:
        note(found.attrs["description"])
        print_json(found)
    elif found.empty:
        say(f"{found.attrs['description']}\nNo path leads to another node.")
    else:
        print_table(found, found.attrs["description"])
