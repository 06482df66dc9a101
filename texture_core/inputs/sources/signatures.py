"""Turn stamps into the numbers that a store keeps."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from xxhash import xxh3_64_intdigest


def signer(salt: str) -> Callable[[str], int]:
    """Gives odd int64 values, so that zero can mean "try again"."""
    seed = xxh3_64_intdigest(salt.encode())
    return lambda text: xxh3_64_intdigest(text.encode(), seed) >> 1 | 1


@lru_cache(maxsize=16)
def sign_layout(text: str) -> int:
    """An int32. Stores compare it across releases, so neither it nor its text may change."""
    number = xxh3_64_intdigest(text.encode(), xxh3_64_intdigest(b"")) & 0xFFFFFFFF | 1
    return number - (number >> 31 << 32)
