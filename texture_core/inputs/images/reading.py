"""The one way from a file to planes of gray values."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from typing import Any, TypeVar

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.contents import Planes, Volumes
from texture_core.inputs.images.cutting import Cutter
from texture_core.inputs.images.dicom_tags import check_dicom_tag
from texture_core.inputs.images.formats import open_series
from texture_core.inputs.images.frames import Array, Series, with_voxel_size
from texture_core.inputs.images.in_memory import mask_series, picture_series, unmasked
from texture_core.inputs.images.joined import open_joined
from texture_core.inputs.images.mask_file import open_mask
from texture_core.inputs.images.plane import Plane
from texture_core.inputs.images.volumes.cutting import VolumeCutter
from texture_core.inputs.images.volumes.volume import Volume
from texture_core.inputs.item import WHOLE, BlankPart, MissingPart, OwnFault, Part
from texture_core.inputs.options import MAX_PIXELS, ReadOptions

__all__ = ["ImageFile", "Plane", "open_image", "read_images"]

Result = TypeVar("Result")
AnyCutter = Cutter | VolumeCutter


def read_images(
    source: str | os.PathLike[str],
    *,
    mask: str | os.PathLike[str] | None = None,
    mask_value: int | str | Sequence[int | str] | None = None,
    channel: int | str | Sequence[int | str] | None = None,
    max_side: int | None = None,
    max_pixels: int = MAX_PIXELS,
    dicom_tag: str | None = None,
    objects: bool = False,
    tile: int | None = None,
    level: int = 0,
    volumes: bool = False,
) -> Iterator[Plane]:
    """Read one file as a job would, and yield its planes one at a time.

    Each ``Plane`` has ``pixels``, a ``mask`` or None, and a ``grid`` with its spacing if the file
    gives one. A file that is no image yields nothing. Bad content raises ``ImageError``, and a
    fault of the disk, the permissions or the network raises ``OSError``.

    Parameters
    ----------
    source
        A file or a Zarr image, on a disk or on S3. With ``volumes``, it may also be the folder of
        a DICOM series, or any one of its slices.
    mask
        An image of the same size, with one plane for all or one for each.
    mask_value
        The values that mark the inside of the mask. By default, all but zero do.
    channel
        A channel's name or its index from 0, or a list of them.
    max_side, max_pixels
        A plane with a longer side is reduced, and one with more pixels is refused.
    dicom_tag
        The keyword of a DICOM element to read as the label.
    objects
        Yield each object of the mask. ``Plane.part`` says where it lies.
    tile
        Yield the squares of this side that are not blank, likewise.
    level
        The level of a pyramid, where 0 is the full resolution.
    volumes
        Yield whole volumes (Z, H, W), or with ``objects`` their lesions.

    Examples
    --------
    >>> [plane.pixels.shape for plane in read_images("new.png")]
    [(32, 32)]
    >>> len(list(read_images("new.png", tile=16)))
    4
    """
    options = ReadOptions.checked(
        channel=channel,
        max_side=max_side,
        max_pixels=max_pixels,
        mask_value=mask_value,
        objects=objects,
        tile=tile,
        level=level,
        volumes=volumes,
    )
    if dicom_tag is not None:
        check_dicom_tag(dicom_tag)
    return _planes(os.fspath(source), None if mask is None else os.fspath(mask), options, dicom_tag)


def _planes(
    location: str, mask: str | None, options: ReadOptions, dicom_tag: str | None
) -> Iterator[Plane]:
    from texture_core.inputs.sources.given import as_series

    with open_image(as_series(location, options), options, mask=mask, dicom_tag=dicom_tag) as image:
        yield from image.planes()


@contextmanager
def open_image(
    image: str | list[str] | Mapping[str, str] | Array,
    options: ReadOptions,
    *,
    mask: str | Array | None = None,
    dicom_tag: str | None = None,
    channel_axis: int | None = None,
    all_channels: bool = False,
    spacing: Sequence[float] = (),
) -> Iterator[ImageFile]:
    """Find an image's planes without decoding them. Errors are those of ``read_images``.

    The image is a file, a list of DICOM slices, several files by the names of their channels, or
    an array as ``picture_series`` takes it. What a NumPy masked array hides is outside the mask.
    With ``all_channels``, an image of several needs no ``options.channel`` to choose among them.
    ``spacing`` is an array's, in millimetres along each of its axes in space.
    """
    with ExitStack() as opened:
        tags = (*options.tags, dicom_tag) if dicom_tag else options.tags
        if isinstance(image, str):
            format, series = open_series(image, opened, options.max_pixels, tags)
        elif isinstance(image, list):
            from texture_core.inputs.images.formats.dicom.slices import open_slices

            format, series = "dicom", [open_slices(image, opened, options.max_pixels, tags)]
        elif isinstance(image, Mapping):
            format, series = open_joined(image, opened, options.max_pixels, tags)
        else:
            format, (series, options) = "array", picture_series(image, options, channel_axis)
            if spacing:
                series = [with_voxel_size(series[0], (None, *spacing)[-3:], unit=1)]
            if np.ma.is_masked(image):
                mask = _within(unmasked(image, series[0]), mask)
        count = len(series[0].channels) if series else 0
        if all_channels and options.channel is None and count > 1:
            options = options.model_copy(update={"channel": tuple(range(count))})
        masks = None
        if mask is not None and any(one.content == "picture" for one in series):
            if isinstance(mask, str):
                masks = open_mask(mask, opened, options)
            else:
                _check_array_as_mask(series[0], options)
                masks = mask_series(mask, options.volumes)
        yield ImageFile(format, series, masks, options, dicom_tag)


def path_or_array(given: Any) -> Any:
    """A caller's image or mask as ``open_image`` takes it."""
    if isinstance(given, str | os.PathLike):
        return os.fspath(given)
    return None if given is None else np.asanyarray(given)


