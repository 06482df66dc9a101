"""The colours of classes and of numbers, which are the same in every picture."""

from __future__ import annotations

import numpy as np
from numpy.typing import ArrayLike, NDArray

COLOURS = (
    *("#1166dd", "#ee7700", "#119933", "#cc1133", "#eecc00", "#cc55ee", "#11ccdd", "#665500"),
    *("#662266", "#005544", "#ffaacc", "#00eeaa", "#552211", "#99aaff", "#113366", "#99dd22"),
    *("#4400ee", "#ff3388", "#eebb99", "#000000"),
)
"""Any two of these are about 20 or more apart in CIEDE2000, so they are easy to tell apart."""
UNKNOWN = "#999999"
INK, FAINT = "#1c2430", "#5d6878"
"""The colours of text and of lines in figures."""

Rgb = NDArray[np.uint8]


def class_colours(codes: ArrayLike) -> Rgb:
    """Return the colour of each class, given its position. A position of -1 is gray."""
    table = np.array([list(bytes.fromhex(one[1:])) for one in (*COLOURS, UNKNOWN)], np.uint8)
    codes = np.asarray(codes)
    return table[np.where(codes < 0, -1, codes % len(COLOURS))]


def number_colours(values: ArrayLike, low: float, high: float) -> Rgb:
    """Colour numbers from dark violet at ``low`` to yellow at ``high``. NaN is gray."""
    from matplotlib import colormaps

    scale = colormaps["viridis"].with_extremes(bad=UNKNOWN)
    colours: Rgb = scale((np.asarray(values, float) - low) / ((high - low) or 1), bytes=True)
    return colours[..., :3]


def as_hex(colour: Rgb) -> str:
    return f"#{colour.tobytes().hex()}"
