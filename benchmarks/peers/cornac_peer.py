"""Cornac's PMF and SoRec. This runs in the peers' environment and does not import hetgraph.

Each function returns a prediction for every test pair and the seconds that `fit` took. Cornac's own evaluator drops
pairs with an unknown user or item. Here they get the mean rating, as from its `rate`. Settings not given are its
defaults.
"""

import time

import cornac
import numpy as np
from scipy.special import expit


def pmf(users, items, ratings, test_users, test_items, rank=5, epochs=100, seed=0):
    """PMF with the logistic link."""
    model = cornac.models.PMF(k=rank, max_iter=epochs, seed=seed)
    return _fit_predict(model, _dataset(users, items, ratings, seed), test_users, test_items)


def sorec(users, items, ratings, trusters, trustees, test_users, test_items, rank=5, epochs=100, seed=0):
    """SoRec. Cornac fits only the links between users who have ratings."""
    train = _dataset(users, items, ratings, seed)
    links = [(*pair, 1.0) for pair in zip(_plain(trusters), _plain(trustees), strict=True)]
    train.add_modalities(user_graph=cornac.data.GraphModality(data=links).build(id_map=train.uid_map))
    return _fit_predict(cornac.models.SoRec(k=rank, max_iter=epochs, seed=seed), train, test_users, test_items)


def _plain(values):
    return np.asarray(values).tolist()


def _dataset(users, items, ratings, seed):
    return cornac.data.Dataset.from_uir(list(zip(*map(_plain, (users, items, ratings)), strict=True)), seed=seed)


def _fit_predict(model, train, test_users, test_items):
    start = time.perf_counter()
    model.fit(train)
    seconds = time.perf_counter() - start
    users = np.array([train.uid_map.get(user, -1) for user in _plain(test_users)])
    items = np.array([train.iid_map.get(item, -1) for item in _plain(test_items)])
    shares = expit(np.einsum("ij,ij->i", model.U[users], model.V[items]))
    known = train.min_rating + shares * (train.max_rating - train.min_rating)
    return np.where((users >= 0) & (items >= 0), known, train.global_mean), seconds
