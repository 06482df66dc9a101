"""Heat maps of multi-well plates."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from texture_core.inputs.labels.keys import header_key
from texture_core.inputs.wells import COLUMN, ROW, ROW_NAMES, WELL, well_place
from texture_core.reports.colours import Rgb, as_hex, class_colours, number_colours
from texture_core.reports.thumbnails import data_address

_LAYOUTS = ((2, 3), (3, 4), (4, 6), (6, 8), (8, 12), (16, 24), (32, 48), (48, 72))
_LABELLED_WELLS = 10_000
"""After this many wells, plates are drawn as plain pictures, in a hundredth of the bytes."""


def well_keys(names: Sequence[str]) -> list[str]:
    """The metadata that places an image on a plate: a well, or a row and a column."""
    well, row, column = _named(names, WELL), _named(names, ROW, "r"), _named(names, COLUMN, "c")
    return well or (row + column if row and column else [])


def plate_keys(names: Sequence[str]) -> list[str]:
    return _named(names, "plate", "platename", "platebarcode", "barcode")


def _named(names: Sequence[str], *gists: str) -> list[str]:
    return [name for name in names if header_key(name) in gists][:1]


@dataclass(frozen=True)
class Well:
    colour: str
    is_dark: bool
    text: str
    title: str
    is_labelled: bool


@dataclass(frozen=True)
class Plate:
    name: str
    rows: dict[str, list[Well | None]]
    picture: str = ""
    """A ``data:`` URL that is shown in place of the rows, if it is set."""


@dataclass(frozen=True)
class HeatMaps:
    plates: list[Plate]
    columns: int
    meaning: str
    span: tuple[float, float] | None
    """The ends of the colour scale, unless colours stand for classes."""


def heat_maps(wells: pd.DataFrame, classes: Sequence[str], positive: str | None) -> HeatMaps | None:
    """Draw each plate, or return None if the wells fit no known layout.

    ``wells`` is a table of groups, indexed by a plate's name and then by the ``well_keys``.
    """
    found = [well_place(*key[1:]) for key in wells.index]
    known = np.array(
        [bool(p and p[0] <= _LAYOUTS[-1][0] and p[1] <= _LAYOUTS[-1][1]) for p in found]
    )
    if not known.any():
        return None
    wells, places = wells[known], np.array([p for p, k in zip(found, known, strict=True) if k])
    places -= places.min(axis=0).clip(max=1)  # some instruments count from 0
    shape = next((one for one in _LAYOUTS if (places.max(axis=0) < one).all()), None)
    if shape is None:
        return None
    values, colours, meaning, span = _paint(wells, classes, positive)
    records, plates = wells[["items", "prediction", "labelled"]].to_numpy(), list[Plate]()
    for name, own in wells.groupby(level=0, sort=False).indices.items():
        if len(plates) * shape[0] * shape[1] >= _LABELLED_WELLS:
            picture = np.full((*shape, 3), 240, np.uint8)
            picture[tuple(places[own].T)] = colours[own]
            plates.append(Plate(str(name), {}, data_address(picture, "png")))
            continue
        rows: dict[str, list[Well | None]] = {r: [None] * shape[1] for r in ROW_NAMES[: shape[0]]}
        for k in own:
            (row, column), (items, prediction, labelled) = places[k], records[k]
            text = "" if np.isnan(values[k]) else format(values[k], ".2f" if classes else ".3g")
            said = (
                f"{ROW_NAMES[row]}{column + 1:02}",
                f"{prediction}" * bool(classes and text),
                text,
            )
            title = f"{' '.join(filter(None, said))} (n = {items:,})"
            is_dark = colours[k] @ [0.3, 0.59, 0.11] < 135
            rows[ROW_NAMES[row]][column] = Well(
                as_hex(colours[k]), is_dark, text, title, labelled > 0
            )
        plates.append(Plate(str(name), rows))
    return HeatMaps(plates, shape[1], meaning, span)


def _paint(
    wells: pd.DataFrame, classes: Sequence[str], positive: str | None
) -> tuple[np.ndarray, Rgb, str, tuple[float, float] | None]:
    if not classes:
        values = wells["prediction"].to_numpy(float)
        span = float(wells["prediction"].min()), float(wells["prediction"].max())
        return values, number_colours(values, *span), "the mean prediction", span
    if len(classes) == 2:
        positive = positive if positive in classes else classes[1]
        values = wells[f"{positive}_probability"].to_numpy(float)
        return values, number_colours(values, 0, 1), f"the mean probability of {positive}", (0, 1)
    values = wells[[f"{name}_probability" for name in classes]].max(axis=1).to_numpy(float)
    depth = np.nan_to_num(0.2 + 0.8 * values, nan=1)[:, None]
    colours = class_colours(pd.Index(classes).get_indexer(pd.Index(wells["prediction"])))
    meaning = "the predicted class, the paler the less sure, and its mean probability"
    return values, (depth * colours + (1 - depth) * 255).astype(np.uint8), meaning, None
