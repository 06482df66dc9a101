"""A mask file for the volumes of an image, or for the slices of those."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from functools import lru_cache

import numpy as np

from texture_core.errors import ImageError
from texture_core.inputs.images.frames import Array, Box, Mask, Series
from texture_core.inputs.images.mask_file import blaming_the_mask, fitting_level
from texture_core.inputs.images.volumes.marks import Marks, Patch
from texture_core.inputs.images.volumes.volume import Volume
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.naming import NO_RTSTRUCT


class VolumeMasks:
    """One mask for all of ``images``, or one for each. Each method takes an image's position."""

    def __init__(
        self, series: Sequence[Series], options: ReadOptions, images: Sequence[Volume]
    ) -> None:
        self._options, self._images = options, images
        self._masks: Sequence[Volume | Series] = series[:1]
        with blaming_the_mask():
            if not series:
                raise ImageError(f"it is not an image; {NO_RTSTRUCT}")
            if not series[0].is_segmentation:
                levels = (fitting_level(one, images[0].series.shape) for one in series)
                self._masks = [volume for one in levels for volume in Volume.all_of(one)]
            if len(self._masks) not in (1, len(images)):
                raise ImageError(
                    f"it has {len(self._masks)} volumes and the image has {len(images)}; "
                    "give one, or one for each"
                )

    def inside(self, position: int) -> Mask:
        with blaming_the_mask():
            return self._marks(position).inside()

    def layers(self, position: int) -> list[Patch]:
        with blaming_the_mask():
            return self._marks(position).layers()

    def _marks(self, position: int) -> Marks:
        mask, image = self._masks[position % len(self._masks)], self._images[position]
        is_slice = not self._options.volumes and image.lattice.shape[0] == 1
        return Marks(mask, image, self._options, is_slice)


class SliceMasks:
    """Stands in for ``MaskFile`` where a mask must be placed in a volume, and then sliced."""

    def __init__(self, series: Sequence[Series], options: ReadOptions, image: Series) -> None:
        volumes = Volume.all_of(image, as_stored=not image.is_scan)
        places = [(k, z) for k, one in enumerate(volumes) for z in range(one.lattice.shape[0])]
        if not image.is_scan:  # its planes are its frames, in the order of the file
            frames = [frame for one in volumes for frame in one.stack.frames]
            if len(frames) < image.count:
                raise ImageError("its frames are not all in a volume; set images.volumes")
            places = [place for _, place in sorted(zip(frames, places, strict=True))]
        self._places = places
        """For each plane, the number of its volume and of its slice."""
        masks = VolumeMasks(series, options, volumes)
        self._inside, self._layers = lru_cache(1)(masks.inside), lru_cache(1)(masks.layers)

    def read(self, position: int, shape: tuple[int, int]) -> Mask:
        number, z = self._places[position]
        return np.array(self._inside(number)[z])

    def tile(self, position: int, shape: tuple[int, int], box: Box) -> Mask:
        number, z = self._places[position]
        return np.array(self._inside(number)[z][box])

    def labels(self, position: int, shape: tuple[int, int]) -> Iterator[Array]:
        """A lesion has the same number in every slice."""
        number, z = self._places[position]
        for (across, *box), labels, _ in self._layers(number):
            if across.start <= z < across.stop:
                plane = np.zeros(shape, labels.dtype)
                plane[*box] = labels[z - across.start]
                yield plane
