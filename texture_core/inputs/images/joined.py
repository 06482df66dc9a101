"""Several files as the channels of one image."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace

import numpy as np

from texture_core.errors import ImageError, prefixed
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.frames import Box, Frame, Series
from texture_core.inputs.images.stacks import Stack


def open_joined(
    files: Mapping[str, str], opened: ExitStack, max_pixels: int, tags: tuple[str, ...]
) -> tuple[str, list[Series]]:
    """As ``open_series``, but ``files`` has a location for each channel, by its name."""
    pictures = {}
    for name, location in files.items():
        with prefixed(f"channel {name}", ImageError):
            format, found = open_series(location, opened, max_pixels, tags)
            pictures[name] = [_own_channel(one) for one in found if one.content == "picture"]
    (first, model), *others = pictures.items()
    for name, own in others:
        if _sizes(own) != _sizes(model):
            raise ImageError(
                f"its channels do not go together: {first} has {_sizes(model)}, and {name} has "
                f"{_sizes(own)}"
            )
    together = zip(*pictures.values(), strict=True)
    return format, [_stacked(tuple(files), layers) for layers in together]


def _stacked(names: tuple[str, ...], layers: tuple[Series, ...]) -> Series:
    def read(frame: int, channel: int) -> Frame:
        with prefixed(f"channel {names[channel]}", ImageError):
            return layers[channel].read(frame, 0)

    def region(frame: int, channel: int, box: Box) -> Frame:
        with prefixed(f"channel {names[channel]}", ImageError):
            return regions[channel](frame, 0, box)

    def levels() -> list[Series]:
        return [
            _stacked(names, own) for own in zip(*(one.levels() for one in layers), strict=False)
        ]

    def stacks() -> Sequence[Stack]:
        model = layers[0].stacks()
        for name, layer in zip(names[1:], layers[1:], strict=True):
            own = layer.stacks()
            if len(own) != len(model) or not all(map(_lie_alike, own, model)):
                raise ImageError(
                    f"its channels do not go together: the voxels of {name} lie elsewhere than "
                    f"those of {names[0]}; resample the one onto the other"
                )
        return model

    regions = [layer.region for layer in layers if layer.region]
    in_parts = region if len(regions) == len(layers) else None
    return replace(
        layers[0], channels=names, read=read, region=in_parts, levels=levels, stacks=stacks
    )


def _lie_alike(one: Stack, other: Stack) -> bool:
    near = 0.1 * np.linalg.norm(one.steps, axis=1).min()
    origins = [np.zeros(3) if stack.origin is None else stack.origin for stack in (one, other)]
    is_aligned = abs(one.steps - other.steps).max() < near / 100
    return list(one.frames) == list(other.frames) and is_aligned and math.dist(*origins) < near


def _own_channel(series: Series) -> Series:
    """Keep the one channel that a file holds. In an OME-TIFF set, it describes them all."""
    if len(series.channels) == 1 and series.holds is None:
        return series
    held = [
        (frame, channel)
        for frame in range(series.count)
        for channel in range(len(series.channels))
        if series.holds is None or series.holds(frame, channel)
    ]
    if len({channel for _, channel in held}) > 1:
        raise ImageError("its file has several channels itself; take {channel} out of the pattern")
    region = series.region
    return replace(
        series,
        read=lambda frame, _: series.read(*held[frame]),
        region=(lambda frame, _, box: region(*held[frame], box)) if region else None,
        levels=lambda: [_own_channel(replace(one, holds=series.holds)) for one in series.levels()],
        count=len(held),
        channels=("",),
        holds=None,
    )


def _sizes(pictures: list[Series]) -> str:
    sizes = [
        f"{one.count} plane{'s' * (one.count > 1)} of {one.shape[1]} x {one.shape[0]} pixels"
        for one in pictures
        if one.count
    ]
    return ", ".join(sizes) or "no image"
