"""Surprise's SVD++, SVD and biases. This runs in the peers' environment and does not import hetgraph.

Each function returns a prediction for every test pair, before clipping, and the seconds that `fit` took. Surprise
answers for an unknown user or item with the mean and whatever bias it has. Settings not given are its defaults.
"""

import time

import numpy as np
import pandas as pd
import surprise


def svdpp(users, items, ratings, test_users, test_items, rank=20, epochs=20, seed=0):
    """SVD++, with each user's items cached, which is its faster mode."""
    model = surprise.SVDpp(n_factors=rank, n_epochs=epochs, cache_ratings=True, random_state=seed)
    return _fit_predict(model, users, items, ratings, test_users, test_items)


def svd(users, items, ratings, test_users, test_items, rank=100, epochs=20, seed=0):
    """Matrix factorization with biases."""
    model = surprise.SVD(n_factors=rank, n_epochs=epochs, random_state=seed)
    return _fit_predict(model, users, items, ratings, test_users, test_items)


def baseline(users, items, ratings, test_users, test_items):
    """Biases only."""
    return _fit_predict(surprise.BaselineOnly(verbose=False), users, items, ratings, test_users, test_items)


def _fit_predict(model, users, items, ratings, test_users, test_items):
    frame = pd.DataFrame({"user": users, "item": items, "rating": ratings})
    reader = surprise.Reader(rating_scale=(frame["rating"].min(), frame["rating"].max()))
    train = surprise.Dataset.load_from_df(frame, reader).build_full_trainset()
    start = time.perf_counter()
    model.fit(train)
    seconds = time.perf_counter() - start
    pairs = zip(np.asarray(test_users).tolist(), np.asarray(test_items).tolist(), strict=True)
    return np.array([model.predict(user, item, clip=False).est for user, item in pairs]), seconds
