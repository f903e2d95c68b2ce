"""``hetgraph export``."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from hetgraph.cli.options import DEFAULT_FOLDER, Folder, Json, computing, open_workspace, shared
from hetgraph.cli.output import print_json, say


@shared(computing)
def export(
    target: Annotated[Path, Argument(metavar="DIR", help="Where to write. Only an earlier export is overwritten.")],
    form: Annotated[str, Option("--format", help="npz, or graphml to add graph.graphml.")] = "npz",
    folder: Folder = DEFAULT_FOLDER,
    as_json: Json = False,
) -> None:
    """Write ratings and relations as SciPy matrices, with their ids."""
    files = open_workspace(folder).export(target, form)
    if as_json:
        print_json({"folder": target, "files": files})
    else:
        say(f"Wrote in {target}: {', '.join(files)}")
