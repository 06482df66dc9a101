"""What a mask marks in a volume. Only the marked part of each of its frames is kept."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from texture_core.errors import ImageError
from texture_core.features import bounding_box, surroundings
from texture_core.inputs.images.colour import mask_samples
from texture_core.inputs.images.frames import Array, Frame, Mask, Series
from texture_core.inputs.images.levels import is_scaled_copy, nearest
from texture_core.inputs.images.mask_values import inside, is_blurred, lacks_zero
from texture_core.inputs.images.objects import connected, number_of, numbers_of
from texture_core.inputs.images.placement import pair_frames
from texture_core.inputs.images.stacks import stacked
from texture_core.inputs.images.volumes.lattice import Block, Fit, sides
from texture_core.inputs.images.volumes.volume import Volume
from texture_core.inputs.options import MaskValue, ReadOptions, wanted_values


class Patch(NamedTuple):
    """Labels, and where they lie in the image."""

    block: Block
    labels: Array
    layer: int = 0
    """Lesions may overlap only if they are in different layers."""


class _Sheet(NamedTuple):
    """A frame of a mask, and where it lies: at ``place`` in an array that has this ``fit``."""

    frame: int
    fit: Fit
    place: int = 0
    segment: int = 0
    """Its number, if the frame holds one segment."""


class Marks:
    """A mask, placed on the voxels of one image."""

    def __init__(
        self, mask: Volume | Series, image: Volume, options: ReadOptions, is_slice: bool = False
    ) -> None:
        """``mask`` is a volume, or a DICOM segmentation, whose frames need not form one.

        The mask may reach beyond an image that ``is_slice`` of a larger one.
        """
        self._series = mask.series if isinstance(mask, Volume) else mask
        self._image, self._options, self._is_slice = image, options, is_slice
        self._wanted = wanted_values(options.mask_value)
        self._shape, self._frame_shape = image.lattice.shape, self._series.upright_shape
        self._sheets = self._of_volume(mask) if isinstance(mask, Volume) else self._of_segments()

    def inside(self) -> Mask:
        """True for each of the image's voxels that the mask marks."""
        mask = np.zeros(self._shape, bool)  # a page takes no memory until it is written
        patches = self._patches()
        while patches:
            block, labels, _ = patches.pop()
            mask[block] |= labels != 0
        return mask

    def layers(self) -> list[Patch]:
        """Each lesion's number, in arrays that hold the lesions and their surroundings."""
        is_segmented, wanted = self._series.content != "picture", self._wanted
        if (count := len(self._series.channels)) > 1 and not is_segmented:
            raise ImageError(f"it has {count} channels, and objects need one; save one label image")
        by_layer: dict[int, list[Patch]] = {}
        for patch in self._patches():
            by_layer.setdefault(patch.layer, []).append(patch)
        found = []
        for patches in by_layer.values():
            top = int(max(patch.labels.max() for patch in patches))
            is_two_valued = all(_has_only(patch.labels, top) for patch in patches)
            block, labels = self._joined(patches, np.min_scalar_type(top))
            if is_two_valued and not is_segmented and len(wanted) < 2:
                labels = connected(labels, top)
            found.append(Patch(block, labels))
        return found

    def _joined(self, patches: list[Patch], dtype: np.dtype[np.generic]) -> tuple[Block, Array]:
        """The patches in one array, with a margin. The list is emptied, to free their memory."""
        along = zip(*(patch.block for patch in patches), strict=True)
        tight = tuple(slice(min(s.start for s in one), max(s.stop for s in one)) for one in along)
        block = surroundings(tight, self._shape)
        joined = np.zeros([side.stop - side.start for side in block], dtype)
        while patches:
            own, labels, _ = patches.pop()
            there = joined[shifted(own, [-side.start for side in block])]
            np.maximum(there, labels, out=there)
        return block, joined

    def _of_volume(self, mask: Volume) -> list[_Sheet]:
        """Place the frames by geometry if both files have one, and otherwise by their order."""
        image, frames = self._image, mask.stack.frames
        mask.check_size(self._options.max_pixels)
        if mask.is_placed and image.is_placed:
            fit = image.lattice.fit(mask.stored)
            return [_Sheet(frame, fit, k) for k, frame in enumerate(frames)]
        own, shape = mask.stored.shape, image.stored.shape
        is_scaled = self._options.level and is_scaled_copy(own[1:], shape[1:])
        if not is_scaled and (own[1:] != shape[1:] or own[0] not in (1, shape[0])):
            raise ImageError(
                f"it does not fit: its shape is {sides(own)} voxels and the image's is "
                f"{sides(shape)}, and nothing says where it lies; save it at the image's size"
            )
        self._frame_shape = image.series.upright_shape
        chosen = nearest(slice(0, shape[0]), shape[0], own[0])
        return [_Sheet(frames[j], image.turn, k) for k, j in enumerate(chosen)]

    def _of_segments(self) -> list[_Sheet]:
        """Place a DICOM segmentation's frames by geometry, or else by the frames that they name."""
        mask, image = self._series, self._image
        marks, frames = mask.placements(), image.series.placements()
        numbers = [mark.segment * (mask.content == "segments") for mark in marks]
        instances = {instance for frame in frames for instance in frame.frames}
        is_same_patient = len({mask.patient_id, image.series.patient_id} - {None}) < 2
        if image.is_placed and all(mark.is_complete for mark in marks):
            spaces = marks[0].space, frames[0].space if frames else ""
            is_same_space = spaces[0] == spaces[1] if all(spaces) else is_same_patient
            if not (is_same_space or any(instances & mark.frames.keys() for mark in marks)):
                raise ImageError(
                    "it belongs to another patient or frame of reference; "
                    "give the segmentation that was drawn on this image"
                )
            lattices = (Volume(mask, stacked(marks, [k])).stored for k in range(len(marks)))
            fits = map(image.lattice.fit, lattices)
            return [_Sheet(k, fit, 0, numbers[k]) for k, fit in enumerate(fits)]
        if mask.shape != image.series.upright_shape or len(instances) > 1:
            raise ImageError(
                "it does not fit: nothing says where its frames lie in the image; "
                "export it again, with their positions, orientation and spacing"
            )
        pairs = pair_frames(marks, frames, image.series.count, is_same_patient)
        places = enumerate(image.stack.frames)
        return [_Sheet(j, image.turn, k, numbers[j]) for k, frame in places for j in pairs[frame]]

    def _patches(self) -> list[Patch]:
        """All that is marked. A blurred mask is cut at a half, and one with no zero is refused."""
        patches = list(filter(None, self._read()))
        if self._wanted or not patches or self._series.content != "picture":
            return patches
        fullest = max(patches, key=lambda patch: patch.labels.size).labels
        fullest = fullest.squeeze(fullest.shape.index(1))
        top = max(patch.labels.max() for patch in patches)
        if fullest.max() == top and is_blurred(np.pad(fullest, 1)):
            return [one._replace(labels=(one.labels > top // 2).view(np.uint8)) for one in patches]
        if sum(np.count_nonzero(patch.labels) for patch in patches) == np.prod(self._shape):
            values = np.unique(np.concatenate([np.unique(patch.labels) for patch in patches]))
            if len(values) == 2 or (len(values) > 2 and not self._options.objects):
                raise lacks_zero(values[np.newaxis])
        return patches

    def _read(self) -> Iterator[Patch | None]:
        series, wanted = self._series, self._wanted
        for channel in range(len(series.channels)):
            for sheet in self._sheets:
                if series.holds and not series.holds(sheet.frame, channel):
                    continue
                if sheet.segment and wanted and sheet.segment not in wanted:
                    continue
                if self._is_slice and not self._meets_the_slice(sheet):
                    continue
                frame = series.read(sheet.frame, channel)
                if sheet.segment:
                    labels = (frame.stored != 0) * np.uint16(sheet.segment)
                else:
                    labels = _labels(frame, self._options.mask_value, self._options.objects)
                yield self._placed(labels, sheet, sheet.segment or channel)

    def _meets_the_slice(self, sheet: _Sheet) -> bool:
        across = sheet.fit.frame(sheet.place, self._frame_shape)[0]
        return bool(across.start <= 0 < across.stop)

    def _placed(self, labels: Array, sheet: _Sheet, layer: int) -> Patch | None:
        """The marked part of one frame, turned to lie as the image does."""
        if not labels.any():
            return None
        if labels.shape != self._frame_shape:
            whole = [slice(0, length) for length in self._frame_shape]
            labels = labels[np.ix_(*map(nearest, whole, self._frame_shape, labels.shape))]
        box = bounding_box(labels != 0)
        block = sheet.fit.block((slice(sheet.place, sheet.place + 1), *box))
        labels = sheet.fit.turned(labels[np.newaxis, *box])
        if self._is_slice:
            labels = labels[max(-block[0].start, 0) : max(1 - block[0].start, 0)]
            block = (slice(0, 1), *block[1:])
        if not labels.size:
            return None
        ends = zip(block, self._shape, strict=True)
        if beyond := max(max(-side.start, side.stop - end, 0) for side, end in ends):
            raise ImageError(
                f"it does not fit: it marks voxels that lie {beyond:,} or more outside the image; "
                "give the mask that was drawn on this image, or correct its origin"
            )
        return Patch(block, labels.astype(np.min_scalar_type(labels.max())), layer)


def shifted(block: Block, by: Sequence[int]) -> Block:
    return tuple(slice(s.start + n, s.stop + n) for s, n in zip(block, by, strict=True))


def _labels(frame: Frame, mask_value: MaskValue | None, for_objects: bool) -> Array:
    """Whole numbers from 0. Whether they are labels is decided once all frames have been seen."""
    values, wanted = mask_samples(frame, mask_value, distinct=True), wanted_values(mask_value)
    if not (wanted or values.any()):
        return values
    if values.dtype.kind == "f":
        values = np.nan_to_num(values, posinf=0, neginf=0)
        whole = np.rint(values)
        # A label that went through a slope is a little off, and a probability counts from a half.
        if values.max() <= 1.01 or abs(values - whole).max() < 0.01:
            values = np.where(values == 0.5, 1, whole).astype(np.int64)
    if values.dtype.kind == "i" and not for_objects and not wanted:
        values = abs(values)
    numbers = None if frame.lossy else numbers_of(values)
    if numbers is None:
        return inside(values, mask_value, lossy=frame.lossy).view(np.uint8)
    if not wanted:
        return numbers.view(np.uint8) if numbers.dtype == bool else numbers
    targets = [number_of(value, numbers.dtype) for value in wanted]
    chosen = np.isin(values if values.ndim == 2 else numbers, targets)
    return np.asarray(chosen * np.maximum(numbers, np.uint8(1)))


def _has_only(labels: Array, label: int) -> bool:
    return bool(np.count_nonzero(labels == label) == np.count_nonzero(labels))
