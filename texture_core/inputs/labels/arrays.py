"""Labels for a stack, as an array with one value for each plane."""

from __future__ import annotations

import io

import numpy as np
import pyarrow as pa

from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.frames import Array, decoding
from texture_core.inputs.labels.reading import as_text, parsing
from texture_core.locations import zarr_store
from texture_core.texts import Texts, one_array


def from_npy(content: bytes) -> Texts:
    if b"'|O'" in content[:128]:
        raise UsageError("it holds pickled objects, which are unsafe; save labels.astype(str)")
    with parsing("a NumPy array"):
        values = np.load(io.BytesIO(content), allow_pickle=False)
    _check_shape(values.shape)
    return _texts(values)


def from_zarr(location: str) -> Texts | None:
    """None when there is no Zarr array at ``location``."""
    import zarr
    from zarr.errors import NodeNotFoundError, NodeTypeValidationError

    from texture_core.inputs.images.formats.zarr import checking_chunks

    try:
        with decoding("Zarr"):
            try:
                array = zarr.open_array(zarr_store(location), mode="r")
            except (NodeNotFoundError, NodeTypeValidationError, FileNotFoundError):
                return None
            _check_shape(array.shape)
            values = np.asarray(checking_chunks(array)[...])
    except ImageError as error:
        raise UsageError(str(error)) from None
    return _texts(values)


def _check_shape(shape: tuple[int, ...]) -> None:
    if not shape or shape[1:] not in ((), (1,)):
        raise UsageError(f"its shape is {shape}, but a stack needs one label for each image")


def _texts(values: Array) -> Texts:
    values = values.ravel()
    with parsing("labels"):
        if values.dtype.kind in "OT":
            return one_array(values.tolist())
        return as_text(pa.array(values.astype(values.dtype.newbyteorder("="))))
