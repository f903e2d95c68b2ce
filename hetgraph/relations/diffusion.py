"""Diffusion between items on the bipartite graph of ratings."""

from pydantic import Field

from hetgraph.engines.query import PathQuery
from hetgraph.graph import HeteroGraph, parse_metapath
from hetgraph.graph.schema import ITEM, RATED
from hetgraph.numeric.measures import Scoring
from hetgraph.relations.base import PathRecipe


class Diffusion(PathRecipe):
    """The share of an item's resource that reaches another through the users who rated both.

    The source j is the row: ``W[j,i] = Σ_u A[u,i] A[u,j] / (k(u) k(j)^λ k(i)^(1-λ))``.
    """

    hybrid: float = Field(1.0, ge=0, le=1, description="λ: 1 is mass diffusion and 0 is heat conduction.")
    min_overlap: int = Field(1, ge=1, description="The fewest users that two items must share.")

    def query(self, graph: HeteroGraph) -> PathQuery | None:
        path = parse_metapath("Item<-[RATED]-User-[RATED]->Item", graph)
        measure = "walk" if self.hybrid == 1 else "hybrid"
        return PathQuery(path, Scoring(measure, self.top_k, self.min_overlap, parameter=1 - self.hybrid))

    def ends(self, graph: HeteroGraph) -> tuple[str, str]:
        return ITEM, ITEM

    def needs(self, graph: HeteroGraph) -> list[str]:
        return [RATED]
