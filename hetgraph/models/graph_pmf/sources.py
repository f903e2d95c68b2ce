"""From the edges and relations of any schema to the features that set graph-pmf's priors."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy import sparse

from hetgraph.features import Block, fit_blocks
from hetgraph.graph import HeteroGraph, Hop, Nodes
from hetgraph.graph.schema import ITEM, RATED, USER
from hetgraph.numeric.matrices import normalised, with_data
from hetgraph.numeric.paths.measures import Scoring
from hetgraph.numeric.paths.products import path_top_k
from hetgraph.numeric.topk import top_k
from hetgraph.relations.relation import Relation

USERS, ITEMS = 0, 1
"""The two sides. The model treats them alike, so it keeps their parts in pairs, and ``1 - side`` is the other."""
LABELS = USER, ITEM

MOST_FEATURES = 10
"""What a node keeps of a relation's neighbours, or of the nodes two hops away."""
MOST_WORDS = 30
FEWEST_HOLDERS = 3
"""A word that fewer nodes have can teach little that their own ratings do not."""


@dataclass(frozen=True, eq=False)
class Source:
    """One input of the users or of the items: a row of unit length each, with a column per node labelled `end`.

    It is a walk along edges, a relation, or a property, whose columns are words, categories and the like.
    """

    name: str
    """The edge type that is walked last, the relation, or such as "Item.price"."""
    end: str
    hops: tuple[Hop, ...]
    """The walk from a node to its features. Relations and properties have none."""
    most: int
    """The features that a node keeps, if there are two hops or they are words."""
    stored: sparse.csr_array | None = None
    """The features of a relation, which the graph alone cannot restore."""
    block: Block | None = None
    """How a property becomes features."""

    @property
    def key(self) -> str:
        """What tells it from all others of its side: its walk, such as ``-[MADE_BY]->-[BASED_IN]->``."""
        steps = (f"-[{hop.edge_type}]->" if hop.forward else f"<-[{hop.edge_type}]-" for hop in self.hops)
        return "".join(steps) or f"{'property' if self.block else 'relation'} {self.name}"

    def matrix(self, graph: HeteroGraph) -> sparse.csr_array:
        """The features of all nodes of its side."""
        if self.stored is not None:
            return self.stored
        if self.block:
            return self.encoded(graph.nodes[self.block.label])
        return self.walked(graph, lambda hop: hop.matrix(graph, weighted=True))

    def encoded(self, nodes: Nodes) -> sparse.csr_array:
        """The features of any nodes, from a property."""
        assert self.block
        features = self.block.matrix(HeteroGraph({nodes.label: nodes}, {}))
        if self.block.kind == "text":
            features = normalised(top_k(features, self.most), 2)
        return features.astype(np.float32)

    def walked(self, graph: HeteroGraph, edges: Callable[[Hop], sparse.csr_array]) -> sparse.csr_array:
        """The features of the nodes whose first hop `edges` gives."""
        weights = edges(self.hops[0])
        # A log scale, so that one large count does not drown the rest.
        features = normalised(with_data(weights, np.sign(weights.data) * np.log1p(abs(weights.data))), 2)
        features = with_data(features, features.data.astype(np.float32))
        if len(self.hops) == 1:
            return features
        walk = [abs(features), self.hops[1].matrix(graph)]
        return normalised(path_top_k(walk, Scoring("walk", self.most), skip_self=False), 2)


def edge_sources(graph: HeteroGraph, label: str, most: int) -> list[Source]:
    """A source for each way to leave `label` but RATED, and for each hop onward between nodes of other labels."""
    hops = [hop for hop in _hops(graph) if hop.edge_type != RATED]
    sources = []
    for first in (hop for hop in hops if hop.start == label):
        sources.append(Source(first.edge_type, first.end, (first,), most))
        for second in hops:
            if second.start == first.end and second.start not in LABELS and second.end not in LABELS:
                sources.append(Source(second.edge_type, second.end, (first, second), most))
    return sources


def property_sources(graph: HeteroGraph, label: str, most: int) -> list[Source]:
    """A source for each property that says what nodes have in common."""
    return [Source(block.name, "", (), most, block=block) for block in fit_blocks(graph, label, FEWEST_HOLDERS)]


def relation_source(relation: Relation, label: str, most: int) -> Source | None:
    """The source that a relation gives to `label`, if it touches that label."""
    if label == relation.source.label:
        matrix, end = relation.matrix, relation.target.label
    elif label == relation.target.label:
        matrix, end = relation.matrix.T.tocsr(), relation.source.label
    else:
        return None
    return Source(relation.name, end, (), most, normalised(top_k(matrix, most), 2).astype(np.float32))


def _hops(graph: HeteroGraph) -> list[Hop]:
    """Each edge type in both directions, or in one where they are the same, as with friendship."""
    hops = []
    for name, (source, target) in graph.edge_types.items():
        hops.append(Hop(name, True, source, target))
        if source != target or (graph.matrix(name) != graph.matrix(name).T).nnz:
            hops.append(hops[-1].reversed())
    return hops
