"""The frames of a stack as one upright array, which is the only copy of them in memory."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cached_property, lru_cache
from math import prod
from typing import Any, NamedTuple

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.channels import Pick
from texture_core.inputs.images.colour import rgb, upright
from texture_core.inputs.images.frames import (
    Array,
    Frame,
    FrameIndex,
    Mask,
    Series,
    both,
    pixel_aspect,
)
from texture_core.inputs.images.guards import check_dtype, check_size
from texture_core.inputs.images.stacks import Stack
from texture_core.inputs.images.volumes.lattice import Fit, Lattice, sides

_PLANES_IN_A_VOLUME = 2
"""A volume may have this many times ``max_pixels``."""
_WIDENED_AT_ONCE = 1 << 20
_WHOLE_TYPES = (np.uint8, np.int16, np.uint16, np.int32)
_RANGES = [(np.dtype(kind), np.iinfo(kind).min, np.iinfo(kind).max) for kind in _WHOLE_TYPES]


class Voxels(NamedTuple):
    values: Array
    """(C, Z, H, W), in the narrowest type that holds them exactly."""
    colour: Array | None
    invalid: Mask | None
    """NaN, infinities and padding, which have been given the lowest valid value."""


class Volume:
    """A stack of frames, not yet decoded. It is turned upright, unless ``as_stored``."""

    def __init__(self, series: Series, stack: Stack, as_stored: bool = False) -> None:
        self.series, self.stack, self._as_stored = series, stack, as_stored
        self.is_placed = stack.origin is not None
        """Whether it lies in a patient. Otherwise it keeps the axes of its file."""

    @classmethod
    def all_of(cls, series: Series, as_stored: bool = False) -> list[Volume]:
        return [cls(series, stack, as_stored) for stack in series.all_stacks()]

    @cached_property
    def stored(self) -> Lattice:
        """The voxels in the order of the file."""
        steps, origin = self.stack.steps, self.stack.origin
        origin = np.zeros(3) if origin is None else origin
        if self.series.upright_shape != self.series.shape:
            steps = steps[[0, 2, 1]]
        lengths = np.linalg.norm(steps, axis=1)
        is_finite = np.isfinite(origin).all() and ((lengths > 1e-12) & (lengths < 1e12)).all()
        if not is_finite or abs(np.linalg.det(steps)) < 0.05 * lengths.prod():
            raise ImageError("its spacing or orientation is invalid; export it again")
        return Lattice((len(self.stack.frames), *self.series.upright_shape), steps, origin)

    @cached_property
    def lattice(self) -> Lattice:
        """The voxels in the order of the decoded array."""
        return self.stored.upright() if self.is_placed and not self._as_stored else self.stored

    @cached_property
    def turn(self) -> Fit:
        """How the file's axes run in the decoded array."""
        return self.lattice.fit(self.stored)

    @property
    def is_turned(self) -> bool:
        return (self.turn.axes, self.turn.signs) != ([0, 1, 2], [1, 1, 1])

    def check_size(self, max_pixels: int, channels: int = 1) -> None:
        check_size(*self.series.shape, max_pixels)
        shape = (len(self.stack.frames), *self.series.shape)
        limit = _PLANES_IN_A_VOLUME * max_pixels
        if channels * prod(shape) > limit:
            raise ImageError(
                f"{sides(shape)} voxels{f' in {channels} channels' * (channels > 1)} is over the "
                f"limit of {limit:,}, which is twice images.max_pixels; raise that setting if "
                "the size is real"
            )

    def decode(self, picks: Sequence[Pick], with_colour: bool) -> Voxels:
        """Frames are read in their order, one channel after another, as a stream needs it."""
        values = _Filling((len(picks), *self.lattice.shape), self.turn, self.stored.shape)
        colour = None
        for channel, pick in enumerate(picks):
            for k, number in enumerate(self.stack.frames):
                frame = self.series.read(number, pick.channel)
                valid = None if frame.valid is None else upright(frame.valid, frame.orientation)
                values.put(channel, k, plane := pick.values(frame), valid)
                if with_colour and (frame.stored.ndim == 3 or frame.palette is not None):
                    samples = rgb(frame)
                    if colour is None and samples is not None:  # any frames before were gray
                        colour = np.repeat(values.array, 3, axis=0).astype(samples.dtype)
                    if colour is not None:
                        layers = [plane] * 3 if samples is None else np.nan_to_num(samples)
                        block = self.turn.frame(k, plane.shape)
                        for out, layer in zip(colour, layers, strict=True):
                            out[block] = self.turn.turned(layer[np.newaxis])
        return Voxels(values.finished(), colour, values.invalid)


