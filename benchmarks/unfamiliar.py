"""How well `unfamiliarity` finds a class that was never trained on: ``unfamiliar.py DATA``.

Each class of ``radiographs`` in turn is left out of training, with its groups and a third of the
others. Its images are then told from that third's.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from commands import print_table, run_parts
from quality import load, train
from sklearn.metrics import roc_auc_score
from timing import limit_threads

from texture_core.learning.examples import Examples


def left_out(examples: Examples) -> Iterator[tuple[str, float, float, float]]:
    """Each class, its AUC, and the flagged share of its images and of the known classes'."""
    for turn, name in enumerate(np.unique(examples.labels)):
        is_new = examples.labels == name
        tested = is_new | (examples.links % 3 == turn % 3)
        model = train(replace(examples, is_test=tested)).model
        found, is_new = model.predict(examples.features[tested]), is_new[tested]
        flagged = found.unfamiliar[is_new].mean(), found.unfamiliar[~is_new].mean()
        yield name, roc_auc_score(is_new, found.unfamiliarity), *flagged


def main(data: Path) -> None:
    limit_threads()
    rows = list(left_out(load(data / "radiographs")))
    rows.append(("Mean", *np.mean([row[1:] for row in rows], axis=0)))
    print_table(
        ["Left out", "AUC", "Its images flagged", "Known classes' images flagged"],
        [[name, f"{auc:.3f}", f"{new:.1%}", f"{known:.1%}"] for name, auc, new, known in rows],
    )


if __name__ == "__main__":
    run_parts(main)
