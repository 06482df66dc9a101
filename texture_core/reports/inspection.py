"""`inspect`: one picture of every stage, as in the papers' figures."""

from __future__ import annotations

import math
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from texture_core.features.stages import stages
from texture_core.inputs.images.reading import Plane
from texture_core.reports.output import atomically, require_ours, require_suffix

_MARK = "Stages, by texture-core"
_COLUMNS = 4
_PANEL_INCHES = 3.4
_COLOURS = {"orientation": "twilight", "matrix": "magma", "Gabor": "magma"}


def write_stages(plane: Plane, target: Path) -> None:
    if require_suffix(target, ".png", ".pdf", ".svg") == ".png":
        require_ours(target, _MARK, "inspect")
    plane = plane.slice()
    pictures = stages(plane.pixels, plane.mask)
    rows = math.ceil(len(pictures) / _COLUMNS)
    figure = Figure((_COLUMNS * _PANEL_INCHES, rows * _PANEL_INCHES), layout="constrained")
    for position, (title, picture) in enumerate(pictures.items(), start=1):
        axes = figure.add_subplot(rows, _COLUMNS, position)
        colours = next((name for word, name in _COLOURS.items() if word in title), "gray")
        # A few strong responses would leave all the rest black.
        top = picture.max() if "matrix" in title else np.quantile(picture, 0.998) or None
        axes.imshow(picture, cmap=colours, vmax=360 if colours == "twilight" else top)
        axes.set_title(title, fontsize=11)
        axes.set_axis_off()
    with atomically(target) as staged:
        figure.savefig(staged, dpi=100, metadata={"Title": _MARK})
