"""The tag Markov chain against popularity, on Last.fm split by time, and what each of its steps adds."""

from benchmarks.reproduce.lab import LASTFM, PRESETS, Lab
from benchmarks.reproduce.showing import cell, claims, table

DATASETS = (LASTFM,)
FULL, POPULAR, NO_CHAIN, NO_FILL = "`tag-markov`", "`popularity`", "… all history as one basket", "… no filling of gaps"
VARIANTS = {
    POPULAR: ("popularity", {}),
    FULL: ("tag-markov", {}),
    NO_CHAIN: ("tag-markov", {"days": 1e6}),
    NO_FILL: ("tag-markov", {"fill": False}),
    "… next to no weight on pairs, β = 10⁶": ("tag-markov", {"beta": 1e6}),
}
CLAIMS = {
    "It beats popularity": (FULL, POPULAR),
    "The chain beats a profile without order": (FULL, NO_CHAIN),
    "Filling gaps from similar tags helps": (FULL, NO_FILL),
    "Pairs of tags help": (FULL, list(VARIANTS)[-1]),
}


def reproduce(lab: Lab) -> dict[str, str]:
    results = lab.compare(LASTFM, VARIANTS, list(CLAIMS.values()), split="time")
    metrics = "precision", "recall", "ndcg", "coverage"
    rows = [[label, *(cell(results, preset, label, *metrics) for preset in PRESETS)] for label in VARIANTS]
    return {
        "all": table(["Precision / recall / NDCG / coverage at 10", *PRESETS.values()], rows),
        "claims": claims((claim, "Last.fm", results, pair, "ndcg") for claim, pair in CLAIMS.items()),
    }
