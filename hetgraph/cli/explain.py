"""``hetgraph explain``."""

from typing import Annotated

from typer import Argument

from hetgraph.cli.options import DEFAULT_FOLDER, Folder, Json, Trained, open_workspace
from hetgraph.cli.output import print_json, say


def explain(
    user: Annotated[str, Argument(help="A user's id or name.")],
    item: Annotated[str, Argument(help="An item's id or name.")],
    model: Trained = None,
    folder: Folder = DEFAULT_FOLDER,
    as_json: Json = False,
) -> None:
    """Show the paths behind a recommendation, in words and as Cypher."""
    explanation = open_workspace(folder).explain(user, item, model)
    if as_json:
        print_json(explanation.to_json())
    else:
        say(str(explanation))
