"""`explain`: an image, its heat map, and the training images that are most like it."""

from __future__ import annotations

from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.patheffects import withStroke
from numpy.typing import NDArray

from texture_core.job.portable import PortableModel
from texture_core.predicting.evidence import Evidence
from texture_core.predicting.loaded import LoadedModel
from texture_core.reports.colours import FAINT, INK, Rgb
from texture_core.reports.output import (
    atomically,
    refuse_input_folder,
    require_ours,
    require_suffix,
)
from texture_core.reports.thumbnails import picture_of, pictures

_MARK = "Evidence, by texture-core"
_SIMILAR = 6
_SIDE = 640
_BLANK = np.full((1, 1, 3), 235, np.uint8)
_WITHHELD = "DICOM, shown with\n--dicom-thumbnails"
_COLOURS = LinearSegmentedColormap.from_list("evidence", ["#0a7cff", "#e6e8eb", "#ff2d1a"])


class Similar(NamedTuple):
    id: str
    label: str
    distance: float
    picture: Rgb | str
    """The image's thumbnail, or words that say why there is none."""


def check_output(model: PortableModel, target: Path) -> None:
    """The picture never replaces an image, and never becomes one of the job's."""
    if require_suffix(target, ".png", ".pdf", ".svg") == ".png":
        require_ours(target, _MARK, "explain")
        if model.snapshot:
            refuse_input_folder(model.snapshot, target)


def write_explanation(
    model: LoadedModel, evidence: Evidence, target: str, out: Path, *, dicom: bool
) -> list[dict[str, Any]]:
    """Draw the figure, and return the id, label and distance of each similar image."""
    similar = _similar(model.portable, evidence, target, dicom)
    classes = model.portable.models[target].classes
    plane, channel = evidence.plane, model.portable.description.images.get("channel")
    channels = channel if isinstance(channel, list) else ()
    shown: Rgb | str = _WITHHELD
    if dicom or plane.format != "dicom":
        shown = picture_of(plane, channels, _SIDE)
    with rc_context({"text.parse_math": False, "text.color": INK}), atomically(out) as staged:
        figure = _draw(evidence, shown, _verdict(evidence, target, classes), similar)
        figure.savefig(staged, dpi=110, metadata={"Title": _MARK})
    return [{"id": s.id, "label": s.label, "distance": s.distance} for s in similar]


def _similar(model: PortableModel, evidence: Evidence, target: str, dicom: bool) -> list[Similar]:
    """Find the most similar training images.

    There are none for a model file, or for a model that was trained in another store.
    """
    if (snapshot := model.snapshot) is None or snapshot.models[target].copied_from:
        return []
    if snapshot.index is None or snapshot.recipe.features != model.description.recipe.features:
        return []

    from texture_core.archive.archive import Archive

    archive = Archive(model.location, target)
    hits = archive.nearest_in_training(evidence.features, _SIMILAR, evidence.id)
    shown = pictures(archive, hits.index, dicom=dicom)

    def lacking(name: str) -> str:
        is_withheld = not dicom and archive.item(name)["format"][0].as_py() == "dicom"
        return _WITHHELD if is_withheld else "No pixels"

    return [
        Similar(name, label, distance, shown[name] if name in shown else lacking(name))
        for name, label, distance in hits[["label", "distance"]].fillna("").itertuples()
    ]


def _verdict(evidence: Evidence, target: str, classes: list[str]) -> str:
    found = evidence.predicted
    if found.estimates is not None:
        value, low, high = found.estimates[0]
        verdict = f"{value:.4g} (90% interval: {low:.4g} to {high:.4g})"
    else:
        chances = dict(zip(classes, found.probabilities[0], strict=True))
        names = dict.fromkeys([str(evidence.prediction), str(evidence.label)])
        verdict = ", not ".join(f"{_cut(name, 30)} ({chances[name]:.0%})" for name in names)
    return f"Predicted{f' {target}' if target else ''}: {verdict}"


def finding(evidence: Evidence, place: str) -> str:
    """Say where the strongest evidence is, and whether it is slight.

    The picture cannot show that, since its colours are stretched to the map's own range.
    """
    line = f"The strongest evidence is {place}, and speaks {evidence.speaks} "
    line += _cut(evidence.subject, 30)
    if evidence.label is None:
        line += f" ({evidence.heat[evidence.strongest]:+.2g})"
    return f"{line}." + " It is slight: no one place matters much." * evidence.is_spread


