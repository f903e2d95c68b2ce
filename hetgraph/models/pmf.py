"""Probabilistic matrix factorization, and the base of the models that add relation terms to it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy import sparse
from scipy.special import expit, logit

from hetgraph.base.errors import HetgraphError
from hetgraph.base.progress import progress
from hetgraph.base.settings import Settings
from hetgraph.graph import HeteroGraph
from hetgraph.models.biased import BiasedFactorModel
from hetgraph.numeric.factorization import Table, Term, descend
from hetgraph.numeric.matrices import entry_rows
from hetgraph.numeric.vectors import random_vectors
from hetgraph.relations.catalog import Relations
from hetgraph.relations.ratings import rating_matrix, rating_scale

X = dict(margin=0.1, steppow=0.5, relpen=0.0, ctx=1.0, gain=1.0, relload=1.0, off=0.0)


class PMFSettings(Settings):
    """The settings of `PMF`."""

    rank: int = Field(16, ge=1, le=512, description="The length of each latent vector.")
    epochs: int = Field(40, ge=1, description="Passes over the entries of every matrix.")
    learning_rate: float = Field(0.2, gt=0, le=100, description="The size of a gradient step.")
    regularization: float = Field(8.0, ge=0, description="L2 penalty on each vector.")
    degree_power: float = Field(0.1, ge=0, le=1, description="A vector's penalty grows as its degree to this power.")
    biases: bool = Field(True, description="Give each user and item a bias.")
    bias_shrinkage: float = Field(4.0, ge=0, description="L2 penalty on each bias.")
    scaling: Literal["standard", "range", "max"] = Field("standard", description="How ratings are put between 0 and 1.")
    adaptive: bool = Field(True, description="Take smaller steps at busy nodes and in later epochs.")
    spread: float = Field(0.05, gt=0, le=1, description="The standard deviation of the starting vectors.")
    contrast: bool = Field(True, description="Match each edge of a relation with a random non-edge of target 0.")


@dataclass(frozen=True)
class Side:
    name: str
    rows: str
    columns: str
    matrix: sparse.csr_array
    weight: Any


class PMF(BiasedFactorModel):
    """Predicts ``g(U_u · V_i)`` on the rating scale, g being the logistic function."""

    settings_class: ClassVar[type[Settings]] = PMFSettings

    def sides(self, relations: Relations) -> list[Side]:
        return []

    def learn(self, graph: HeteroGraph, relations: Relations) -> None:
        self.keep(*self.factorize(graph, self.sides(relations)))

    def factorize(self, graph: HeteroGraph, sides: Sequence[Side]) -> Any:
        s, ratings, random = self.settings, rating_matrix(graph), np.random.default_rng(self.seed)
        users, items = ratings.shape
        low, high = rating_scale(graph)
        span = high - low or 1.0
        low, span = low - X["margin"] * span, span * (1 + 2 * X["margin"])
        target = (ratings.data - low) / span
        mean, unit = target.mean(), target.std() or 1.0
        offset, gain = float(logit(mean)), float(unit / (mean * (1 - mean)))
        start = {"users": 0, "items": users, "context": users + items}
        size = users + items + users * bool(sides)
        rated = Term(
            entry_rows(ratings), ratings.indices + users, target, np.full(len(target), unit**-2), offset, gain, s.biases
        )
        terms = [
            Term(
                entry_rows(d.matrix) + start[d.rows],
                d.matrix.indices + start[d.columns],
                d.matrix.data,
                np.broadcast_to(d.weight, d.matrix.nnz),
                X["off"],
                X["gain"],
                contrast=s.contrast,
            )
            for d in sides
        ]
        own = rated.load(size) * unit**2
        other = sum(t.load(size) for t in terms) + np.zeros(size)
        penalty = s.regularization * np.maximum(own, 1) ** s.degree_power + X["relpen"] * other
        penalty[users + items :] *= X["ctx"]
        step = (1 + own + X["relload"] * other) ** -X["steppow"]
        f = lambda a: a.astype(np.float32)
        table = Table(
            random_vectors(own + other > 0, s.rank, s.spread, random),
            f(np.zeros(size)),
            f(step),
            f(penalty),
            f(np.full(size, s.bias_shrinkage)),
        )
        rates = s.learning_rate * (1 - np.arange(s.epochs) / s.epochs)
        curve = [span * e[-1] ** 0.5 for e in descend(table, [*terms, rated], rates, random)]
        self.facts = {"link": [low, span, offset, gain], "curve": {"training RMSE": curve}}
        v, b = table.vectors[:, : s.rank], table.biases
        return b[:users], b[users : users + items], v[:users], v[users : users + items]

    def link(self, products: np.ndarray) -> np.ndarray:
        low, span, offset, gain = self.facts["link"]
        return low + span * expit(offset + gain * products)
