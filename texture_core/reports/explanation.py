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

from texture_core.errors import UsageError
from texture_core.inputs.side_files import STAGES_SUFFIX, is_side_file
from texture_core.job.portable import PortableModel
from texture_core.predicting.evidence import Evidence
from texture_core.predicting.loaded import LoadedModel
from texture_core.reports.colours import Rgb
from texture_core.reports.output import atomically, require_suffix
from texture_core.reports.thumbnails import picture, pictures

_MARK = "Evidence, by texture-core"
_SIMILAR = 6
_SIDE = 640
_SLIGHT = 0.05
_INK, _FAINT, _WASH = "#1c2430", "#5d6878", "#f4f6f9"
_COLOURS = LinearSegmentedColormap.from_list("evidence", ["#0a7cff", "#e6e8eb", "#ff2d1a"])


class Similar(NamedTuple):
    id: str
    label: str
    distance: float
    picture: Rgb | str
    """Or why there is none."""


def check_output(model: PortableModel, target: Path) -> None:
    """The picture never replaces an image, and never becomes one of the job's."""
    if require_suffix(target, ".png", ".pdf", ".svg") != ".png":
        return
    if target.exists() and (head := target.read_bytes()[:1024]) and _MARK.encode() not in head:
        raise UsageError(f"{target} exists and was not drawn by `explain`; choose another name")
    is_inside = model.store and target.resolve().is_relative_to(
        Path(model.store[1].source).resolve()
    )
    if is_inside and not is_side_file(target.name):
        raise UsageError(
            f"{target} is inside the source, where a run would take it for an image; put it "
            f"elsewhere, or end its name in {STAGES_SUFFIX}"
        )


def write_explanation(
    model: LoadedModel, evidence: Evidence, target: str, out: Path, *, dicom: bool
) -> list[dict[str, Any]]:
    """Returns the id, label and distance of each similar image."""
    similar = _similar(model.portable, evidence, target, dicom)
    classes = model.portable.models[target].classes
    plane, channel = evidence.plane, model.portable.description.images.get("channel")
    channels = channel if isinstance(channel, list) else ()
    shown = picture(plane.pixels, plane.colour, plane.mask, channels, _SIDE)
    with rc_context({"text.parse_math": False, "text.color": _INK}), atomically(out) as staged:
        figure = _draw(evidence, shown, _verdict(evidence, target, classes), similar)
        figure.savefig(staged, dpi=110, metadata={"Title": _MARK})
    return [{"id": s.id, "label": s.label, "distance": s.distance} for s in similar]


def _similar(model: PortableModel, evidence: Evidence, target: str, dicom: bool) -> list[Similar]:
    """A borrowed model's training images are elsewhere."""
    if model.store is None or model.store[1].models[target].copied_from:
        return []
    snapshot = model.store[1]
    if snapshot.index is None or snapshot.recipe.features != model.description.recipe.features:
        return []

    from texture_core.archive.archive import Archive

    archive = Archive(model.location, target)
    hits = archive.nearest_in_training(evidence.features, _SIMILAR, evidence.id)
    shown = pictures(archive, hits.index, dicom=dicom)

    def lacking(name: str) -> str:
        is_withheld = not dicom and archive.item(name)["format"][0].as_py() == "dicom"
        return "DICOM, shown with\n--dicom-thumbnails" if is_withheld else "No pixels"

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


def _caption(evidence: Evidence) -> str:
    """Colours are stretched to the map's own range, so this says whether that is much."""
    if np.abs(evidence.heat).max() < _SLIGHT * evidence.scale:
        return "No one place matters much: the evidence is spread over the image."
    if evidence.heat.max() <= 0:
        return "No place speaks for it."
    amount = f" It adds {evidence.heat.max():.2g}." if evidence.label is None else ""
    return f"The ring marks the strongest evidence.{amount}"


def _draw(evidence: Evidence, shown: Rgb, verdict: str, similar: list[Similar]) -> Figure:
    """Places are in inches from the top left."""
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
        color=_FAINT,
    )
    write(2.65, 1.2, "The image", 12, ha="center")
    write(7.55, 1.2, f"Evidence for {_cut(evidence.subject, 30)}", 12, ha="center")
    image, overlay = panel(0.35, 1.32, 4.6, tall), panel(5.25, 1.32, 4.6, tall)
    extent = (0, evidence.heat.shape[1], evidence.heat.shape[0], 0)
    image.imshow(shown, extent=extent)
    _draw_heat(overlay, shown, evidence.heat, extent)

    key = panel(6.45, 1.47 + tall, 2.2, 0.12)
    key.imshow(np.linspace(0, 1, 256)[None], cmap=_COLOURS, aspect="auto")
    ends = ("lowers it", "raises it") if evidence.label is None else ("against", "for")
    write(6.37, 1.57 + tall, ends[0], 10, ha="right", color=_FAINT)
    write(8.73, 1.57 + tall, ends[1], 10, color=_FAINT)
    write(7.55, 1.83 + tall, _caption(evidence), 9, ha="center", color=_FAINT)

    if similar:
        write(0.35, 2.2 + tall, "The most similar training images", 12)
    for number, one in enumerate(similar):
        left = 0.35 + 1.606 * number
        axes = panel(left, 2.35 + tall, 1.47, 1.47)
        if isinstance(one.picture, str):
            axes.axhspan(0, 1, color=_WASH)
            axes.text(0.5, 0.5, one.picture, size=8, ha="center", va="center", color=_FAINT)
        else:
            axes.imshow(one.picture)
        write(left + 0.735, 4.04 + tall, _cut(one.label, 18), 10, ha="center")
        write(left + 0.735, 4.23 + tall, _cut(one.id, 24), 7.5, ha="center", color=_FAINT)
    return figure


def _draw_heat(axes: Axes, shown: Rgb, heat: NDArray[Any], extent: Any) -> None:
    """Over a gray copy, which shows through where there is little evidence."""
    axes.imshow(shown.max(axis=2), cmap="gray", vmin=-30, vmax=290, extent=extent)
    share = _thinned(heat) / (np.abs(heat).max() or 1)
    colours = _COLOURS((share > 0).astype(float))
    colours[..., 3] = 0.75 * np.abs(share) ** 1.5
    axes.imshow(colours, extent=extent, interpolation="bilinear")
    if heat.max() > 0:
        row, column = divmod(int(heat.argmax()), heat.shape[1])
        edge = [withStroke(linewidth=3.5, foreground=_INK)]
        style: dict[str, Any] = {"ms": 16, "mfc": "none", "mec": "white", "mew": 1.8}
        axes.plot(
            column + 0.5, row + 0.5, "o", path_effects=edge, scalex=False, scaley=False, **style
        )


def _thinned(values: NDArray[Any]) -> NDArray[Any]:
    step = -(-max(values.shape) // _SIDE)
    return values[::step, ::step]


def _cut(text: str, length: int) -> str:
    """The end of a name tells the most."""
    text = " ".join(text.split())
    return text if len(text) <= length else f"…{text[1 - length :]}"
