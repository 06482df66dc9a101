"""The colours of classes and of numbers, which are the same in every picture."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

COLOURS = (
    *("#1166dd", "#ee7700", "#119933", "#cc1133", "#eecc00", "#cc55ee", "#11ccdd", "#665500"),
    *("#662266", "#005544", "#ffaacc", "#00eeaa", "#552211", "#99aaff", "#113366", "#99dd22"),
    *("#4400ee", "#ff3388", "#eebb99", "#000000"),
)
"""Any two are about 20 or more apart in CIEDE2000."""
UNKNOWN = "#999999"

Rgb = NDArray[np.uint8]


def class_colours(codes: ArrayLike) -> Rgb:
    """Red, green and blue for each class's position; gray for -1."""
    table = np.array([list(bytes.fromhex(one[1:])) for one in (*COLOURS, UNKNOWN)], np.uint8)
    codes = np.asarray(codes)
    return table[np.where(codes < 0, -1, codes % len(COLOURS))]


def number_colours(values: ArrayLike, low: float, high: float) -> Rgb:
    """From dark violet at ``low`` to yellow at ``high``; gray for NaN."""
    from matplotlib import colormaps

    scale = colormaps["viridis"].with_extremes(bad=UNKNOWN)
    colours: Rgb = scale((np.asarray(values, float) - low) / ((high - low) or 1), bytes=True)
    return colours[..., :3]


def as_hex(colour: Rgb) -> str:
    return f"#{colour.tobytes().hex()}"