def _check_array_as_mask(image: Series, options: ReadOptions) -> None:
    if (options.volumes or image.is_scan) and Volume.all_of(image)[0].is_turned:
        raise ImageError(
            "the image's axes are turned when it is read, and an array does not say which way "
            "its own run; give the mask as a file, or the image as an array"
        )


def _within(shown: Array, mask: str | Array | None) -> Array:
    if mask is None:
        return shown
    if isinstance(mask, str) or mask.shape != shown.shape:
        raise ImageError(f"the mask of a masked array must be an array of shape {shown.shape}")
    return np.asarray(mask * shown)


class ImageFile:
    """The planes of an open file, and their objects or tiles. One thread may read in any order.

    After an ``OSError`` the file must be opened again, as a decoder may have lost its place.
    """

    format: str
    """The format's name, or a blank if the content is in no known format."""
    count: int
    """The number of planes or volumes: 0 for what is not an image, such as a DICOM report."""

    def __init__(
        self,
        format: str,
        series: Sequence[Series],
        masks: Sequence[Series] | None,
        options: ReadOptions,
        dicom_tag: str | None = None,
    ) -> None:
        self.format, self._options, self._dicom_tag = format, options, dicom_tag
        self._fault: OSError | None = None
        pictures = [one for one in series if one.content == "picture"]
        self._items = (Volumes if options.volumes else Planes)(pictures, masks, options)
        self.count = self._items.index.count
        self._last: tuple[int, AnyCutter] | None = None

    def parts(self, position: int) -> Sequence[Part]:
        """The objects or tiles of the plane at ``position``, or else the plane as one part.

        Only a mask is decoded for this, so blank tiles are among them.
        """
        return self._on(position, lambda cutter: cutter.parts())

    def read(self, position: int, part: Part = WHOLE) -> Plane:
        """Decode the plane at ``position``, counted from 0, or one of its parts.

        An object is known by its number alone, and a tile by its corner. A blank tile raises
        ``BlankPart``. A plane that was decoded for one part is kept for the next.
        """
        return self._on(position, lambda cutter: cutter.read(part))

    def planes(self) -> Iterator[Plane]:
        """Yield every part of every plane, except the blank tiles."""
        for position in range(self.count):
            for part in self.parts(position):
                with suppress(BlankPart):
                    yield self.read(position, part)

    def _on(self, position: int, work: Callable[[AnyCutter], Result]) -> Result:
        if self._fault is not None:
            raise self._fault
        number, frame = self._items.index.find(position)
        level = self._items.levels[number]
        try:
            if level.series.fault:
                raise ImageError(level.series.fault)
            if self._last is None or self._last[0] != position:
                blank = self._described(level.series, position)
                self._last = position, self._items.cutter(level, frame, blank)
            return work(self._last[1])
        except OSError as fault:
            self._fault = fault
            raise
        except ImageError as error:
            if level.series.image and not isinstance(error, BlankPart | MissingPart):
                raise OwnFault(f"{level.series.image}: {error}") from None
            raise

    def _described(self, series: Series, position: int) -> Plane:
        """A plane with everything but its pixels."""
        patient, metadata = series.patient_id, dict(series.metadata)
        label = metadata.get(self._dicom_tag or "")
        if self._dicom_tag and self._dicom_tag not in self._options.tags:
            metadata.pop(self._dicom_tag, None)
        return Plane(
            np.empty((0, 0)),
            None,
            index=position if self.count > 1 else None,
            format=self.format,
            source_shape=series.upright_shape,
            patient=f"{patient}\\{series.issuer}" if patient and series.issuer else patient,
            label=label or None,
            study=series.study,
            patient_id=patient,
            metadata=metadata,
            image=series.image,
        )
