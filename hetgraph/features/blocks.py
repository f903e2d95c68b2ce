"""A fitted block of features, and the matrix that it gives for any graph."""

from typing import Any, Literal

import numpy as np
import pandas as pd
import pyarrow as pa
from scipy import sparse

from hetgraph.base.settings import Settings
from hetgraph.features.values import as_numbers, as_text, as_vectors
from hetgraph.graph import HeteroGraph
from hetgraph.numeric.matrices import normalised

# Chinese and Japanese have no spaces, so each of their characters is a word.
WORD = r"[\u3040-\u30ff\u3400-\u9fff]|[^\W\u3040-\u30ff\u3400-\u9fff]{2,}"


class Block(Settings):
    """One property of one node type, as features. The dot product of two nodes' features says how alike they are.

    ======== ================================= ==================================================
    kind     a term is                         a node has
    ======== ================================= ==================================================
    text     a word                            its TF-IDF weights
    category a value                           1 for its own
    number   a quantile                        the two around its value, the nearer weighing more
    vector   one end of a principal component  how far it lies towards that end
    ======== ================================= ==================================================

    Examples
    --------
    >>> from hetgraph.features import fit_blocks
    >>> items = pd.DataFrame({"item": [1, 2, 3], "colour": ["red", "blue", "red"]})
    >>> graph = hg.from_frames(pd.DataFrame({"user": [1], "item": [1]}), items=items)
    >>> [block] = fit_blocks(graph, "Item")
    >>> block.name, block.terms, block.matrix(graph).toarray().tolist()
    ('Item.colour', ('blue', 'red'), [[0.0, 1.0], [1.0, 0.0], [0.0, 1.0]])
    """

    label: str
    key: str
    """The property."""
    kind: Literal["text", "category", "number", "vector"]
    terms: tuple[str, ...]
    """The name of each column."""
    numbers: tuple[float, ...] = ()
    """Each word's inverse document frequency, or the quantiles, or the mean vector."""
    axes: tuple[tuple[float, ...], ...] = ()
    """The principal components of vectors."""

    @property
    def name(self) -> str:
        """Such as "Item.price"."""
        return f"{self.label}.{self.key}"

    def matrix(self, graph: HeteroGraph) -> sparse.csr_array:
        """Nodes by terms. No entry is negative, and a row has length 1, or is empty where the value is missing."""
        nodes = graph.nodes.get(self.label)
        if nodes is None or not len(nodes) or self.key not in nodes.table.column_names:
            return sparse.csr_array((len(nodes or ()), len(self.terms)))
        encode = {"text": self._words, "category": self._category, "number": self._quantiles, "vector": self._ends}
        matrix = sparse.csr_array(encode[self.kind](nodes.table[self.key]), dtype=np.float64)
        matrix.eliminate_zeros()
        return normalised(matrix.sorted_indices(), 2)

    def _words(self, column: pa.ChunkedArray) -> Any:
        words = vectorizer(vocabulary=self.terms)
        words.idf_ = np.array(self.numbers)
        return words.transform(as_text(column).tolist())

    def _category(self, column: pa.ChunkedArray) -> sparse.coo_array:
        codes = pd.Index(self.terms).get_indexer(as_text(column))
        rows = np.flatnonzero(codes >= 0)
        return sparse.coo_array((np.ones(len(rows)), (rows, codes[rows])), (len(column), len(self.terms)))

    def _quantiles(self, column: pa.ChunkedArray) -> sparse.coo_array:
        values = as_numbers(column)
        rows = np.flatnonzero(~np.isnan(values))
        place = np.interp(values[rows], self.numbers, np.arange(len(self.numbers)))
        lower = np.minimum(place.astype(np.int64), len(self.numbers) - 2)
        weights = np.concatenate([lower + 1 - place, place - lower])
        entries = np.tile(rows, 2), np.concatenate([lower, lower + 1])
        return sparse.coo_array((weights, entries), (len(column), len(self.terms)))

    def _ends(self, column: pa.ChunkedArray) -> np.ndarray:
        centred = np.nan_to_num(as_vectors(column, len(self.numbers)) - np.array(self.numbers))
        along = centred @ np.array(self.axes).T
        return np.hstack([along.clip(0), (-along).clip(0)])


def vectorizer(**options: Any) -> Any:
    """scikit-learn's TF-IDF, which is imported only where there is text, as that takes half a second."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    return TfidfVectorizer(token_pattern=WORD, strip_accents="unicode", sublinear_tf=True, **options)