class _Filling:
    """An array that is filled frame by frame, and is widened when a frame needs that."""

    def __init__(self, shape: tuple[int, ...], turn: Fit, stored: tuple[int, ...]) -> None:
        self._bytes = np.zeros(prod(shape), np.uint8)  # a page takes no memory until it is written
        self.array: Array = self._bytes.reshape(shape)
        self.invalid: Mask | None = None
        self._turn, self._frame_shape = turn, stored[1:]
        self._low, self._high = np.inf, -np.inf

    def put(self, channel: int, k: int, plane: Array, valid: Mask | None) -> None:
        check_dtype(plane.dtype)
        if plane.shape != self._frame_shape:
            raise ImageError("its slices differ in size; export it again")
        low, high = plane.min(), plane.max()
        if not (np.isfinite(low) and np.isfinite(high)):
            valid = both(valid, np.isfinite(plane))
        block = self._turn.frame(k, plane.shape)
        if valid is not None:
            if self.invalid is None:
                self.invalid = np.zeros(self.array.shape[1:], bool)
            self.invalid[block] |= self._turn.turned(~valid[np.newaxis])
            if not valid.any():
                return
            low = plane[valid].min()
            plane = np.where(valid, plane, low)
            high = plane.max()
        self._low, self._high = min(self._low, float(low)), max(self._high, float(high))
        if (dtype := self._holding(plane)) != self.array.dtype:
            self._widen(dtype, is_blank=not (channel or k))
        self.array[channel][block] = self._turn.turned(plane[np.newaxis])

    def finished(self) -> Array:
        if self.invalid is not None and self._low <= self._high:
            np.copyto(self.array, self._low, "unsafe", where=self.invalid)
        return self.array

    def _holding(self, plane: Array) -> np.dtype[Any]:
        """The narrowest type for all values so far. It is thus the same from every format."""
        dtype = self.array.dtype
        if dtype.kind != "f" and (plane.dtype.kind != "f" or (np.rint(plane) == plane).all()):
            for whole, low, high in _RANGES:
                if low <= self._low and self._high <= high:
                    return whole
        if dtype == np.float64 or (dtype == np.int32 and max(-self._low, self._high) > 1 << 24):
            return np.dtype(np.float64)
        with np.errstate(over="ignore"):
            is_single = np.can_cast(plane.dtype, np.float32) or (np.float32(plane) == plane).all()
        return np.dtype(np.float32 if is_single else np.float64)

    def _widen(self, dtype: np.dtype[Any], is_blank: bool) -> None:
        """In place and from the end, since a copy would need the memory of both types at once."""
        shape, count, narrow = self.array.shape, self.array.size, self.array.dtype
        del self.array
        if is_blank:
            del self._bytes
            self._bytes = np.zeros(count * dtype.itemsize, np.uint8)
        else:
            self._bytes.resize(count * dtype.itemsize, refcheck=False)
            old, new = self._bytes.view(narrow)[:count], self._bytes.view(dtype)
            for start in reversed(range(0, count, _WIDENED_AT_ONCE)):
                part = slice(start, start + _WIDENED_AT_ONCE)
                new[part] = old[part].astype(dtype)
        self.array = self._bytes.view(dtype).reshape(shape)


def in_slices(series: Series, max_pixels: int) -> Series:
    """The upright slices of a scan, as frames. The last volume that was used stays decoded."""
    volumes = Volume.all_of(series)
    volumes[0].check_size(max_pixels)
    index = FrameIndex([range(volumes[0].lattice.shape[0])] * len(volumes))
    lattice = volumes[0].lattice
    held: dict[int, Callable[[int], Voxels]] = {}

    def decoder(number: int) -> Callable[[int], Voxels]:
        if number not in held:
            held.clear()
            decode = volumes[number].decode
            held[number] = lru_cache(None)(lambda channel: decode([Pick(channel)], True))
        return held[number]

    def read(frame: int, channel: int) -> Frame:
        number, z = index.find(frame)
        values, colour, invalid = decoder(number)(channel)
        stored = values[0, z] if colour is None else np.moveaxis(colour[:, z], 0, 2)
        valid = None if invalid is None else ~invalid[z]
        return Frame(stored.copy(), valid=valid, aspect=pixel_aspect(*lattice.spacing[1:]))

    return replace(
        series,
        shape=(lattice.shape[1], lattice.shape[2]),
        read=read,
        count=index.count,
        spacing=(lattice.spacing[1], lattice.spacing[2]),
        stacks=tuple,
        region=None,
    )
