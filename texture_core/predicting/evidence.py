"""Where in an image the evidence lies: hide each place in turn, and see how the score falls."""

from __future__ import annotations

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from itertools import product
from typing import Any, Literal

import cv2
import numpy as np
from numpy.typing import NDArray
from threadpoolctl import threadpool_limits

from texture_core import kernels
from texture_core.errors import UsageError
from texture_core.features import Family, Grid, bounding_box, extract, surroundings
from texture_core.features.image import Box
from texture_core.features.slices import pooled_slices
from texture_core.inputs.images.reading import Plane
from texture_core.learning.arrays import Flags, Floats
from texture_core.learning.intervals import Intervals
from texture_core.learning.model import Model, Predictions
from texture_core.settings import unknown

PLACES = 144
MOST_PIXELS = 1 << 20
"""A larger image is probed at this size, and the changes are added to its own features."""
_SLIGHT = 0.05
_LEAST_STEP = 2
_RADIUS, _REACH = 1.35, 3  # of a cover, and of what sets its brightness, in steps of the grid

Place = tuple[int, int]


@dataclass(frozen=True)
class Evidence:
    id: str
    label: str | None
    """The class that is explained; None for a continuous target."""
    prediction: str | float
    heat: NDArray[np.float32] = field(repr=False)
    """(H, W), as ``plane.pixels``: how much the class's lead, or the predicted value, falls when
    the place around each pixel is hidden. It is negative where the evidence is against."""
    scale: float
    """What the heat is to be compared with: the size of that lead, or the values' spread."""
    plane: Plane = field(repr=False)
    features: Floats = field(repr=False)
    predicted: Predictions = field(repr=False)
    z: int | None = None
    """For a volume, which of its slices ``plane`` is."""

    @property
    def subject(self) -> str:
        return "a higher value" if self.label is None else self.label

    @property
    def strongest(self) -> tuple[int, int]:
        """The row and column of the most heat.

        For the predicted class it is that of the least, if that is twice as strong. Most of an
        image speaks against any other class, so for those it never is.
        """
        is_against = self.label == self.prediction and -self.heat.min() > 2 * self.heat.max()
        place = self.heat.argmin() if is_against else self.heat.argmax()
        return divmod(int(place), len(self.heat[0]))

    @property
    def speaks(self) -> Literal["for", "against"]:
        """What the strongest evidence does."""
        return "against" if self.heat[self.strongest] < 0 else "for"

    @property
    def is_spread(self) -> bool:
        """No one place matters much, so the map is mostly noise."""
        return bool(np.abs(self.heat).max() <= _SLIGHT * self.scale)

    @property
    def peak(self) -> tuple[int, int]:
        """The x and y of the strongest evidence, in the pixels of the image's file."""
        (height, width), part = self.heat.shape, self.plane.part
        row, column = self.strongest
        bottom, right = (part.bottom, part.right) if part.right else self.plane.source_shape
        return (
            int(part.left + (column + 0.5) * (right - part.left) / width),
            int(part.top + (row + 0.5) * (bottom - part.top) / height),
        )


def find_evidence(
    name: str,
    plane: Plane,
    features: Floats,
    predicted: Predictions,
    families: Sequence[Family],
    model: Model,
    label: str | None,
    workers: int,
) -> Evidence:
    """It needs only the features of changed images, so it serves every recipe and classifier."""
    prediction = predicted.columns()["prediction"].item()
    label = None if model.continuous and label is None else str(label or prediction)
    pose = model.poses.find(features[None].astype(np.float64)).item() if model.poses else 0
    contrast = _contrast(model, _scores(model, features[None], pose), label)

    z, weight = None, 1.0
    if plane.is_volume:
        weights = _pooled_slices(plane, families)
        own = np.stack([plane.slice(k).measure(families) for k in weights])
        z, weight = list(weights.items())[(_scores(model, own, pose) @ contrast).argmax()]
        plane, z = plane.slice(z), plane.part.front + z
    probe = _Probe(plane, families)
    with threadpool_limits(1), ThreadPoolExecutor(workers) as threads:
        changed = weight * np.stack(list(threads.map(probe.change, probe.places)))
    lead = (_scores(model, features[None], pose) @ contrast).item()
    heat = probe.spread(lead - _scores(model, features + changed, pose) @ contrast)
    scale = contrast.item() if label is None else abs(lead)
    return Evidence(name, label, prediction, heat, scale * weight, plane, features, predicted, z)


