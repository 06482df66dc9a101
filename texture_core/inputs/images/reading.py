"""The one way from a file to planes of gray values."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from functools import reduce

import numpy as np
from pydantic import ValidationError

from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.channels import Pick, pick_channels
from texture_core.inputs.images.colour import marked, upright
from texture_core.inputs.images.dicom_tags import check_dicom_tag
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.frames import Array, Mask, Series, check_size
from texture_core.inputs.images.normalise import both, fill_invalid, prepare
from texture_core.inputs.options import MAX_PIXELS, ReadOptions
from texture_core.settings import explain

__all__ = ["Plane", "prepare", "read_images"]


@dataclass(frozen=True)
class Plane:
    pixels: Array
    """(H, W), or (C, H, W) when ``channel`` is a list. Bright is high."""
    mask: Mask | None
    """The user's mask, less NaN, infinities and padding; None when every pixel is valid."""
    index: int | None
    """k for plane k of a file with several."""
    format: str
    source_shape: tuple[int, int]
    """Before ``max_side``."""
    patient: str | None = field(default=None, repr=False)
    """Who a DICOM image is of, in the clear: hash it before it is kept or shown."""
    label: str | None = None
    """The value of ``dicom_tag``."""


def read_images(
    source: str | os.PathLike[str],
    *,
    mask: str | os.PathLike[str] | None = None,
    channel: int | str | Sequence[int | str] | None = None,
    max_side: int | None = None,
    max_pixels: int = MAX_PIXELS,
    dicom_tag: str | None = None,
) -> Iterator[Plane]:
    """The planes of one file or Zarr image, local or on S3, decoded one at a time.

    What is not an image yields nothing. Bad content raises ``ImageError``; a fault that may pass
    (disk, permissions, network) raises ``OSError``. ``mask`` is an image of the same size, with
    one plane for all or one for each, whose non-zero values are inside.
    """
    try:
        options = ReadOptions.model_validate(
            {"channel": channel, "max_side": max_side, "max_pixels": max_pixels}
        )
    except ValidationError as error:
        raise UsageError(explain(error)) from None
    if dicom_tag is not None:
        check_dicom_tag(dicom_tag)
    return _planes(os.fspath(source), None if mask is None else os.fspath(mask), options, dicom_tag)


def _planes(
    location: str, mask_location: str | None, options: ReadOptions, dicom_tag: str | None
) -> Iterator[Plane]:
    with ExitStack() as opened:
        format, all_series = open_series(location, opened, options.max_pixels, dicom_tag)
        plan = [_plan(series, options) for series in all_series]
        count = sum(len(frames) for _, _, frames in plan)
        if not count:
            return
        masks = _masks(mask_location, count, opened, options.max_pixels)
        work = ((series, picks, frame) for series, picks, frames in plan for frame in frames)
        for index, (series, picks, frame) in enumerate(work):
            layers, valid = _decode(series, frame, picks)
            pixels = np.stack(layers) if isinstance(options.channel, tuple) else layers[0]
            mask = next(masks)
            if mask is None or mask.shape == layers[0].shape:  # else `prepare` refuses it
                mask = both(mask, valid)
            yield Plane(
                *prepare(pixels, mask, options),
                index=index if count > 1 else None,
                format=format,
                source_shape=(pixels.shape[-2], pixels.shape[-1]),
                patient=series.patient,
                label=series.label,
            )


def _plan(series: Series, options: ReadOptions) -> tuple[Series, list[Pick], Sequence[int]]:
    """Everything that can be refused without decoding is refused here."""
    check_size(*series.shape, options.max_pixels)
    picks = pick_channels(options.channel, series.channels)
    if series.holds is None:
        return series, picks, range(series.count)
    frames = []
    for frame in range(series.count):
        here = [series.holds(frame, pick.channel) for pick in picks]
        if all(here):
            frames.append(frame)
        elif any(here):
            raise ImageError(
                "the listed channels are spread over several files; choose one channel, "
                "or convert the set to a single OME-TIFF or OME-Zarr"
            )
    return series, picks, frames


def _decode(series: Series, number: int, picks: list[Pick]) -> tuple[list[Array], Mask | None]:
    frames = {channel: series.read(number, channel) for channel in {pick.channel for pick in picks}}
    layers = [pick.values(frames[pick.channel]) for pick in picks]
    if any(layer.shape != layers[0].shape for layer in layers):
        raise ImageError("the listed channels differ in size; choose one channel")
    first = frames[picks[0].channel]
    if first.valid is None:
        return layers, None
    valid = upright(first.valid, first.orientation)
    return [fill_invalid(layer, valid) for layer in layers], valid


def _masks(
    location: str | None, count: int, opened: ExitStack, max_pixels: int
) -> Iterator[Mask | None]:
    """A mask for each of ``count`` planes."""
    if location is None:
        yield from (None for _ in range(count))
        return
    with _blaming_the_mask():
        _, all_series = open_series(location, opened, max_pixels, None)
        planes = sum(series.count for series in all_series)
        if not planes:
            raise ImageError("it is not an image")
        if planes not in (1, count):
            raise ImageError(
                f"it has {planes} planes and the image has {count}; give one, or one for each"
            )
        for series in all_series:
            check_size(*series.shape, max_pixels)
            for frame in range(series.count):
                inside = _inside(series, frame)
                yield from (inside.copy() for _ in range(count // planes))


def _inside(series: Series, frame: int) -> Mask:
    held = (c for c in range(len(series.channels)) if not series.holds or series.holds(frame, c))
    return reduce(np.logical_or, (marked(series.read(frame, channel)) for channel in held))


@contextmanager
def _blaming_the_mask() -> Iterator[None]:
    try:
        yield
    except ImageError as error:
        raise ImageError(f"cannot use the mask: {error}") from None
