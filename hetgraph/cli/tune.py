"""``hetgraph tune``."""

from typing import Annotated

from typer import Argument, Option

from hetgraph.cli.options import (
    DEFAULT_FOLDER,
    Folder,
    Inputs,
    Json,
    Seed,
    Set,
    computing,
    input_names,
    key_values,
    open_workspace,
    shared,
)
from hetgraph.cli.output import print_json, print_table, say


@shared(computing)
def tune(
    model: Annotated[str | None, Argument(help="The name of a model, or module:Class.")] = None,
    method: Annotated[str, Option(help="grid, or swarm to search between the values.")] = "grid",
    search: Annotated[list[str] | None, Option(metavar="KEY=A,B,C", help="Values to try. Repeat for more.")] = None,
    changes: Set = None,
    relations: Inputs = None,
    seed: Seed = 0,
    folder: Folder = DEFAULT_FOLDER,
    as_json: Json = False,
) -> None:
    """Search a model's settings on a validation split, for train --tuned."""
    space = {key: values.split(",") if values else [None] for key, values in key_values(search).items()}
    found = open_workspace(folder).tune(
        model, settings=key_values(changes), relations=input_names(relations), seed=seed, method=method, space=space
    )
    if as_json:
        print_json({"model": found.model.name, "best": found.best, "metric": found.metric, "trials": found.trials})
    else:
        print_table(found.trials, f"{found.model.name} on validation data, best first")
        say(f"To use the best: hetgraph train {found.model.name} --tuned")
