"""A family that costs next to nothing, and is wide enough to fill a store's search vectors."""

import numpy as np

from texture_core.features import Family

SIDE = 17


class Quantiles(Family):
    def names(self):
        return [str(k) for k in range(SIDE**2)]

    def compute(self, image):
        return np.sort(image.pixels, axis=None)
