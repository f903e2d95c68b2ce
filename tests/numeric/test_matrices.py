import numpy as np
import pytest
from scipy import sparse

from hetgraph.numeric.matrices import normalised


@pytest.mark.parametrize(("norm", "total"), [(1, 7), (2, 5), (np.inf, 4)])
def test_normalising_a_matrix_with_unsorted_indices(norm, total):
    matrix = sparse.csr_array(([3.0, -4.0], [2, 0], [0, 2, 2]))
    assert normalised(matrix, norm).toarray().tolist() == [[-4 / total, 0, 3 / total], [0, 0, 0]]
    assert matrix.toarray().tolist() == [[-4, 0, 3], [0, 0, 0]]
