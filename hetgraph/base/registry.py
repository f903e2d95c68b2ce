"""Finds built-in classes by name, importing only the one asked for, and users' own as ``module:Class``."""

import pkgutil
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from hetgraph.base.errors import HetgraphError, unknown


def find_class(what: str, name: str, built_in: Mapping[str, str], base: type, stored: bool = False) -> Any:
    """The subclass of `base` with this name. A name that was `stored` in a file never causes an import."""
    if name in built_in:
        return pkgutil.resolve_name(built_in[name])
    if ":" not in name:
        raise unknown(what, name, built_in)
    module, _, qualified = name.partition(":")
    if stored:
        found = vars(sys.modules[module]).get(qualified) if module in sys.modules else None
        if found is None:
            raise HetgraphError(
                f"The {what} {name} is not part of hetgraph, and opening a file runs no code. "
                f"Name it on the command line, or import {module} first in Python."
            )
    else:
        if str(Path.cwd()) not in sys.path:
            sys.path.append(str(Path.cwd()))
        try:
            found = pkgutil.resolve_name(name)
        except (ImportError, AttributeError, ValueError) as error:
            raise HetgraphError(f"Cannot import the {what} {name}: {error}.") from error
    if not (isinstance(found, type) and issubclass(found, base)):
        raise HetgraphError(f"{name} is not a subclass of hetgraph.{base.__name__}.")
    return found


def class_name(cls: type, built_in: Mapping[str, str]) -> str:
    """The name under which `find_class` finds a class."""
    place = f"{cls.__module__}:{cls.__qualname__}"
    return next((name for name, known in built_in.items() if known == place), place)
