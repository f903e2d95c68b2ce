"""The choice of the largest entries without sorting."""

import numpy as np

from hetgraph.runtime.compiled import row_kernel

_LAST_NODE = 2**31 - 1


@row_kernel
def key_of(value: float, node: int) -> int:
    """A whole number that sorts as values from 0 up do, and puts the lower of two tied nodes first."""
    return (np.int64(np.float32(value).view(np.int32)) << 32) | (_LAST_NODE - np.int64(node))


@row_kernel
def threshold(keys: np.ndarray, count: int, keep: int) -> int:
    """The bound that `keep` of the first `count` keys reach. It bisects, since counting is a few SIMD operations."""
    if count <= keep:
        return 0
    # The key that is last to be kept lies from `low` to `high`. Both are always keys, so gaps cost no rounds.
    low = high = keys[0]
    for at in range(np.uint64(count)):
        low, high = min(low, keys[at]), max(high, keys[at])
    while low < high:
        middle = high - ((high - low) >> 1)
        above, least_above, most_below = 0, high, low
        for at in range(np.uint64(count)):
            key = keys[at]
            above += key >= middle
            least_above = min(least_above, key if key >= middle else high)
            most_below = max(most_below, low if key >= middle else key)
        if above == keep:
            return middle
        if above > keep:
            low = least_above
        else:
            high = most_below
    return low
