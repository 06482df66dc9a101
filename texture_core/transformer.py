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
from texture_core.features import RECIPES, Columns, Family, extract, for_objects
from texture_core.features.image import as_mask
from texture_core.inputs.images.frames import both
from texture_core.inputs.images.reading import Plane, open_image, path_or_array
from texture_core.inputs.options import ReadOptions
from texture_core.kernels.arrays import Array, Floats
from texture_core.settings import unknown

Path: TypeAlias = str | os.PathLike[str]
Picture: TypeAlias = ArrayLike | Path | Plane
Masks: TypeAlias = Iterable[ArrayLike | Path | None] | None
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

    >>> images = np.random.default_rng(0).random((5, 2, 32, 32))
    >>> transformer = TextureFeatures("cells", channel=["dna", "actin"])
    >>> len(transformer.fit_transform(images)), transformer.get_feature_names_out()[0]
    (5, 'intensity_mean@dna')
    """

    def __init__(
        self,
        features: str | Family | Sequence[Family] = "default",
        *,
        channel: int | str | Sequence[int | str] | None = None,
        channel_axis: int | None = None,
        objects: bool = False,
    ) -> None:
        self.features = features
        self.channel = channel
        self.channel_axis = channel_axis
        self.objects = objects

    def fit(self, X: Iterable[Picture], y: Any = None, masks: Masks = None) -> Self:
        """Check the settings, and see from the first image how many channels there are."""
        self._families()
        X = _images(X)
        if iter(X) is not X:  # an iterator would lose that image
            options = self._options()
            for image in islice(X, 1):
                self.channels_ = _channels(self._read(image, None, options)[0], options)
        return self

    def transform(self, X: Iterable[Picture], masks: Masks = None) -> Floats:
        families, options = self._families(), self._options()
        X = _images(X)
        pairs = zip(X, repeat(None)) if masks is None else zip_longest(X, masks, fillvalue=_MISSING)
        rows: list[Floats] = []
        for index, (image, mask) in enumerate(pairs):
            if image is _MISSING or mask is _MISSING:
                raise UsageError("give one mask, or None, for each image")
            try:
                arrays = self._read(image, mask, options)
                channels = _channels(arrays[0], options)
                if rows and channels != self.channels_:
                    raise ImageError("it has other channels than the images before it")
                self.channels_ = channels
                rows.append(np.concatenate(extract(families, *arrays)))
            except ImageError as error:
                name = os.fspath(image) if isinstance(image, str | os.PathLike) else index
                raise ImageError(f"image {name}: {error}") from None
        return np.array(rows) if rows else np.empty((0, self._columns().width), np.float32)

    def fit_transform(self, X: Iterable[Picture], y: Any = None, masks: Masks = None) -> Floats:
        return self.transform(X, masks)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """The columns for the channels of the last images, or else for ``channel``."""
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

    def _options(self) -> ReadOptions:
        if self.channel_axis not in (None, *range(-3, 3)):
            raise UsageError("channel_axis must be 0 for (C, H, W) arrays, or -1 for (H, W, C)")
        return ReadOptions.checked(channel=self.channel)

    def _columns(self) -> Columns:
        channel = self._options().channel
        listed = channel if isinstance(channel, tuple) else None
        return Columns(self._families(), getattr(self, "channels_", listed))

    def _read(self, image: Any, mask: Any, options: ReadOptions) -> tuple[Any, Any, Any]:
        """The pixels, mask and colour that ``extract`` takes."""
        is_file = isinstance(mask, str | os.PathLike)
        if isinstance(image, Plane):
            if is_file:
                raise UsageError("give a plane's mask to read_images, or give it here as an array")
        else:
            image = _channel_files(image, options) or path_or_array(image)
            if getattr(image, "ndim", 2) < 2:
                raise UsageError("expected a list or stack of images; for one, pass [image]")
            is_gray = getattr(image, "ndim", 0) == 2 and options.channel is None
            if is_gray and not (is_file or self.objects):
                return image, mask, None
            image = self._only_plane(image, os.fspath(mask) if is_file else None, options)
        if mask is not None and not is_file:
            image = replace(image, mask=both(image.mask, as_mask(mask, image.pixels.shape[-2:])))
        if self.objects:
            image = image.around_object()
        return image.pixels, image.mask, image.colour

    def _only_plane(self, image: Any, mask: str | None, options: ReadOptions) -> Plane:
        with open_image(
            image, options, mask=mask, channel_axis=self.channel_axis, all_channels=True
        ) as file:
            if file.count != 1:
                many = f"it has {file.count} planes; pass those of read_images(path) instead"
                raise ImageError(many if file.count else "it is not an image")
            return file.read(0)


def _channel_files(image: Any, options: ReadOptions) -> str | dict[str, str] | None:
    """For a list of paths, the file of each channel, by its name or else by its place."""
    if not (isinstance(image, list | tuple) and image and isinstance(image[0], str | os.PathLike)):
        return None
    paths = list(map(os.fspath, image))
    listed = options.channel if isinstance(options.channel, tuple) else ()
    names = [name for name in listed if isinstance(name, str)]
    names = names if len(names) == len(paths) else [str(k) for k in range(len(paths))]
    return paths[0] if len(paths) == 1 else dict(zip(names, paths, strict=True))


def _channels(pixels: ArrayLike, options: ReadOptions) -> Channels:
    """The names of an image's channels, or None for one plane."""
    count = np.shape(pixels)[0] if np.ndim(pixels) == 3 else 0
    if not isinstance(options.channel, tuple):
        return tuple(range(count)) or None
    if count != len(options.channel):
        raise ImageError(f"it was not read with the {len(options.channel)} channels of `channel`")
    return options.channel


def _images(images: Any) -> Any:
    """Each row of a table of paths is one image. A lone image is refused."""
    if isinstance(images, str | os.PathLike | Plane):
        raise UsageError("expected a list of images; for one, pass [image]")
    shape: tuple[int, ...] = getattr(images, "shape", ())
    if len(shape) == 3 and shape[2] in (3, 4):
        raise UsageError(
            f"an array of shape {shape} looks like one colour image, not a stack; "
            f"pass [image], or pass list(X) for images {shape[2]} pixels wide"
        )
    is_table = len(shape) == 2 and np.asarray(images).dtype.kind in "OU"
    return np.asarray(images).tolist() if is_table else images
