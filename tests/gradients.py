"""Numerical gradients."""

import numpy as np


def numerical_gradient(loss, values, step=1e-5):
    """The gradient of ``loss()`` in a float64 array that it reads, by central differences."""
    gradient = np.zeros_like(values)
    for place in np.ndindex(values.shape):
        middle = values[place]
        values[place] = middle + step
        above = loss()
        values[place] = middle - step
        gradient[place] = (above - loss()) / (2 * step)
        values[place] = middle
    return gradient
