"""The one way in which kernels are compiled."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba
from numba.core import event

from hetgraph.base.progress import note
from hetgraph.runtime.kernel_cache import KernelCache

Kernel = Callable[..., Any]
"""Numba checks the types itself, and takes a NumPy scalar wherever an annotation says int or float."""


def kernel(function: Kernel, **options: Any) -> Kernel:
    """Compile on first call, keep the machine code on disk, and release the GIL while it runs."""
    options |= {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}
    compiled = numba.njit(**options)(function)
    with suppress(RuntimeError):  # With no folder to write in, not even the user's cache, each process compiles.
        compiled._cache = KernelCache(compiled)
    return compiled


def row_kernel(function: Kernel) -> Kernel:
    """A `kernel` that allocates nothing and returns no array, so it need not count references to arrays."""
    return kernel(function, _nrt=False)


def inline_kernel(function: Kernel) -> Kernel:
    """A `row_kernel` that becomes part of its callers, since passing it tuples of arrays would outlast its work."""
    return kernel(function, _nrt=False, forceinline=True)


def vector_kernel(function: Kernel) -> Kernel:
    """A `kernel` that may reorder sums and fuse multiplications, so that its loops use SIMD."""
    return kernel(function, fastmath={"reassoc", "contract", "arcp", "nsz"})


class _CompileNotice(event.Listener):
    """Explains the pause, once, when a kernel is not yet in the cache."""

    said = False

    def on_start(self, started: Any) -> None:
        if not self.said and started.data["dispatcher"].py_func.__module__.startswith("hetgraph."):
            self.said = True
            note("Compiling kernels for this machine. They are cached for later runs.")

    def on_end(self, ended: Any) -> None:
        pass


event.register("numba:compile", _CompileNotice())
