"""Meta-paths: ``U-I-U``, ``User-Item-Tag-Item-User`` or ``User-[TRUSTS]->User<-[TRUSTS]-User``."""

import re
from dataclasses import dataclass
from itertools import islice, product

from scipy import sparse

from hetgraph.base.errors import HetgraphError, listing, unknown
from hetgraph.graph.core import HeteroGraph
from hetgraph.graph.schema import ITEM, TAG, USER

MAX_HOPS = 12

_NAME = r"(?:`(?:[^`]|``)+`|\w+)"
_NODE = re.compile(rf"\s*(?:\(\s*:?\s*({_NAME})\s*\)|({_NAME}))\s*")
_LINK = re.compile(rf"(<?)-(?:\[\s*:?\s*({_NAME})\s*\]-|-)?(>?)")


@dataclass(frozen=True)
class Hop:
    """One step along an edge type, with it (`forward`) or against it, from the label `start` to the label `end`."""

    edge_type: str
    forward: bool
    start: str
    end: str

    def reversed(self) -> "Hop":
        """The same step, taken back."""
        return Hop(self.edge_type, not self.forward, self.end, self.start)

    def matrix(self, graph: HeteroGraph, weighted: bool = False) -> sparse.csr_array:
        """The start-by-end matrix of the step."""
        matrix = graph.matrix(self.edge_type, weighted)
        return matrix if self.forward else matrix.T.tocsr()


@dataclass(frozen=True)
class MetaPath:
    """A sequence of hops. ``str`` gives the explicit form, which parses back to it."""

    hops: tuple[Hop, ...]

    @property
    def start(self) -> str:
        """The label at which walks begin."""
        return self.hops[0].start

    @property
    def end(self) -> str:
        """The label at which walks end."""
        return self.hops[-1].end

    @property
    def labels(self) -> list[str]:
        """The labels along the path."""
        return [self.start, *(hop.end for hop in self.hops)]

    @property
    def symmetric(self) -> bool:
        """Whether the second half retraces the first."""
        return self.hops == tuple(hop.reversed() for hop in self.hops[::-1])

    def __str__(self) -> str:
        arrows = (("-[{}]->" if hop.forward else "<-[{}]-").format(quoted(hop.edge_type)) for hop in self.hops)
        return quoted(self.start) + "".join(
            arrow + quoted(hop.end) for arrow, hop in zip(arrows, self.hops, strict=True)
        )


def quoted(name: str) -> str:
    """A label or edge type as it is written in a meta-path."""
    return name if re.fullmatch(r"\w+", name) else "`" + name.replace("`", "``") + "`"


def parse_metapath(text: str, graph: HeteroGraph) -> MetaPath:
    """Read a meta-path against the schema of a graph. Labels may be shortened, and edge types left out, if clear."""
    names, links = _split(text)
    if not links and 1 < len(names[0]) <= MAX_HOPS + 1 and names[0].isupper():  # As papers write it: APVPA.
        names, links = list(names[0]), [("", None, "")] * (len(names[0]) - 1)
    if not 1 <= len(links) <= MAX_HOPS:
        raise HetgraphError(f"A meta-path has 1 to {MAX_HOPS} hops, such as U-I-U. This one has {len(links)}.")
    labels = [_label(name, graph) for name in names]
    choices = [_hops(graph, labels[at], labels[at + 1], link, 2 * at < len(links)) for at, link in enumerate(links)]
    paths = [MetaPath(hops) for hops in islice(product(*choices), 64)]
    if len(paths) > 1:
        forms = "\n  ".join(map(str, sorted(paths, key=lambda path: not path.symmetric)[:6]))
        raise HetgraphError(f"The meta-path {text!r} is ambiguous. Write one such as:\n  {forms}")
    return paths[0]


def _split(text: str) -> tuple[list[str], list[tuple[str, str | None, str]]]:
    """The node names, and for each link its left arrowhead, edge type and right arrowhead."""
    names: list[str] = []
    links: list[tuple[str, str | None, str]] = []
    at = 0
    while node := _NODE.match(text, at):
        names.append(_unquoted(node[1] or node[2]))
        if (at := node.end()) == len(text):
            return names, links
        if not (link := _LINK.match(text, at)) or (link[1] and link[3]):
            break
        links.append((link[1], link[2] and _unquoted(link[2]), link[3]))
        at = link.end()
    raise HetgraphError(
        f"Cannot read the meta-path {text[:200]!r} at character {at + 1}. "
        "Write it like U-I-U or User-[TRUSTS]->User<-[TRUSTS]-User."
    )


def _unquoted(name: str) -> str:
    return name[1:-1].replace("``", "`") if name.startswith("`") else name


def _label(name: str, graph: HeteroGraph) -> str:
    begun = [label for label in graph.nodes if label.casefold().startswith(name.casefold())]
    for matches in (
        [label for label in begun if label == name],
        [label for label in begun if len(label) == len(name)],
        [label for label in begun if label in (USER, ITEM, TAG)],
        begun,
    ):
        if len(matches) == 1:
            return matches[0]
    if begun:
        raise HetgraphError(f"In the meta-path, {name!r} could be {listing(begun)}. Write the node type out.")
    raise unknown("node type in the meta-path:", name, graph.nodes)


def _hops(graph: HeteroGraph, start: str, end: str, link: tuple[str, str | None, str], outward: bool) -> list[Hop]:
    """The hops that a link could mean."""
    backward, name, forward = link
    types = graph.edge_types
    if name is not None:
        named = [name] if name in types else [known for known in types if known.casefold() == name.casefold()]
        if not named:
            raise unknown("edge type in the meta-path:", name, types)
        types = {known: types[known] for known in named}
    hops = []
    for edge_type, ends in types.items():
        ways = [True] * (ends == (start, end) and not backward) + [False] * (ends == (end, start) and not forward)
        if len(ways) == 2 and _mutual(graph.matrix(edge_type, weighted=True)):
            ways = [outward]
        hops += [Hop(edge_type, way, start, end) for way in ways]
    if not hops:
        schema = (MetaPath((Hop(edge_type, True, *ends),)) for edge_type, ends in graph.edge_types.items())
        raise HetgraphError(
            f"In the meta-path, no such edge leads from {start} to {end}. The graph has {listing(schema, 20)}."
        )
    return hops


def _mutual(matrix: sparse.csr_array) -> bool:
    """Whether direction makes no difference, as with friendship."""
    return not (matrix != matrix.T).nnz
