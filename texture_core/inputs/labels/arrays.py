"""Labels for a stack, as an array with one value for each plane."""

from __future__ import annotations

import io

import numpy as np
import pyarrow as pa

from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.frames import Array, decoding
from texture_core.inputs.labels.reading import as_text, parsing
from texture_core.inputs.labels.text import Texts, one_array
from texture_core.locations import s3_faults, zarr_store


def from_npy(content: bytes, count: int) -> Texts:
    if b"'|O'" in content[:128]:
        raise UsageError("it holds pickled objects, which are unsafe; save labels.astype(str)")
    with parsing("a NumPy array"):
        values = np.load(io.BytesIO(content), allow_pickle=False)
    _check_shape(values.shape, count)
    return _texts(values)


def from_zarr(location: str, count: int) -> Texts | None:
    """None when there is no Zarr array at ``location``."""
    import zarr
    from zarr.errors import NodeNotFoundError, NodeTypeValidationError

    from texture_core.inputs.images.formats.zarr import checking_chunks

    try:
        with decoding("Zarr"), s3_faults():
            try:
                array = zarr.open_array(zarr_store(location), mode="r")
            except (NodeNotFoundError, NodeTypeValidationError, FileNotFoundError):
                return None
            _check_shape(array.shape, count)
            values = np.asarray(checking_chunks(array)[...])
    except ImageError as error:
        raise UsageError(str(error)) from None
    return _texts(values)


def _check_shape(shape: tuple[int, ...], count: int) -> None:
    if shape not in ((count,), (count, 1)):
        raise UsageError(f"its shape is {shape}, but the stack needs {count} labels, one an image")


def _texts(values: Array) -> Texts:
    values = values.ravel()
    with parsing("labels"):
        if values.dtype.kind in "OT":
            return one_array(values.tolist())
        return as_text(pa.array(values.astype(values.dtype.newbyteorder("="))))