def _pooled_slices(volume: Plane, families: Sequence[Family]) -> dict[int, float]:
    """The candidates for the slice to explain, which is the one that speaks most for the class."""
    if whole := [family.kind for family in families if family.takes == "volume"]:
        raise UsageError(
            f"`{whole[0]}` measures a volume as a whole, so no slice can show where its evidence "
            "lies. `texture-core search` finds the most similar volumes, and "
            "`texture-core export JOB features OUT` gives their values."
        )
    return pooled_slices(volume.pixels, volume.mask)


def _scores(model: Model, features: Floats, pose: int) -> Floats:
    """In the whole image's pose, whatever a cover would make of it."""
    rows = features.astype(np.float64)
    return model.scorer(model.reduction(model.poses.undo(rows, pose) if model.poses else rows))


def _contrast(model: Model, scores: Floats, label: str | None) -> Floats:
    """Weights that turn scores into the class's lead over its likely rivals, or into the value."""
    classes = model.classes.tolist()
    if isinstance(model.calibration, Intervals):
        if label is not None:
            raise UsageError("a continuous target has no classes to choose from")
        return np.array([model.calibration.unit])
    if label not in classes:
        raise UsageError(unknown("class", str(label), classes))
    is_own = model.classes == label
    rivals = np.where(is_own, 0, model.calibration(scores)[0] + 1e-9)
    contrast: Floats = is_own - rivals / rivals.sum()
    return contrast


