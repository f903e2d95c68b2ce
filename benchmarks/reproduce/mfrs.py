"""MFRS: table 1 and figures 6 to 9 of its paper, whose own numbers are lost."""

from benchmarks.reproduce.lab import EPINIONS, FILMTRUST, PRESETS, Lab
from benchmarks.reproduce.showing import cell, claims, curves, picture, table
from hetgraph.report.canvas import charts

DATASETS = EPINIONS, FILMTRUST
NONE, ONE, TWO = "`mfrs`, α = 0", "`mfrs`, trust (MFRS1)", "`mfrs`, trust and co-rating (MFRS2)"
VARIANTS = {
    "`baseline`": ("baseline", {}),
    "`sorec`": ("sorec", {}),
    "… without trust": ("sorec", {"lambda_c": 0}),
    "`trustmf`": ("trustmf", {}),
    "… without trust ": ("trustmf", {"lambda_s": 0}),
    NONE: ("mfrs", {"alpha": 0}),
    ONE: ("mfrs", {"subnets": "trust"}),
    TWO: ("mfrs", {"subnets": "trust,co-rating"}),
}
CLAIMS = {"Trust helps": (ONE, NONE), "A second subnet helps": (TWO, ONE), "MFRS2 beats SoRec": (TWO, "`sorec`")}
PUBLISHED = {"`sorec`": ("1.114", "0.810"), "`trustmf`": ("1.069", "0.810")}
"""RMSE on Epinions and on FilmTrust, by Guo, Zhang and Yorke-Smith (AAAI 2015)."""
ALPHAS, BETAS = [0, 0.01, 0.1, 1, 3, 10], [0, 0.25, 0.5, 0.75, 1]


def reproduce(lab: Lab) -> dict[str, str]:
    pairs = list(CLAIMS.values())
    both = {
        "Epinions": lab.compare(EPINIONS, VARIANTS, pairs, split="hold-out"),
        "FilmTrust": lab.compare(FILMTRUST, VARIANTS, pairs),
    }
    rows = [
        [
            label.strip(),
            *(
                text
                for published, results in zip(PUBLISHED.get(label, ("", "")), both.values(), strict=True)
                for text in (
                    published,
                    *(cell(results, preset, label, "rmse", "mae", "cold_rmse") for preset in PRESETS),
                )
            ),
        ]
        for label in VARIANTS
    ]
    header = [text for data in both for text in (f"{data}: published", *PRESETS.values())]
    return {
        "all": table(["RMSE / MAE / cold RMSE", *header], rows),
        "claims": claims(
            (claim, data, results, pair, "rmse") for claim, pair in CLAIMS.items() for data, results in both.items()
        ),
        "sweeps": _sweeps(lab),
    }


def _sweeps(lab: Lab) -> str:
    subnets = {"trust": "trust", "trust and co-rating": "trust,co-rating"}
    by_alpha = {
        name: lab.sweep(FILMTRUST, "mfrs", [{"alpha": alpha, "subnets": chosen} for alpha in ALPHAS])
        for name, chosen in subnets.items()
    }
    by_beta = lab.sweep(FILMTRUST, "mfrs", [{"subnets": {"trust": beta, "co-rating": 1 - beta}} for beta in BETAS])
    figure, panels = charts(4, 3.3, 2.5, columns=4)
    for at, preset in enumerate(PRESETS):
        lines, title = {name: found[preset] for name, found in by_alpha.items()}, f"FilmTrust, {preset}"
        curves(panels[2 * at], ALPHAS, lines, title, "α", "RMSE", named=True)
        curves(panels[2 * at + 1], BETAS, {preset: by_beta[preset]}, "", "β, the strength of trust")
    return picture(figure, lab.docs, "mfrs", "RMSE as α and β vary")
