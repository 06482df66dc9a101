"""Generalised co-occurrence of edge orientations."""

from __future__ import annotations

from typing import ClassVar, Literal, NamedTuple

import numpy as np
from pydantic import Field

from texture_core import kernels
from texture_core.features.families.glcm import IBSI, TERZOPOULOS_ZUCKER
from texture_core.features.family import ResampledFamily, TextureFamily
from texture_core.features.image import Image
from texture_core.features.intermediates.gray_levels import gray_levels
from texture_core.kernels.arrays import Array

HEADINGS = 8
_LEVELS = 16
_TURNS = np.subtract.outer(np.arange(HEADINGS), np.arange(HEADINGS))
_DISSIMILARITY = {
    "printed": abs(np.sin(np.pi * _TURNS / (2 * (HEADINGS - 1)))),
    "axial": abs(np.sin(2 * np.pi * _TURNS / HEADINGS)),
}


class Edges(NamedTuple):
    magnitude: Array
    """Twice the operator's response, or -1 where its window holds an invalid pixel."""
    heading: Array
    """0 to 7, in steps of 45 degrees, with the bright side on the left."""
    points: Array
    """The heading at thinned edge points, and ``HEADINGS`` elsewhere."""
    triangle: Array
    """Counts of pairs of points by their headings; see ``kernels.cooccurrence``."""


class GCM(TextureFamily, ResampledFamily):
    """Generalised co-occurrence of edge orientations, after Terzopoulos and Zucker.

    A 5 x 5 operator finds edge points with one of eight headings. Pairs of nearby points are
    counted by their two headings, and the matrix is summarised by four statistics.
    """

    ignores_strays: ClassVar[bool] = True

    distance: int = Field(8, ge=2, le=256)
    """The size of a texture element: points pair up within half this city-block distance."""
    dissimilarity: Literal["printed", "axial"] = "printed"
    """Contrast's weight: abs(sin(pi (i - j) / 14)) as `printed`, or with / 4 (`axial`)."""

    def names(self) -> tuple[str, ...]:
        return TERZOPOULOS_ZUCKER

    def edges(self, image: Image) -> Edges:
        codes = gray_levels(image, self.size, _LEVELS, "equal-probability")
        magnitude, heading = kernels.edge_points.respond(codes, _LEVELS)
        points = kernels.edge_points.thin(magnitude, heading)
        triangle = kernels.edge_points.count_neighbours(points, self.distance // 2)
        return Edges(magnitude, heading, points, triangle)

    def compute(self, image: Image) -> list[float]:
        triangle = self.edges(image).triangle
        values = dict(zip(IBSI, kernels.cooccurrence.statistics(triangle[None])[0], strict=True))
        weighted = triangle * _DISSIMILARITY[self.dissimilarity]
        values["contrast"] = weighted.sum() / max(triangle.sum(), 1)
        return [values[name] for name in self.names()]
