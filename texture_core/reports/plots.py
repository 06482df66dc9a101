"""The plots of a continuous target."""

from __future__ import annotations

import base64
import io

import numpy as np

from texture_core.archive.archive import Archive
from texture_core.reports.colours import COLOURS, FAINT, INK
from texture_core.store.tables import rows
from texture_core.store.tables.results import as_numbers

_MOST_POINTS = 4000


def error_plots(archive: Archive, interval_width: float) -> str | None:
    """Plot held-out predictions against the given numbers, beside a histogram of their errors.

    Returns a ``data:`` URL, or None if nothing was held out.
    """
    from matplotlib.figure import Figure

    table = archive.held_out.filter(rows.filled(archive.held_out, "heldout_prediction"))
    if not len(table):
        return None
    given, predicted = as_numbers(table["label"]), as_numbers(table["heldout_prediction"])
    figure = Figure((10, 4.6), dpi=150, layout="constrained")
    left, right = figure.subplots(1, 2)
    reach, ends = interval_width / 2, np.quantile([given, predicted], [0, 1])
    band = {"color": COLOURS[0], "alpha": 0.12, "linewidth": 0, "label": "90% prediction interval"}

    shown = np.random.default_rng(0).permutation(len(given))[:_MOST_POINTS]
    left.fill_between(ends, ends - reach, ends + reach, **band)
    left.plot(ends, ends, color=FAINT, linewidth=1, label="no error")
    opacity = float(np.clip(12 / len(shown) ** 0.5, 0.2, 0.9))
    left.scatter(given[shown], predicted[shown], 16, COLOURS[0], alpha=opacity, linewidths=0)
    left.set(xlabel="Given", ylabel="Predicted, held out")
    left.legend(frameon=False, loc="upper left")

    right.axvspan(-reach, reach, **band)
    bins = int(np.clip(len(given) ** 0.5, 8, 50))
    right.hist(predicted - given, bins, color=COLOURS[0], edgecolor="white", linewidth=0.5)
    right.axvline(0, color=FAINT, linewidth=1)
    right.set(xlabel="Error: predicted less given", ylabel="Count")
    for axes in (left, right):
        axes.spines[["top", "right"]].set_visible(False)
        axes.tick_params(colors=FAINT, labelcolor=INK)
    drawn = io.BytesIO()
    figure.savefig(drawn, format="png")
    return f"data:image/png;base64,{base64.b64encode(drawn.getvalue()).decode()}"
