"""The compile policy of every kernel.

A kernel names its argument types and is compiled, or loaded from the cache, when its module is
imported. No input can cause another compilation later. Kernels release the GIL and never start
threads: Dask owns parallelism.
"""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from numba.core.compiler_lock import global_compiler_lock

from texture_core.kernels import cache

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS = {"nogil": True, "error_model": "numpy", "no_cfunc_wrapper": True}


def reads(dtype: str, ndim: int = 2) -> Any:
    """A C-contiguous array argument that may be read-only."""
    return numba.types.Array(getattr(numba, dtype), ndim, "C", readonly=True)


def writes(dtype: str, ndim: int = 2) -> Any:
    """A C-contiguous array argument that the kernel fills."""
    return numba.types.Array(getattr(numba, dtype), ndim, "C")


INT, FLOAT, DOUBLE = numba.intp, numba.float32, numba.float64


def kernel(*signatures: tuple[Any, ...]) -> Callable[[Function], Function]:
    """Compile a function that Python calls, once for each tuple of argument types."""

    def compile_now(function: Function) -> Function:
        dispatcher = numba.njit(**_OPTIONS)(function)
        with global_compiler_lock:
            if folder := cache.folder():
                # Numba reads the setting here only, so other libraries keep their own folder.
                usual, numba.config.CACHE_DIR = numba.config.CACHE_DIR, str(folder)
                try:
                    dispatcher.enable_caching()
                finally:
                    numba.config.CACHE_DIR = usual
            for signature in signatures:
                dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return compile_now


def helper(function: Function) -> Function:
    """A function that only kernels call. It is compiled into its callers."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))
