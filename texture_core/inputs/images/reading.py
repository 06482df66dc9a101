"""The one way from a file to planes of gray values."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import numpy as np
from pydantic import ValidationError

from texture_core.errors import ImageError, UsageError
from texture_core.inputs.images.channels import Pick, pick_channels
from texture_core.inputs.images.colour import rgb, upright
from texture_core.inputs.images.dicom_tags import check_dicom_tag
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.frames import (
    Array,
    Frame,
    FrameIndex,
    Mask,
    Series,
    both,
    check_size,
)
from texture_core.inputs.images.joined import open_joined
from texture_core.inputs.images.mask_file import MaskFile
from texture_core.inputs.images.normalise import fill_invalid, prepare, prepare_colour
from texture_core.inputs.item import Part
from texture_core.inputs.options import MAX_PIXELS, ReadOptions
from texture_core.settings import explain

__all__ = ["ImageFile", "Plane", "open_image", "prepare", "read_images"]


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
    """As stored: before pixels are made square, and before ``max_side``."""
    patient: str | None = field(default=None, repr=False)
    """A DICOM PatientID and its issuer, in the clear: hash it before it is kept or shown."""
    label: str | None = None
    """The value of ``dicom_tag``."""
    study: str | None = field(default=None, repr=False)
    """A DICOM image's StudyInstanceUID, in the clear like ``patient``."""
    colour: Array | None = field(default=None, repr=False)
    """(3, H, W) red, green and blue, for a coloured picture that is read without ``channel``."""
    patient_id: str | None = field(default=None, repr=False)
    """``patient`` without the issuer, which is what the patient's files that name none have."""
    metadata: Mapping[str, str] = field(default_factory=dict, repr=False)
    """The values of ``tags``, a plate's well and field, and in a job the parts of its pattern."""
    image: str = ""
    """Which image it belongs to, in a file of independent ones, such as a plate."""
    part: Part = Part()  # noqa: RUF009
    """Where it lies, if it is an object or a tile."""


def read_images(
    source: str | os.PathLike[str],
    *,
    mask: str | os.PathLike[str] | None = None,
    mask_value: int | str | Sequence[int | str] | None = None,
    channel: int | str | Sequence[int | str] | None = None,
    max_side: int | None = None,
    max_pixels: int = MAX_PIXELS,
    dicom_tag: str | None = None,
) -> Iterator[Plane]:
    """The planes of one file or Zarr image, local or on S3, decoded one at a time.

    What is not an image yields nothing. Bad content raises ``ImageError``; a fault that may pass
    (disk, permissions, network) raises ``OSError``. ``mask`` is an image of the same size, with
    one plane for all or one for each, which is inside where it has ``mask_value``, or by default
    where it is not zero.
    """
    try:
        options = ReadOptions.model_validate(
            {
                "channel": channel,
                "max_side": max_side,
                "max_pixels": max_pixels,
                "mask_value": mask_value,
            }
        )
    except ValidationError as error:
        raise UsageError(explain(error)) from None
    if dicom_tag is not None:
        check_dicom_tag(dicom_tag)
    return _planes(os.fspath(source), None if mask is None else os.fspath(mask), options, dicom_tag)


def _planes(
    location: str, mask: str | None, options: ReadOptions, dicom_tag: str | None
) -> Iterator[Plane]:
    with open_image(location, options, mask=mask, dicom_tag=dicom_tag) as image:
        for position in range(image.count):
            yield image.read(position)


@contextmanager
def open_image(
    location: str | Mapping[str, str],
    options: ReadOptions,
    *,
    mask: str | None = None,
    dicom_tag: str | None = None,
) -> Iterator[ImageFile]:
    """Find a file's planes without decoding them. Errors are those of ``read_images``.

    Several files, by the names of their channels, are opened as one.
    """
    with ExitStack() as opened:
        yield ImageFile(location, options, mask, dicom_tag, opened)


class ImageFile:
    """The planes of an open file, which one thread may read in any order."""

    format: str
    """Blank where the content is in no known format."""
    count: int
    """The number of planes: 0 for what is not an image, such as a DICOM report."""

    def __init__(
        self,
        location: str | Mapping[str, str],
        options: ReadOptions,
        mask: str | None,
        dicom_tag: str | None,
        opened: ExitStack,
    ) -> None:
        self._options, self._dicom_tag = options, dicom_tag
        self._fault: OSError | None = None
        tags = (*options.tags, dicom_tag) if dicom_tag else options.tags
        if isinstance(location, str):
            self.format, found = open_series(location, opened, options.max_pixels, tags)
        else:
            self.format, found = open_joined(location, opened, options.max_pixels, tags)
        self._series = [series for series in found if series.content == "picture"]
        self._index = FrameIndex([_readable_frames(series, options) for series in self._series])
        self.count = self._index.count
        self._masks = None
        if mask is not None and self.count:
            self._masks = MaskFile(mask, opened, options, self._series[0], self.count)

    def read(self, position: int) -> Plane:
        """Decode the plane at ``position``, counted from 0, and its mask.

        After an ``OSError`` the file must be opened again, as a decoder may have lost its place.
        """
        if self._fault is not None:
            raise self._fault
        try:
            return self._plane(position)
        except OSError as fault:
            self._fault = fault
            raise

    def _plane(self, position: int) -> Plane:
        number, frame = self._index.find(position)
        series, options = self._series[number], self._options
        layers, first = _decode(series, frame, pick_channels(options.channel, series.channels))
        mask = self._masks.read(position) if self._masks else None
        if first.valid is not None:
            valid = upright(first.valid, first.orientation)
            layers = [fill_invalid(layer, valid) for layer in layers]
            if mask is None or mask.shape == valid.shape:  # else `prepare` refuses it
                mask = both(mask, valid)
        stored = np.stack(layers) if isinstance(options.channel, tuple) else layers[0]
        pixels, mask = prepare(stored, mask, options, first.aspect)
        colour = rgb(first) if options.channel is None else None
        if colour is not None:
            colour = prepare_colour(colour, pixels.shape, first.aspect)
        patient, metadata = series.patient_id, dict(series.metadata)
        label = metadata.get(self._dicom_tag or "")
        if self._dicom_tag and self._dicom_tag not in options.tags:
            metadata.pop(self._dicom_tag, None)
        return Plane(
            pixels,
            mask,
            index=position if self.count > 1 else None,
            format=self.format,
            source_shape=(stored.shape[-2], stored.shape[-1]),
            patient=f"{patient}\\{series.issuer}" if patient and series.issuer else patient,
            label=label or None,
            study=series.study,
            colour=colour,
            patient_id=patient,
            metadata=metadata,
        )


def _readable_frames(series: Series, options: ReadOptions) -> Sequence[int]:
    """The frames that have the wanted channels. What needs no decoding is refused here."""
    check_size(*series.shape, options.max_pixels)
    picks = pick_channels(options.channel, series.channels)
    if series.holds is None:
        return range(series.count)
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
    return frames


def _decode(series: Series, number: int, picks: list[Pick]) -> tuple[list[Array], Frame]:
    """The gray values of each pick, and the frame that the first came from."""
    frames = {channel: series.read(number, channel) for channel in {pick.channel for pick in picks}}
    layers = [pick.values(frames[pick.channel]) for pick in picks]
    if any(layer.shape != layers[0].shape for layer in layers):
        raise ImageError("the listed channels differ in size; choose one channel")
    return layers, frames[picks[0].channel]
