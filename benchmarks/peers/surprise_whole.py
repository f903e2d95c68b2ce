"""A whole program: 5-fold cross-validation of Surprise's SVD++ on a file of MovieLens 100K. It prints the RMSE."""

import os
import sys

from surprise import Dataset, Reader, SVDpp
from surprise.model_selection import KFold, cross_validate

if __name__ == "__main__":
    ratings = Dataset.load_from_file(sys.argv[1], Reader("ml-100k"))
    folds, jobs = KFold(5, random_state=0), int(os.environ["OMP_NUM_THREADS"])
    print(cross_validate(SVDpp(cache_ratings=True), ratings, ["rmse"], folds, n_jobs=jobs)["test_rmse"].mean())
