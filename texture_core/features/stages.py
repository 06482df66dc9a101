"""Both papers' intermediate pictures for one image."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike

from texture_core import kernels
from texture_core.features.families.gcm import GCM, HEADINGS
from texture_core.features.families.nstf import ANGLES, NSTF, SCALES
from texture_core.features.image import Image
from texture_core.features.recipes import GLCM_1982
from texture_core.kernels.arrays import Array


def stages(pixels: ArrayLike, mask: ArrayLike | None = None) -> dict[str, Array]:
    """Title to 2-D array, in the order of the ``shape-texture`` and ``glcm-gcm`` computations."""
    image = Image.checked(pixels, mask).without_strays()
    shape = NSTF().stages(image)
    gabor = kernels.gabor.magnitudes(shape.shape)
    edges = GCM(size=GLCM_1982.size).edges(image)
    return {
        "Image": image.unit,
        "Adjusted": shape.adjusted,
        "Diffused": shape.diffused,
        "Canny edges": shape.edges,
        "Phase congruency of the edges": shape.edge_congruency,
        "Phase congruency of the image": shape.image_congruency,
        "Shape image": shape.shape,
        "25 tiles": _montage(kernels.tiles.cut(shape.shape), columns=5),
        **{
            f"Gabor responses, scale {scale}": _montage(responses, columns=3)
            for scale, responses in enumerate(gabor.reshape(SCALES, len(ANGLES), *gabor.shape[1:]))
        },
        "Edge magnitude": np.maximum(edges.magnitude, 0) / 2,
        "Edge orientation": np.where(edges.magnitude > 0, edges.heading * 45.0, 0),
        "Thinned edge points": (edges.points < HEADINGS).astype(np.float32),
        "Gray-level co-occurrence matrix": GLCM_1982.matrices(image, *GLCM_1982.distances).sum(0),
        "Generalised co-occurrence matrix": kernels.cooccurrence.symmetric(edges.triangle),
    }


def _montage(pictures: Array, columns: int) -> Array:
    """The pictures in rows, with a bright line between them."""
    framed = np.pad(pictures, ((0, 0), (0, 2), (0, 2)), constant_values=pictures.max())
    grid = framed.reshape(-1, columns, *framed.shape[1:])
    return np.block([list(row) for row in grid])[:-2, :-2]
