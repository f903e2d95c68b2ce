"""IC-US-PMF: tables 6 and 7 and figures 6 to 8 of its paper, and what each relation adds."""

from benchmarks.reproduce.lab import LASTFM, MOVIELENS, PRESETS, TITLES, Lab
from benchmarks.reproduce.showing import cell, claims, curves, picture, table
from hetgraph.report.canvas import charts

DATASETS = LASTFM, MOVIELENS
FULL, NO_S, NO_C, NEITHER = "`ic-us-pmf`", "… λS = 0", "… λC = 0", "… λS = λC = 0"
VARIANTS = {
    "`baseline`": ("baseline", {}),
    "`pmf`": ("pmf", {}),
    "`svdpp`": ("svdpp", {}),
    "`trustmf`": ("trustmf", {}),
    "… without trust": ("trustmf", {"lambda_s": 0}),
    FULL: ("ic-us-pmf", {}),
    NO_S: ("ic-us-pmf", {"lambda_s": 0}),
    NO_C: ("ic-us-pmf", {"lambda_c": 0}),
    NEITHER: ("ic-us-pmf", {"lambda_s": 0, "lambda_c": 0}),
}
CLAIMS = {
    "It beats PMF": (FULL, "`pmf`"),
    "It beats SVD++": (FULL, "`svdpp`"),
    "It beats TrustMF": (FULL, "`trustmf`"),
    "User similarity helps": (FULL, NO_S),
    "Item correlation helps": (FULL, NO_C),
    "Both together help": (FULL, NEITHER),
}
PUBLISHED = {  # RMSE / MAE on Last.fm, for its cold users, and on MovieLens-2k.
    "`pmf`": ("1.297 / 1.029", "1.038 / 0.761", "1.306 / 1.032"),
    "`svdpp`": ("1.224 / 0.967", "0.962 / 0.688", "1.224 / 0.961"),
    "`trustmf`": ("1.058 / 0.773", "0.789 / 0.525", "1.085 / 0.830"),
    FULL: ("1.006 / 0.717", "0.738 / 0.449", "0.998 / 0.734"),
}
WEIGHTS, MIXES = [0, 0.001, 0.01, 0.1, 0.3, 0.5, 1, 3, 10], [0, 0.25, 0.5, 0.75, 1]
SWEEPS = {
    "λS": ("lambda_s", WEIGHTS),
    "λC": ("lambda_c", WEIGHTS),
    "α": ("alpha", MIXES),
    "β": ("beta", MIXES),
    "learning rate": ("learning_rate", [0.00001, 0.0001, 0.001, 0.01, 0.1, 0.3]),
}


def reproduce(lab: Lab) -> dict[str, str]:
    pairs = list(CLAIMS.values())
    lastfm = lab.compare(LASTFM, VARIANTS, pairs)
    without_trust = {label: model for label, model in VARIANTS.items() if model[0] != "trustmf"}
    movielens = lab.compare(MOVIELENS, without_trust, pairs)
    thin = lab.compare(MOVIELENS, without_trust, pairs, split="hold-out", test_size=0.95, folds=3)
    published = {label: PUBLISHED.get(label, ("", "", "")) for label in VARIANTS}
    everyone = [
        [
            *(label, figures[0], *(cell(lastfm, preset, label, "rmse", "mae") for preset in PRESETS)),
            *(figures[2], *(cell(movielens, preset, label, "rmse", "mae") for preset in PRESETS)),
        ]
        for label, figures in published.items()
    ]
    cold = [
        [
            label,
            figures[1],
            *(cell(on, preset, label, "cold_rmse", "cold_mae") for on in (lastfm, thin) for preset in PRESETS),
        ]
        for label, figures in published.items()
    ]
    tested = [("Last.fm", lastfm, "rmse"), ("ML-100K", movielens, "rmse"), ("Thinned ML-100K, cold", thin, "cold_rmse")]
    presets = list(PRESETS.values())
    return {
        "all": table(
            [
                "RMSE / MAE",
                "Last.fm: published",
                *presets,
                "MovieLens-2k: published",
                *(f"ML-100K: {name}" for name in presets),
            ],
            everyone,
        ),
        "cold": table(
            ["Cold RMSE / MAE", "Last.fm: published", *presets, *(f"Thinned ML-100K: {name}" for name in presets)], cold
        ),
        "claims": claims(
            (claim, data, results, pair, metric)
            for claim, pair in CLAIMS.items()
            for data, results, metric in tested
            if "|".join(pair) in results["paper"]["differences"]
        ),
        "sweeps": _sweeps(lab),
    }


def _sweeps(lab: Lab) -> str:
    figure, panels = charts(4 * len(SWEEPS), 3.5, 1.9, columns=4)
    grid = [{key: value} for key, values in SWEEPS.values() for value in values]
    found = {dataset: lab.sweep(dataset, "ic-us-pmf", grid) for dataset in DATASETS}
    for column, (dataset, preset) in enumerate((dataset, preset) for dataset in DATASETS for preset in PRESETS):
        for row, (title, (key, values)) in enumerate(SWEEPS.items()):
            line = [found[dataset][preset][grid.index({key: value})] for value in values]
            heading = "" if row else f"{TITLES[dataset]}, {preset}"
            curves(panels[4 * row + column], values, {preset: line}, heading, title, "" if column else "RMSE")
    return picture(figure, lab.docs, "ic-us-pmf", "RMSE as λS, λC, α, β and the learning rate vary")
