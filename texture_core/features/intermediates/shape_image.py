"""The x-ray paper's shape image, which ``nstf`` and ``wavelet`` share."""

from __future__ import annotations

from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from texture_core import kernels
from texture_core.features.family import TextureFamily
from texture_core.features.image import Image
from texture_core.kernels.arrays import Floats

_VERSION = 1


class ShapeStages(NamedTuple):
    adjusted: Floats
    diffused: Floats
    edges: Floats
    edge_congruency: Floats
    image_congruency: Floats
    shape: Floats


class ShapeFamily(TextureFamily):
    """A family that measures the 25 tiles of the shape image."""

    ignores_strays: ClassVar[bool] = True

    size: int = Field(256, ge=32, le=1024, multiple_of=8)
    """The image is resampled to a square of this side, a multiple of 8."""

    def depends_on(self) -> dict[str, Any]:
        return {"shape_image": _VERSION}

    def stages(self, image: Image) -> ShapeStages:
        return image.shared(_stages, self.size)


def _stages(image: Image, size: int) -> ShapeStages:
    adjusted = kernels.canny.stretch(kernels.resample.resize(image.filled(), (size, size)))
    diffused = kernels.canny.diffuse(adjusted)
    edges = kernels.canny.edges(diffused)
    of_edges = kernels.congruency.phase_congruency(edges)
    of_image = kernels.congruency.phase_congruency(adjusted)
    return ShapeStages(adjusted, diffused, edges, of_edges, of_image, of_edges * of_image)
