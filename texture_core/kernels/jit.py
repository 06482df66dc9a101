"""The compile policy of every kernel.

A kernel names its argument types and is compiled, or loaded from the cache, when its module is
imported. No input can cause another compilation later. Kernels release the GIL and never start
threads: Dask owns parallelism. They cannot allocate: Python passes in the arrays to fill, which
spares every slice its reference counting.
"""

from __future__ import annotations

import functools
import threading
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import binding

from texture_core.kernels import cache
from texture_core.kernels.arrays import Mask

Function = TypeVar("Function", bound=Callable[..., Any])

_OPTIONS: dict[str, Any] = {
    "nogil": True,
    "error_model": "numpy",
    "no_cfunc_wrapper": True,
    "_nrt": False,
}


def reads(dtype: str, ndim: int = 2) -> Any:
    """A C-contiguous array argument that may be read-only."""
    return numba.types.Array(getattr(numba, dtype), ndim, "C", readonly=True)


def writes(dtype: str, ndim: int = 2) -> Any:
    """A C-contiguous array argument that the kernel fills."""
    return numba.types.Array(getattr(numba, dtype), ndim, "C")


INT, FLOAT, DOUBLE = numba.intp, numba.float32, numba.float64
MASK, INDICES = reads("boolean"), reads("int64", 1)
_CONFIG: Any = numba.config
_SETTING_CACHE = threading.Lock()
_NO_MASK = np.empty((0, 0), bool)


def or_empty(mask: Mask | None) -> Mask:
    """A kernel takes an empty mask for "all valid", so that one compiled version serves both."""
    return _NO_MASK if mask is None else mask


def kernel(*signatures: tuple[Any, ...], reorder: bool = False) -> Callable[[Function], Function]:
    """Compile a function that Python calls, once for each tuple of argument types.

    ``reorder`` lets floating-point sums be regrouped, without which they do not vectorise.
    """

    def compile_now(function: Function) -> Function:
        dispatcher = numba.njit(**_OPTIONS, fastmath=reorder and {"reassoc", "contract"})(function)
        # With the path, no installation has to check the files of another.
        name = f"{function.__code__.co_filename} {function.__qualname__}"
        for number, signature in enumerate(signatures):
            with cache.entry(f"{name} {number} {_processor()}") as entry:
                if entry:
                    _use_cache(dispatcher, entry)
                dispatcher.compile(signature)
        dispatcher.disable_compile()
        return cast(Function, dispatcher)

    return compile_now


def helper(function: Function) -> Function:
    """A function that only kernels call. It is compiled into its callers."""
    options = {**_OPTIONS, "no_cpython_wrapper": True, "forceinline": True}
    return cast(Function, numba.njit(**options)(function))


def _use_cache(dispatcher: Any, entry: Path) -> None:
    # The setting is read here only, so other libraries keep their usual folder.
    with _SETTING_CACHE:
        usual, _CONFIG.CACHE_DIR = _CONFIG.CACHE_DIR, str(entry)
        try:
            dispatcher.enable_caching()
        finally:
            _CONFIG.CACHE_DIR = usual
    # The public loader first imports the whole compiler and SciPy, which takes a quarter of a
    # second. Code that allocates nothing needs neither, and compiling imports them for itself.
    load = dispatcher._cache._load_overload

    def load_or_miss(signature: Any, context: Any) -> Any:
        with suppress(PermissionError):  # Windows: another process is replacing the file
            return load(signature, context)

    dispatcher._cache.load_overload = load_or_miss


def has_feature(name: str) -> bool:
    """Whether kernels are compiled for a processor with this feature, as LLVM names it."""
    features = _host_features() if _CONFIG.CPU_FEATURES is None else _CONFIG.CPU_FEATURES
    return f"+{name}" in features.split(",")


@functools.cache
def _host_features() -> str:
    with suppress(RuntimeError):  # LLVM cannot list them on every platform
        return str(binding.get_host_cpu_features().flatten())
    return ""


@functools.cache
def _processor() -> str:
    """What the code is compiled for. Unlike machines can share one cache."""
    chosen = (_CONFIG.CPU_NAME, _CONFIG.CPU_FEATURES, _CONFIG.ENABLE_AVX)
    return f"{binding.get_host_cpu_name()} {_host_features()} {chosen}"
