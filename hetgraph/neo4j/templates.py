"""The Cypher text in the sub-folders of ``cypher/``, whose ``<<slots>>`` take quoted names and clauses."""

import re
from functools import cache
from importlib import resources


def template(path: str, /, **slots: str) -> str:
    """The query in ``cypher/<path>.cypher``. What fills a slot is not searched for further slots."""
    return re.sub(r"<<(\w+)>>", lambda slot: slots[slot[1]], _text(path))


@cache
def _text(path: str) -> str:
    text = resources.files("hetgraph.queries").joinpath(f"{path}.cypher").read_text(encoding="utf-8")
    return re.sub(r"(?m)^//.*\n", "", text)
