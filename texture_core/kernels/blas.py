"""BLAS rounds differently on several threads, and features must not depend on who computes them."""

from __future__ import annotations

import threading
from collections.abc import Iterator
from contextlib import contextmanager

import numpy  # noqa: F401  (the controller finds only libraries that are loaded)
from threadpoolctl import ThreadpoolController

_blas = ThreadpoolController().select(user_api="blas")
_lock = threading.Lock()


@contextmanager
def one_thread() -> Iterator[None]:
    """A limit holds for the whole process, so threads that have to set one take turns."""
    with _lock:
        if any(library.num_threads > 1 for library in _blas.lib_controllers):
            with _blas.limit(limits=1):
                yield
            return
    yield
