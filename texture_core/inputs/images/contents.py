"""What an open file holds, planes or volumes, numbered from 0 and each paired with its mask."""

from __future__ import annotations

from collections.abc import Sequence

from texture_core.errors import ImageError
from texture_core.inputs.images.channels import pick_channels
from texture_core.inputs.images.cutting import Cutter
from texture_core.inputs.images.frames import FrameIndex, Series
from texture_core.inputs.images.guards import check_size
from texture_core.inputs.images.levels import Level
from texture_core.inputs.images.mask_file import MaskFile
from texture_core.inputs.images.plane import Plane
from texture_core.inputs.images.volumes.cutting import VolumeCutter
from texture_core.inputs.images.volumes.masks import SliceMasks, VolumeMasks
from texture_core.inputs.images.volumes.volume import Volume, in_slices
from texture_core.inputs.options import ReadOptions


class Planes:
    """The planes of a file that is read without ``volumes``. NIfTI and NRRD give upright slices."""

    def __init__(
        self, pictures: Sequence[Series], masks: Sequence[Series] | None, options: ReadOptions
    ) -> None:
        sliced = (in_slices(one, options.max_pixels) if one.is_scan else one for one in pictures)
        self.levels = [Level.of(one, options.level) for one in sliced]
        self.index = FrameIndex([_readable_frames(one.series, options) for one in self.levels])
        self._options = options
        self._masks: MaskFile | SliceMasks | None = None
        if masks and self.index.count and _needs_placing(masks[0], pictures[0]):
            self._masks = SliceMasks(masks, options, pictures[0])
        elif masks is not None and self.index.count:
            self._masks = MaskFile(masks, options, self.levels[0].series, self.index.count)

    def cutter(self, level: Level, frame: int, like: Plane) -> Cutter:
        return Cutter(level, frame, self._masks, self._options, like)


class Volumes:
    """The volumes of a file that is read with ``volumes``."""

    def __init__(
        self, pictures: Sequence[Series], masks: Sequence[Series] | None, options: ReadOptions
    ) -> None:
        self.levels = [Level.of(one, options.level) for one in pictures]
        found = [_readable_volumes(level.series, options) for level in self.levels]
        # A damaged field of a plate keeps its places, as many as the others have.
        most = max(found, key=len, default=[])
        found = [most if one.fault else own for one, own in zip(pictures, found, strict=True)]
        self._volumes = [volume for own in found for volume in own]
        self.index = FrameIndex([range(len(own)) for own in found])
        self._options, self._masks = options, None
        if masks is not None and self._volumes:
            self._masks = VolumeMasks(masks, options, self._volumes)

    def cutter(self, level: Level, frame: int, like: Plane) -> VolumeCutter:
        return VolumeCutter(level, self._volumes[like.index or 0], self._masks, self._options, like)


def _needs_placing(mask: Series, image: Series) -> bool:
    """Whether the mask must be placed by its geometry, and cannot be paired frame by frame."""
    if image.is_scan or not mask.is_scan:
        return image.is_scan
    is_placed = any(one.is_complete for one in image.placements()[:1])
    return is_placed and mask.stacks()[0].origin is not None


def _readable_volumes(series: Series, options: ReadOptions) -> list[Volume]:
    """The volumes that have the wanted channels. One that is too large is refused here."""
    if series.fault:
        return []
    frames, channels = _readable_frames(series, options), options.channel
    volumes = [one for one in Volume.all_of(series) if one.stack.frames[0] in frames]
    for volume in volumes:
        volume.check_size(options.max_pixels, len(channels) if isinstance(channels, tuple) else 1)
        if series.holds and not set(volume.stack.frames) <= set(frames):
            raise ImageError(
                "it holds that channel for only some of its slices; "
                "convert the set to a single OME-TIFF or OME-Zarr"
            )
    return volumes


def _readable_frames(series: Series, options: ReadOptions) -> Sequence[int]:
    """The frames that have the wanted channels. Faults that show before decoding raise here."""
    if series.fault:
        return range(series.count)
    if not (options.tile and series.region):
        can_be_tiled = series.region and not (options.objects or options.volumes)
        remedy = "set images.tile to read it tile by tile, or " if can_be_tiled else ""
        check_size(*series.shape, options.max_pixels, remedy)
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
