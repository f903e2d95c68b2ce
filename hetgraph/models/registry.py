"""The built-in models."""

MODELS = {
    name: f"hetgraph.models.{place}"
    for name, place in {
        "graph-pmf": "graph_pmf:GraphPMF",
        "path-blend": "path_blend:PathBlend",
        "ic-us-pmf": "ic_us_pmf:ICUSPMF",
        "mfrs": "mfrs:MFRS",
        "sorec": "sorec:SoRec",
        "trustmf": "trustmf:TrustMF",
        "pmf": "pmf:PMF",
        "svdpp": "svdpp:SVDpp",
        "entropy-knn": "entropy_knn:EntropyKNN",
        "tag-markov": "tag_markov:TagMarkov",
        "diffusion": "diffusion:DiffusionRanker",
        "baseline": "baseline:Baseline",
        "popularity": "popularity:Popularity",
    }.items()
}

DEFAULTS = {"rating": "graph-pmf", "ranking": "path-blend"}
"""The model for each task, where none is named."""
