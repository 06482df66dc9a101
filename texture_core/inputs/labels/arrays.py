"""Labels for a stack, as an array with one value for each plane."""

from __future__ import annotations

import io
from dataclasses import replace
from functools import cached_property

import numpy as np
import pyarrow as pa

from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.frames import Array
from texture_core.inputs.images.guards import decoding
from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.label_file import LabelFile, blaming_labels
from texture_core.inputs.labels.reading import as_text, parsing
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.selector import NumberSelector, Selector
from texture_core.inputs.labels.targets import Cells
from texture_core.inputs.options import LabelColumns
from texture_core.texts import Texts, counted, encode, is_filled, one_array, tidy


class LabelArray(LabelFile):
    def __init__(self, location: str, digest: str, columns: LabelColumns, labels: Texts) -> None:
        super().__init__(location, digest, columns)
        self._codes, self._distinct = encode(tidy(labels))
        self._filled = is_filled(self._distinct)[self._codes]
        self._labels(Items.of_files([]))

    @cached_property
    def selector(self) -> Selector:
        return NumberSelector.of(self._filled)

    def match(self, items: Items, *, examples: Items, stack_length: int | None) -> Labels:
        self.check(items, examples=examples, stack_length=stack_length)
        return replace(self._labels(items), blank=int((~self._filled).sum()))

    def _labels(self, items: Items) -> Labels:
        codes = self._codes[np.asarray(items.files.cast(pa.int64()))]
        cells = Cells(codes, self._distinct, np.bincount(self._codes), is_typed=True)
        return Labels.of({"label": cells}, items, self._columns)

    def check(self, files: Items, *, examples: Items, stack_length: int | None) -> None:
        with blaming_labels(self.location):
            if stack_length is None:
                raise UsageError(
                    "an array can only label a Zarr stack; use a table of path and label"
                )
            if stack_length != len(self._codes):
                raise UsageError(
                    f"it has {len(self._codes):,} labels, "
                    f"but the stack needs {stack_length:,} labels, one for each image"
                )

    def classes(self, files: Items | None = None) -> dict[str, int]:
        return counted(self._codes, self._distinct)


def from_npy(content: bytes) -> Texts:
    if b"'|O'" in content[:128]:
        raise UsageError("it holds pickled objects, which are unsafe; save labels.astype(str)")
    with parsing("a NumPy array"):
        values = np.load(io.BytesIO(content), allow_pickle=False)
    _check_shape(values.shape)
    return _texts(values)


def from_zarr(location: str) -> Texts | None:
    """Read the labels in a Zarr array, or return None if there is none at ``location``."""
    import zarr

    from texture_core.inputs.images.formats.zarr import open_zarr

    try:
        if not isinstance(array := open_zarr(location), zarr.Array):
            return None
        _check_shape(array.shape)
        with decoding("Zarr"):
            values = np.asarray(array[...])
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
