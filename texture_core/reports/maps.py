"""`map`: the classes of an image's tiles or objects, as a picture or as GeoJSON for QuPath."""

from __future__ import annotations

import io
import json
import os
from collections.abc import Iterator
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from texture_core.archive.archive import Archive
from texture_core.archive.cut_image import CutImage
from texture_core.reports.output import (
    atomically,
    refuse_input_folder,
    require_ours,
    require_suffix,
)
from texture_core.reports.overlay import draw_overlay, part_colours
from texture_core.store.tables import rows
from texture_core.wording import about

_MARK = "Map, by texture-core"
_SIDES = (900, 2048)
_PIXELS_A_PART = 24
_DPI = 100
_LEGEND_ROWS = 30


def write_map(
    store: Archive,
    image: str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    dicom_thumbnails: bool = False,
) -> int:
    """Draw an image's tiles or objects in the colours of their predictions, and count them.

    Parameters
    ----------
    store
        A store from ``open_store``, whose ``target`` chooses the classes.
    image
        The id or path of the whole image.
    out
        A ``.png`` file, or a ``.geojson`` file for QuPath.
    dicom_thumbnails
        Draw the pixels of a DICOM image too. They can show a patient's name.

    Examples
    --------
    >>> write_map(open_store("tiles.toml"), "rough/0.png", "map.geojson")
    4
    """
    target = Path(out)
    is_png = require_suffix(target, ".png", ".geojson") == ".png"
    require_ours(target, _MARK, "map")
    refuse_input_folder(store.snapshot, target)
    found = CutImage.find(store, image)
    with atomically(target, shared=store.snapshot.shared) as staged:
        if is_png:
            _write_picture(found, staged, dicom_thumbnails)
        else:
            _write_geojson(found, staged)
    return len(found.parts.images)


def _write_picture(image: CutImage, path: Path, dicom: bool) -> None:
    from matplotlib.cm import ScalarMappable
    from matplotlib.colors import Normalize
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    boxes = image.boxes
    parts_across = boxes[:, 2:].max() / np.median(boxes[:, 2] - boxes[:, 0])
    overlay = draw_overlay(image, int(np.clip(_PIXELS_A_PART * parts_across, *_SIDES)), dicom)
    height, width = overlay.picture.shape[:2]
    points = max(height, width) / 75
    figure = Figure((width / _DPI, height / _DPI), dpi=_DPI)
    axes = figure.add_axes((0, 0, 1, 1))
    axes.set_axis_off()
    title = about(image.archive.target, image.name)
    if overlay.is_withheld:
        title += " (its DICOM pixels are drawn with --dicom-thumbnails)"
    axes.set_title(title, loc="left", fontsize=points, parse_math=False)
    if overlay.span:
        scale = ScalarMappable(Normalize(*overlay.span), "viridis")
        bar = figure.colorbar(scale, cax=axes.inset_axes((1.02, 0.5, 0.03, 0.5)))
        bar.set_label("prediction", fontsize=points)
        bar.ax.tick_params(labelsize=points)
    else:
        legend = axes.legend(
            [Patch(color=colour) for _, colour, _ in overlay.legend],
            [f"{name}: {count:,} ({count / len(boxes):.0%})" for name, _, count in overlay.legend],
            loc="upper left",
            bbox_to_anchor=(1, 1),
            frameon=False,
            fontsize=points,
            ncols=-(-len(overlay.legend) // _LEGEND_ROWS),
        )
        for text in legend.get_texts():
            text.set_parse_math(False)
    # Matplotlib draws only the frame, since it would copy the picture several times as floats.
    box, frame, text_chunks = figure.get_tightbbox().padded(0.1), io.BytesIO(), PngInfo()
    figure.savefig(frame, format="png", dpi=_DPI, bbox_inches=box)
    page = Image.open(frame).convert("RGB")
    corner = round(-box.x0 * _DPI), round(box.y1 * _DPI) - height
    page.paste(Image.fromarray(overlay.picture), corner)
    text_chunks.add_text("Title", _MARK)
    page.save(path, pnginfo=text_chunks)


def _write_geojson(image: CutImage, path: Path) -> None:
    with path.open("w") as file:
        file.write(f'{{"type": "FeatureCollection", "generator": "{_MARK}", "features": [')
        for position, feature in enumerate(_features(image)):
            file.write("," * bool(position) + "\n" + json.dumps(feature, allow_nan=False))
        file.write("\n]}\n")


def _features(image: CutImage) -> Iterator[dict[str, Any]]:
    """As QuPath 0.4 and later write them. Every target gives measurements."""
    parts, measures = image.parts, dict[str, Any]()
    for target in image.archive.targets:
        own = image.for_target(target).parts
        names = [f"Probability: {name}" for name in own.classes]
        names = names or ["Prediction", "Prediction, low", "Prediction, high"]
        columns = dict(zip(names, own.values.T, strict=True))
        columns["Unfamiliarity"] = own.images["unfamiliarity"].to_numpy()
        columns["Review"] = rows.flags(own.images["review"]).astype(float)
        measures |= {about(target, name): values for name, values in columns.items()}
    table, (colours, _) = np.column_stack(list(measures.values())), part_colours(parts)
    ids, codes = parts.images["id"].to_pylist(), parts.codes
    for row, polygons in enumerate(image.outlines()):
        values = zip(measures, table[row].tolist(), strict=True)
        properties: dict[str, Any] = {
            "objectType": "detection" if image.has_objects else "tile",
            "name": ids[row],
            "measurements": {name: value for name, value in values if isfinite(value)},
        }
        colour = {"color": colours[row].tolist()}
        if not parts.classes:
            properties |= colour
        elif codes[row] >= 0:
            properties["classification"] = {"name": parts.classes[codes[row]], **colour}
        geometry: dict[str, Any] = {"type": "Polygon", "coordinates": polygons[0]}
        if len(polygons) > 1:
            geometry = {"type": "MultiPolygon", "coordinates": polygons}
        yield {"type": "Feature", "geometry": geometry, "properties": properties}
