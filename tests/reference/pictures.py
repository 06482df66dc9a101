"""Small real pictures and masks for the tests."""

import numpy as np
from skimage import data


def picture(name="camera", height=61, width=83):
    """A uint8 crop with plenty of detail. Odd sides leave part of a vector over."""
    return getattr(data, name)()[100 : 100 + height, 180 : 180 + width].copy()


def radiograph_like():
    """An object with large flat regions around and inside it."""
    image = np.zeros((150, 117), np.uint8)
    image[20:130, 25:95] = picture(height=110, width=70)
    image[60:80, 40:70] = 240
    return np.minimum(image, 240)


def ring(shape):
    """An off-centre ellipse with a hole."""
    y, x = np.indices(shape)
    radius = np.hypot(y / shape[0] - 0.45, x / shape[1] - 0.55)
    return (radius < 0.43) & (radius > 0.06)


def unit(image, mask=None):
    """Scaled to 0..1 in float64, with NaN outside the mask."""
    values = np.where(True if mask is None else mask, image.astype(float), np.nan)
    return (values - np.nanmin(values)) / (np.nanmax(values) - np.nanmin(values))
