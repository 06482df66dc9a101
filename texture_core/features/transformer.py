"""Feature extraction as a scikit-learn transformer."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from itertools import repeat, zip_longest
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin

from texture_core.errors import ImageError, UsageError
from texture_core.features.columns import column_names
from texture_core.features.family import Family, extract
from texture_core.features.recipes import RECIPES
from texture_core.kernels.arrays import Array, Floats
from texture_core.settings import unknown

Masks = Iterable[ArrayLike | None] | None
_MISSING: Any = object()


class TextureFeatures(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """Turns images into rows of features: the same values that a job stores.

    ``features`` is a recipe's name, a family or a list of families. Images are an (N, H, W) array
    or any iterable of 2-D arrays, which may differ in size. Nothing is learnt, so ``fit`` is
    optional; scaling and PCA are left to later steps.

    Give masks as ``masks``, one for each image. Where arguments are hard to pass, as in
    cross-validation, give NumPy masked arrays or put NaN outside the mask.
    """

    def __init__(self, features: str | Family | Sequence[Family] = "default") -> None:
        self.features = features

    def fit(self, X: Iterable[ArrayLike], y: Any = None, masks: Masks = None) -> Self:
        self._families()
        return self

    def transform(self, X: Iterable[ArrayLike], masks: Masks = None) -> Floats:
        families = self._families()
        shape: tuple[int, ...] = getattr(X, "shape", ())
        if len(shape) == 3 and shape[2] in (3, 4):
            raise UsageError(
                f"an array of shape {shape} looks like one colour image, not a stack; convert it "
                f"to gray and pass [image], or pass list(X) for images {shape[2]} pixels wide"
            )
        pairs = zip(X, repeat(None)) if masks is None else zip_longest(X, masks, fillvalue=_MISSING)
        rows = []
        for index, (pixels, mask) in enumerate(pairs):
            if pixels is _MISSING or mask is _MISSING:
                raise UsageError("give one mask, or None, for each image")
            if np.ndim(pixels) == 1:
                raise UsageError("expected a list or stack of 2-D images; for one, pass [image]")
            if np.ndim(pixels) != 2:
                raise ImageError(f"image {index}: expected a 2-D image, not {np.shape(pixels)}")
            try:
                rows.append(np.concatenate(extract(families, pixels, mask)))
            except ImageError as error:
                raise ImageError(f"image {index}: {error}") from None
        return np.array(rows, np.float32).reshape(-1, sum(len(f.columns) for f in families))

    def fit_transform(self, X: Iterable[ArrayLike], y: Any = None, masks: Masks = None) -> Floats:
        return self.transform(X, masks)

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        return np.array(column_names(self._families()), dtype=object)

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.requires_fit = False
        tags.input_tags.two_d_array = False
        tags.input_tags.three_d_array = True
        tags.input_tags.allow_nan = True
        tags.transformer_tags.preserves_dtype = ["float32"]
        return tags

    def _families(self) -> list[Family]:
        if isinstance(self.features, str):
            if self.features not in RECIPES:
                raise UsageError(unknown("recipe", self.features, RECIPES))
            return [feature.family for feature in RECIPES[self.features].features]
        families: Sequence[Any] = (
            self.features if isinstance(self.features, Sequence) else [self.features]
        )
        if not families or not all(isinstance(family, Family) for family in families):
            raise UsageError(
                "features must be a recipe's name, or families such as [GLCM(), LBP()]"
            )
        return list(families)
