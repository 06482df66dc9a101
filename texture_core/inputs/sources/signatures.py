"""Turn stamps into the numbers that a store keeps."""

from __future__ import annotations

from functools import lru_cache

from xxhash import xxh3_64_intdigest


def sign(text: str, salt: str) -> int:
    """An odd int64, so that zero can mean "try again"."""
    number = xxh3_64_intdigest(text.encode(), _seed(salt)) | 1
    return number - (number >> 63 << 64)


@lru_cache(maxsize=16)
def sign_layout(text: str) -> int:
    """An int32. Stores compare it across releases, so neither it nor its text may change."""
    number = sign(text, "") & 0xFFFFFFFF
    return number - (number >> 31 << 32)


@lru_cache(maxsize=16)
def _seed(salt: str) -> int:
    return xxh3_64_intdigest(salt.encode())
