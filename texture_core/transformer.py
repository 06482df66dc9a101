"""Feature extraction as a scikit-learn transformer."""

from __future__ import annotations

import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import islice, repeat, zip_longest
from typing import Any, Self, TypeAlias

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin

from texture_core.errors import ImageError, UsageError
from texture_core.features import RECIPES, Columns, Family, Grid, extract, for_objects
from texture_core.features.image import as_mask
from texture_core.inputs.images.frames import both
from texture_core.inputs.images.reading import Plane, open_image, path_or_array
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.given import as_series
from texture_core.kernels.arrays import Array, Floats
from texture_core.settings import unknown

Path: TypeAlias = str | os.PathLike[str]
Picture: TypeAlias = ArrayLike | Path | Plane
Masks: TypeAlias = Iterable[ArrayLike | Path | None] | None
Spacings: TypeAlias = Iterable[Sequence[float]] | None
Channels: TypeAlias = tuple[int | str, ...] | None
_MISSING: Any = object()


class TextureFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns images into rows of features: the same values that a job stores.

    An image is a file's path, a list with the path of each channel, a plane from ``read_images``,
    or an array: (H, W) for gray, (H, W, 3) for colour, or (C, H, W) for channels. Images may
    differ in size. Nothing is learnt, so ``fit`` is optional; scaling and PCA are left to later
    steps.

    Give masks as ``masks``, one for each image. Where arguments are hard to pass, as in
    cross-validation, give planes that have masks, or NumPy masked arrays.

    Parameters
    ----------
    features
        A recipe's name, a family or a list of families.
    channel
        As a job's ``images.channel``, but by default all are taken. A list of names also names
        the channels of an array, or of a list of paths.
    channel_axis
        The axis of a 3-D array that holds channels, where its shape does not show that.
    objects
        Each mask marks one object, which is measured as in a job with ``images.objects``.
        The ``cells`` recipe gives the same values either way.
    volumes
        Each image is a volume: a file, the folder of a DICOM series, or an array with (Z, H, W) in
        place of (H, W).
    spacing
        The millimetres between the pixels of arrays, as (y, x), or for volumes as (z, y, x).
        Where they differ, give ``spacings`` with one for each array. Files have their own.

    Examples
    --------
    >>> images = np.random.default_rng(0).random((5, 2, 32, 32))
    >>> transformer = TextureFeatures("cells", channel=["dna", "actin"])
    >>> len(transformer.fit_transform(images)), transformer.get_feature_names_out()[0]
    (5, 'intensity_mean@dna')
    >>> TextureFeatures("cells", spacing=(3, 1, 1)).transform(images).shape[0]
    5
    """

    def __init__(
        self,
        features: str | Family | Sequence[Family] = "default",
        *,
        channel: int | str | Sequence[int | str] | None = None,
        channel_axis: int | None = None,
        objects: bool = False,
        volumes: bool = False,
        spacing: Sequence[float] | None = None,
    ) -> None:
        self.features = features
        self.channel = channel
        self.channel_axis = channel_axis
        self.objects = objects
        self.volumes = volumes
        self.spacing = spacing

    def fit(
        self, X: Iterable[Picture], y: Any = None, masks: Masks = None, spacings: Spacings = None
    ) -> Self:
        """Check the settings, and see from the first image how many channels there are.

        Nothing is learnt, and ``y`` is ignored. The other parameters are those of ``transform``.

        >>> from texture_core.features import Hu
        >>> TextureFeatures(Hu()).fit([np.ones((2, 8, 8))]).channels_
        (0, 1)
        """
        self._families()
        grids = None if spacings is None else list(map(Grid.checked, spacings))
        options = self._options(grids)
        X = _images(X, options)
        if iter(X) is not X:  # an iterator would lose that image
            for image in islice(X, 1):
                pixels, *_, grid = self._read(image, None, None, options)
                self.channels_ = _channels(pixels, grid, options)
        return self

    def transform(
        self, X: Iterable[Picture], masks: Masks = None, spacings: Spacings = None
    ) -> Floats:
        """Measure images, and return a float32 array with a row for each.

        Parameters
        ----------
        X
            A list or a stack of images, in any of the forms that the class describes.
        masks
            An array, a file or None for each image.
        spacings
            The spacing of each array in millimetres, where one ``spacing`` does not fit all.

        Examples
        --------
        >>> from texture_core.features import Hu
        >>> TextureFeatures(Hu()).transform(["new.png", np.eye(8)]).shape
        (2, 7)
        """
        grids = None if spacings is None else list(map(Grid.checked, spacings))
        families, options, usual = self._families(), self._options(grids), self._grid()
        X = _images(X, options)
        pairs = zip(X, repeat(None)) if masks is None else zip_longest(X, masks, fillvalue=_MISSING)
        rows: list[Floats] = []
        for index, (image, mask) in enumerate(pairs):
            if image is _MISSING or mask is _MISSING:
                raise UsageError("give one mask, or None, for each image")
            if grids is not None and index >= len(grids):
                raise UsageError("give one spacing for each image")
            try:
                arrays = self._read(image, mask, grids[index] if grids else usual, options)
                channels = _channels(arrays[0], arrays[-1], options)
                if rows and channels != self.channels_:
                    raise ImageError("it has other channels than the images before it")
                self.channels_ = channels
                rows.append(np.concatenate(extract(families, *arrays)))
                del arrays  # before the next volume is read
            except ImageError as error:
                name = os.fspath(image) if isinstance(image, str | os.PathLike) else index
                raise ImageError(f"image {name}: {error}") from None
        return np.array(rows) if rows else np.empty((0, self._columns().width), np.float32)

    def fit_transform(
        self, X: Iterable[Picture], y: Any = None, masks: Masks = None, spacings: Spacings = None
    ) -> Floats:
        """The same as ``transform``, since nothing is learnt. ``y`` is ignored."""
        return self.transform(X, masks, spacings)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The columns' names, for the channels of the last images or else for ``channel``.

        >>> from texture_core.features import Region
        >>> TextureFeatures(Region(), channel=["dna", "actin"]).get_feature_names_out()[0]
        'region_area@dna'
        """
        return np.array(self._columns().names, dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.string = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _families(self) -> list[Family]:
        families: list[Any]
        if isinstance(self.features, str):
            if self.features not in RECIPES:
                raise UsageError(unknown("recipe", self.features, RECIPES))
            families = [feature.family for feature in RECIPES[self.features].features]
        else:
            families = [*self.features] if isinstance(self.features, Sequence) else [self.features]
        if not families or not all(isinstance(family, Family) for family in families):
            raise UsageError(
                "features must be a recipe's name, or families such as [GLCM(), LBP()]"
            )
        return [for_objects(family) if self.objects else family for family in families]

    def _grid(self) -> Grid | None:
        return None if self.spacing is None else Grid.checked(self.spacing)

    def _options(self, grids: list[Grid] | None = None) -> ReadOptions:
        """A spacing with three axes makes the images volumes."""
        kinds = {grid.is_volume for grid in [*(grids or ()), self._grid()] if grid}
        if (volumes := self.volumes or True in kinds) and False in kinds:
            raise UsageError("the spacing of a volume has three numbers: (z, y, x)")
        if self.channel_axis not in (None, *range(-3 - volumes, 3 + volumes)):
            raise UsageError("channel_axis must be 0 for (C, H, W) arrays, or -1 for (H, W, C)")
        return ReadOptions.checked(channel=self.channel, volumes=volumes)

    def _columns(self) -> Columns:
        channel = self._options().channel
        listed = channel if isinstance(channel, tuple) else None
        return Columns(self._families(), getattr(self, "channels_", listed))

    def _read(
        self, image: Any, mask: Any, grid: Grid | None, options: ReadOptions
    ) -> tuple[Any, Any, Any, Grid | None]:
        """The pixels, mask, colour and grid that ``extract`` takes."""
        is_file, axes = isinstance(mask, str | os.PathLike), 2 + options.volumes
        if isinstance(image, Plane):
            if is_file:
                raise UsageError("give a plane's mask to read_images, or give it here as an array")
        else:
            image = _channel_files(image, options) or path_or_array(image)
            if getattr(image, "ndim", axes) < axes:
                raise UsageError("expected a list or stack of images; for one, pass [image]")
            if getattr(image, "ndim", 0) == getattr(mask, "ndim", 0) > axes:
                raise UsageError("a mask has too many axes; for (Z, H, W), pass volumes=True")
            is_gray = getattr(image, "ndim", 0) == axes and options.channel is None
            if is_gray and not (is_file or self.objects):
                return image, mask, None, grid or Grid((1.0,) * axes)
            # Only the reader knows whether an array can mask a volume that it turns.
            own, mask = (path_or_array(mask), None) if is_file or options.volumes else (None, mask)
            image = self._only_plane(image, own, grid, options)
        if mask is not None:
            shape = image.pixels.shape[-2 - image.is_volume :]
            image = replace(image, mask=both(image.mask, as_mask(mask, shape)))
        if self.objects:
            image = image.around_object()
        return image.pixels, image.mask, image.colour, image.grid

    def _only_plane(self, image: Any, mask: Any, grid: Grid | None, options: ReadOptions) -> Plane:
        image = as_series(image, options) if isinstance(image, str) else image
        layout: Any = {"channel_axis": self.channel_axis, "spacing": grid.spacing if grid else ()}
        with open_image(image, options, mask=mask, all_channels=True, **layout) as file:
            if file.count == 1:
                return file.read(0)
        if not file.count:
            raise ImageError("it is not an image")
        if options.volumes:
            raise ImageError(f"it has {file.count} volumes; pass those of read_images instead")
        raise ImageError(
            f"it has {file.count} planes; pass those of read_images(path) instead, or volumes=True"
        )


def _channel_files(image: Any, options: ReadOptions) -> str | dict[str, str] | None:
    """For a list of paths, the file of each channel, by its name or else by its place."""
    if not (isinstance(image, list | tuple) and image and isinstance(image[0], str | os.PathLike)):
        return None
    paths = list(map(os.fspath, image))
    listed = options.channel if isinstance(options.channel, tuple) else ()
    names = [name for name in listed if isinstance(name, str)]
    names = names if len(names) == len(paths) else [str(k) for k in range(len(paths))]
    return paths[0] if len(paths) == 1 else dict(zip(names, paths, strict=True))


def _channels(pixels: ArrayLike, grid: Grid | None, options: ReadOptions) -> Channels:
    """The names of an image's channels, or None for one plane."""
    count = np.shape(pixels)[0] if np.ndim(pixels) > (len(grid.spacing) if grid else 2) else 0
    if not isinstance(options.channel, tuple):
        return tuple(range(count)) or None
    if count != len(options.channel):
        raise ImageError(f"it was not read with the {len(options.channel)} channels of `channel`")
    return options.channel


def _images(images: Any, options: ReadOptions) -> Any:
    """Each row of a table of paths is one image. A lone image is refused."""
    if isinstance(images, str | os.PathLike | Plane):
        raise UsageError("expected a list of images; for one, pass [image]")
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if len(shape) == 3 and shape[2] in (3, 4) and not options.volumes:
        raise UsageError(
            f"an array of shape {shape} looks like one colour image, not a stack; "
            f"pass [image], or pass list(X) for images {shape[2]} pixels wide"
        )
    is_table = len(shape) == 2 and np.asarray(images).dtype.kind in "OU"
    return np.asarray(images).tolist() if is_table else images