def _draw(evidence: Evidence, shown: Rgb | str, verdict: str, similar: list[Similar]) -> Figure:
    """Lay out the figure. Places are in inches from the top left."""
    tall = min(max(4.6 * evidence.heat.shape[0] / evidence.heat.shape[1], 1.5), 4.6)
    width, height = 10.2, 2.15 + tall + 2.45 * bool(similar)
    figure = Figure((width, height))

    def panel(left: float, top: float, wide: float, high: float) -> Axes:
        axes = figure.add_axes(
            (left / width, 1 - (top + high) / height, wide / width, high / height)
        )
        axes.set_axis_off()
        return axes

    def write(left: float, top: float, text: str, size: float, **style: Any) -> None:
        figure.text(left / width, 1 - top / height, text, size=size, **style)

    write(0.35, 0.5, verdict, 17, weight="bold")
    warning = "  ·  Unlike the training images, so take this with care"
    write(
        0.35,
        0.78,
        _cut(evidence.id, 70) + warning * bool(evidence.predicted.unfamiliar[0]),
        10,
        color=FAINT,
    )
    write(2.65, 1.2, "The image" if evidence.z is None else f"Slice {evidence.z}", 12, ha="center")
    write(7.55, 1.2, f"Evidence for {_cut(evidence.subject, 30)}", 12, ha="center")
    image, overlay = panel(0.35, 1.32, 4.6, tall), panel(5.25, 1.32, 4.6, tall)
    extent = (0, evidence.heat.shape[1], evidence.heat.shape[0], 0)
    _show(image, shown, extent)
    _draw_heat(overlay, _BLANK if isinstance(shown, str) else shown, evidence, extent)

    key = panel(6.45, 1.47 + tall, 2.2, 0.12)
    key.imshow(np.linspace(0, 1, 256)[None], cmap=_COLOURS, aspect="auto")
    ends = ("lowers it", "raises it") if evidence.label is None else ("against", "for")
    write(6.37, 1.57 + tall, ends[0], 10, ha="right", color=FAINT)
    write(8.73, 1.57 + tall, ends[1], 10, color=FAINT)
    write(9.85, 1.85 + tall, finding(evidence, "in the ring"), 10, ha="right")

    if similar:
        write(0.35, 2.2 + tall, "The most similar training images", 12)
    for number, one in enumerate(similar):
        left = 0.35 + 1.606 * number
        _show(panel(left, 2.35 + tall, 1.47, 1.47), one.picture)
        write(left + 0.735, 4.04 + tall, _cut(one.label, 18), 10, ha="center")
        write(left + 0.735, 4.23 + tall, _cut(one.id, 24), 7.5, ha="center", color=FAINT)
    return figure


def _show(axes: Axes, shown: Rgb | str, extent: Any = None) -> None:
    """Draw a picture, or write the reason why there is none."""
    axes.imshow(_BLANK if isinstance(shown, str) else shown, extent=extent)
    if isinstance(shown, str):
        axes.text(0.5, 0.5, shown, size=8, ha="center", va="center", transform=axes.transAxes)


def _draw_heat(axes: Axes, shown: Rgb, evidence: Evidence, extent: Any) -> None:
    """Draw the heat map over a gray copy, which shows through where there is little evidence."""
    heat, (row, column) = evidence.heat, evidence.strongest
    axes.imshow(shown.max(axis=2), cmap="gray", vmin=-30, vmax=290, extent=extent)
    share = _thinned(heat) / (np.abs(heat).max() or 1)
    colours = _COLOURS((share > 0).astype(float))
    colours[..., 3] = 0.75 * np.abs(share) ** 1.5
    axes.imshow(colours, extent=extent, interpolation="bilinear")
    ring: dict[str, Any] = {"ms": 16, "mfc": "none", "mec": "white", "mew": 1.8}
    edge = [withStroke(linewidth=3.5, foreground=INK)]
    axes.plot(column + 0.5, row + 0.5, "o", path_effects=edge, scalex=False, scaley=False, **ring)


def _thinned(values: NDArray[Any]) -> NDArray[Any]:
    step = -(-max(values.shape) // _SIDE)
    return values[::step, ::step]


def _cut(text: str, length: int) -> str:
    """Shorten a name from the front, since its end tells the most."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"…{text[1 - length :]}"
