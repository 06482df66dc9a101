"""Array types, small numerical tools, and storage of fitted objects as plain arrays."""

from __future__ import annotations

import io
from collections.abc import Iterator
from dataclasses import dataclass, fields
from typing import Any, ClassVar, Self, TypeAlias

import numpy as np
from numpy.typing import NDArray

from texture_core.errors import TextureError

Floats: TypeAlias = NDArray[np.floating[Any]]
Integers: TypeAlias = NDArray[np.integer[Any]]
Flags: TypeAlias = NDArray[np.bool_]
Strings: TypeAlias = NDArray[np.str_]

CHUNK_ROWS = 1024


def chunks(count: int, size: int = CHUNK_ROWS) -> Iterator[slice]:
    """Slices that cover ``count`` rows, to bound the size of temporary arrays."""
    return (slice(start, start + size) for start in range(0, count, size))


def spans(widths: list[int] | tuple[int, ...]) -> list[slice]:
    """The slices of consecutive runs of these widths."""
    ends = np.cumsum(widths).tolist()
    return [slice(end - width, end) for end, width in zip(ends, widths, strict=True)]


def squared_norms(vectors: Floats) -> Floats:
    norms: Floats = np.einsum("ij,ij->i", vectors, vectors)
    return norms


def squared_distances(left: Floats, right: Floats) -> Floats:
    """Return the squared distance from every row of ``left`` to every row of ``right``."""
    distances: Floats = left @ right.T
    distances *= -2
    distances += squared_norms(left)[:, None]
    distances += squared_norms(right)
    np.maximum(distances, 0, out=distances)
    return distances


def log_sum_exp(values: Floats) -> Floats:
    """Return ``log(sum(exp(values)))`` along the last axis, without overflow."""
    top = values.max(axis=-1)
    # The floor changes no sum, and spares exp its slow path for results that underflow.
    total: Floats = top + np.log(np.exp(np.maximum(values - top[..., None], -60)).sum(axis=-1))
    return total


@dataclass(frozen=True, eq=False)
class Stored:
    """A fitted object whose fields are arrays, numbers, other such objects or tuples of them."""

    _kinds: ClassVar[dict[str, type[Stored]]] = {}

    def __init_subclass__(cls) -> None:
        Stored._kinds[cls.__name__] = cls

    def to_arrays(self, prefix: str = "") -> dict[str, NDArray[Any]]:
        arrays = {f"{prefix}kind": np.asarray(type(self).__name__)}
        for field in fields(self):
            name, value = prefix + field.name, getattr(self, field.name)
            if isinstance(value, Stored):
                arrays |= value.to_arrays(f"{name}.")
            elif isinstance(value, tuple):
                arrays[f"{name}.count"] = np.asarray(len(value))
                for index, part in enumerate(value):
                    arrays |= part.to_arrays(f"{name}.{index}.")
            elif value is not None:
                arrays[name] = np.asarray(value)
        return arrays

    def to_bytes(self) -> bytes:
        """An ``.npz`` file of plain arrays."""
        file = io.BytesIO()
        np.savez(file, allow_pickle=False, **self.to_arrays())
        return file.getvalue()

    @classmethod
    def from_bytes(cls, data: bytes) -> Self:
        with np.load(io.BytesIO(data), allow_pickle=False) as arrays:
            return cls.from_arrays(dict(arrays))

    @classmethod
    def from_arrays(cls, arrays: dict[str, NDArray[Any]], prefix: str = "") -> Self:
        restored = _restore(arrays, prefix)
        if not isinstance(restored, cls):
            raise TextureError(f"expected a stored {cls.__name__}, not {type(restored).__name__}")
        return restored


def _restore(arrays: dict[str, NDArray[Any]], prefix: str) -> Stored:
    kind = str(arrays[f"{prefix}kind"])
    if kind not in Stored._kinds:
        raise TextureError(f"this release does not know a stored {kind}; upgrade texture-core")
    values: dict[str, Any] = {}
    for field in fields(Stored._kinds[kind]):
        name = prefix + field.name
        if f"{name}.kind" in arrays:
            values[field.name] = _restore(arrays, f"{name}.")
        elif f"{name}.count" in arrays:
            parts = range(int(arrays[f"{name}.count"]))
            values[field.name] = tuple(_restore(arrays, f"{name}.{index}.") for index in parts)
        else:
            value = arrays.get(name)
            values[field.name] = value if value is None or value.ndim else value.item()
    return Stored._kinds[kind](**values)