class _Probe:
    """Covers each place of a grid with the image's own most ordinary texture.

    A blank cover would be a texture too, and often evidence for some class.
    """

    def __init__(self, plane: Plane, families: Sequence[Family]) -> None:
        self._families, self._plane = families, plane
        self._has_context = any(getattr(family, "context", False) for family in families)
        full = plane.pixels.shape[-2:]
        scale = min(1.0, (MOST_PIXELS / np.prod(full)) ** 0.5)
        shape = max(round(full[0] * scale), 1), max(round(full[1] * scale), 1)
        self._spacing = plane.grid
        if plane.grid and scale < 1:
            self._spacing = Grid(tuple(step / scale for step in plane.grid.spacing))
        self._layers = _resized(plane.pixels.reshape(-1, *full), shape)
        if plane.colour is not None:
            self._layers = np.concatenate([self._layers, _resized(plane.colour, shape)])
        self._mask = None if plane.mask is None else _resized(plane.mask[None], shape)[0] > 0
        self._seen = np.ones(shape, bool) if self._has_context or self._mask is None else self._mask
        self._base = self._measure(self._layers)

        box = self._extent(self._mask, shape)
        height, width = (side.stop - side.start for side in box)
        step = max((height * width / PLACES) ** 0.5, max(height, width) / PLACES, _LEAST_STEP)
        self._grid = max(round(height / step), 1), max(round(width / step), 1)
        self._reach = int(_REACH * step)
        offsets = np.arange(-self._reach, self._reach + 1) / step
        profile = np.exp(-((offsets / _RADIUS) ** 6)).round(4).astype(np.float32)
        self._window = np.outer(profile, profile)
        centres = (
            (side.start + (np.arange(count) + 0.5) * (side.stop - side.start) / count).astype(int)
            for side, count in zip(box, self._grid, strict=True)
        )
        self.places: list[Place] = list(product(*centres))
        self._play = max(round(step / 2), 2)
        self._texture = self._ordinary_texture(int(_RADIUS * step) + 2 * self._play)
        _, self._spread = _level_and_spread(self._texture.reshape(len(self._layers), -1))
        # Families scale an image by its range, so the pixels that set it are never covered.
        values, self._coverable = self._layers[:, self._seen], self._seen.copy()
        self._range = values.min(axis=1)[:, None, None], values.max(axis=1)[:, None, None]
        extremes = np.flatnonzero(self._seen)[[*values.argmin(axis=1), *values.argmax(axis=1)]]
        self._coverable.flat[extremes] = False

    def change(self, place: Place) -> Floats:
        """What covering one place does to the features."""
        box, inner = self._around(place, self._reach)
        seen = self._seen[box]
        window = self._window[inner] * self._coverable[box]
        if not window.any():
            return np.zeros_like(self._base)
        layers = self._layers.copy()
        block = layers[:, *box]
        # The cover is as bright as most of what lies around it, and has no more contrast, so that
        # a blank background stays blank.
        level, spread = _level_and_spread(block[:, seen])
        cover = self._cover(block - level, window, inner)
        gain = np.minimum(spread / (self._spread + 1e-30), 1)
        block += window * (level + gain * cover - block)
        np.clip(block, *self._range, out=block)
        return self._measure(layers) - self._base

    def spread(self, values: Floats) -> NDArray[np.float32]:
        """From a value for each place to one for each pixel."""
        heat, mask = np.zeros(self._plane.pixels.shape[-2:], np.float32), self._plane.mask
        box = self._extent(mask, heat.shape)
        grid = values.reshape(self._grid).astype(np.float32)
        heat[box] = cv2.resize(grid, heat[box].shape[::-1], interpolation=cv2.INTER_CUBIC)
        return heat if self._has_context or mask is None else heat * mask

    def _cover(self, block: Floats, window: Floats, inner: Box) -> Floats:
        """The texture, slid to agree best where the two overlap, so that stripes run on."""
        rows, columns = (slice(side.start, side.stop + 2 * self._play) for side in inner)
        texture = self._texture[:, rows, columns]
        overlap = block[0] * window * (1 - window)
        agreement = cv2.matchTemplate(texture[0], overlap, cv2.TM_CCORR)
        top, left = divmod(int(agreement.argmax()), agreement.shape[1])
        return texture[:, top : top + window.shape[0], left : left + window.shape[1]]

    def _extent(self, mask: Flags | None, shape: tuple[int, ...]) -> Box:
        """What the families see."""
        if mask is None:
            return slice(0, shape[0]), slice(0, shape[1])
        box = bounding_box(mask)
        return surroundings(box, shape) if self._has_context else box

    def _around(self, place: Place, reach: int) -> tuple[Box, Box]:
        """The window's part of the image, and the image's part of the window."""
        boxes = []
        for centre, length in zip(place, self._seen.shape, strict=True):
            corner = centre - reach
            start, stop = max(corner, 0), min(centre + reach + 1, length)
            boxes.append((slice(start, stop), slice(start - corner, stop - corner)))
        return (boxes[0][0], boxes[1][0]), (boxes[0][1], boxes[1][1])

    def _ordinary_texture(self, reach: int) -> Floats:
        """Of the places that lie most wholly in view, the one nearest to their median roughness."""
        boxes = [self._around(place, reach)[0] for place in self.places]
        areas = np.array([self._seen[box].sum() for box in boxes])
        boxes = [box for box, area in zip(boxes, areas, strict=True) if area >= 0.9 * areas.max()]
        traits = np.array([_roughness(self._layers[:, *box]) for box in boxes])
        gaps = np.abs(traits - np.median(traits, axis=0))
        box = boxes[(gaps / (gaps.mean(axis=0) + 1e-30)).sum(axis=1).argmin()]
        block, seen = self._layers[:, *box], self._seen[box]
        texture = (block - _level_and_spread(block[:, seen])[0]) * seen
        lacking = [divmod(len(self._window) + 2 * self._play - length, 2) for length in seen.shape]
        return np.pad(
            texture, [(0, 0), *((half, half + odd) for half, odd in lacking)], "symmetric"
        )

    def _measure(self, layers: Floats) -> Floats:
        plane = self._plane
        pixels = layers[0] if plane.pixels.ndim == 2 else layers[: len(plane.pixels)]
        colour = None if plane.colour is None else layers[-3:]
        return np.concatenate(extract(self._families, pixels, self._mask, colour, self._spacing))


def _level_and_spread(values: Floats) -> tuple[Floats, Floats]:
    """Each layer's median, and its median distance from that, as (C, 1, 1)."""
    level = np.median(values, axis=1, keepdims=True)
    return level[..., None], np.median(abs(values - level), axis=1)[:, None, None]


def _roughness(block: Floats) -> Floats:
    """Each layer's spread, and its mean steps down and across."""
    steps = (np.abs(np.diff(block, axis=k, append=block.take([-1], k))) for k in (1, 2))
    return np.concatenate([block.std(axis=(1, 2)), *(step.mean(axis=(1, 2)) for step in steps)])


def _resized(layers: NDArray[Any], shape: tuple[int, int]) -> Floats:
    values = layers.astype(np.float32)
    if values.shape[1:] == shape:
        return values
    return np.stack([kernels.resample.resize(plane, shape) for plane in values])
