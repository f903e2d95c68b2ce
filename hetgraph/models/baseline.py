"""The mean and two biases: the predictor that every other should beat."""

from collections.abc import Mapping
from typing import Any, ClassVar

import numpy as np
from pydantic import Field

from hetgraph.base.settings import Settings
from hetgraph.graph import HeteroGraph
from hetgraph.models.biased import BiasedFactorModel
from hetgraph.numeric.matrices import entry_rows
from hetgraph.relations.catalog import Relations
from hetgraph.relations.ratings import rating_matrix

_FIRST_GUESS = 5.0
_TINY = 1e-12


class BaselineSettings(Settings):
    """The settings of `Baseline`."""

    epochs: int = Field(15, ge=1, description="Rounds of solving for the item biases and then the user biases.")
    user_shrinkage: float | None = Field(None, ge=0, description="L2 penalty on a user's bias. By default, estimated.")
    item_shrinkage: float | None = Field(None, ge=0, description="L2 penalty on an item's bias. By default, estimated.")


class Baseline(BiasedFactorModel):
    """Predicts the mean rating plus a bias of the user and one of the item.

    A penalty that is not given is estimated by empirical Bayes: the variance of the noise over that of the biases.
    """

    settings_class = BaselineSettings
    presets: ClassVar[Mapping[str, Mapping[str, Any]]] = {
        "paper": {"epochs": 1, "user_shrinkage": 10, "item_shrinkage": 25}
    }
    search: ClassVar[Mapping[str, list[Any]]] = {"user_shrinkage": [2, 5, 15], "item_shrinkage": [2, 5, 15]}

    def learn(self, graph: HeteroGraph, relations: Relations) -> None:
        ratings = rating_matrix(graph)
        nodes = entry_rows(ratings).astype(np.intp), ratings.indices.astype(np.intp)
        counts = [np.bincount(rows, minlength=size) for rows, size in zip(nodes, ratings.shape, strict=True)]
        given = self.settings.user_shrinkage, self.settings.item_shrinkage
        penalties = [_FIRST_GUESS if penalty is None else penalty for penalty in given]
        biases, freedom, curve = [np.zeros(size) for size in ratings.shape], [0.0, 0.0], []
        errors = ratings.data - (mean := float(ratings.data.mean()))
        for _ in range(self.settings.epochs):
            for side in 1, 0:
                precision = np.maximum(counts[side] + penalties[side], _TINY)
                solved = (np.bincount(nodes[side], errors, len(precision)) + counts[side] * biases[side]) / precision
                errors -= (solved - biases[side])[nodes[side]]
                biases[side], freedom[side] = solved, float((counts[side] / precision).sum())
            squares = float(np.square(errors).sum())
            noise = squares / max(len(errors) - sum(freedom), 1)
            for side in 0, 1:
                if given[side] is None:
                    estimate = noise * freedom[side] / max(np.square(biases[side]).sum(), _TINY)
                    penalties[side] = float(np.clip(estimate, 0.1, 1000))
            curve.append((squares / len(errors)) ** 0.5)
        self.keep(biases[0], biases[1], np.empty((len(biases[0]), 0)), np.empty((len(biases[1]), 0)))
        self.facts = {"mean": mean, "shrinkage": penalties, "curve": {"training RMSE": curve}}
