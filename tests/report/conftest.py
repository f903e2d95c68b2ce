import numpy as np
import pytest

import hetgraph as hg

NAMES = [
    "<script>document.title = 'ran'</script>",
    '"><img src=x onerror="document.title = 1">',
    r"Ke$ha & A$AP $\frac{$",
    "{{ 7 * 7 }} &amp; ]]> <!--",
    "宇多田ヒカル",
    "_under\x1b[31m\x00score\uffff\u202e",
    "W" * 5000,
    "Björk\nand more",
]


@pytest.fixture(scope="session")
def ranker(sample):
    return hg.PathBlend(steps=30, examples=200).fit(sample)


@pytest.fixture(scope="session")
def awkward():
    """Every user, item and tag has a name that HTML, XML, TeX or a font could trip over."""
    builder, random = hg.GraphBuilder(), np.random.default_rng(0)
    sizes = {"User": 24, "Item": 24, "Tag": 8}
    for label, size in sizes.items():
        builder.add_nodes(label, range(size), {"name": NAMES * (size // len(NAMES))})
    for name, source, target in ("RATED", "User", "Item"), ("TRUSTS", "User", "User"), ("HAS_TAG", "Item", "Tag"):
        ends = (random.integers(sizes[label], size=150) for label in (source, target))
        builder.add_edges(name, source, target, *ends, weight=random.integers(1, 6, 150))
    builder.add_edges("$x^$<b>", "Item", "_$y^$<i>", [0, 1], ["a", "b"])
    return builder.build()
