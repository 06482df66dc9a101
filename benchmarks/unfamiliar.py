"""How well `unfamiliarity` finds a class that was never trained on: ``unfamiliar.py SET``.

SET has ``images/`` and a ``labels.csv`` (path, label, group). Each class in turn is left out of
training, with its groups and a third of the others. Its images are then told from that third's.
"""

from __future__ import annotations

import argparse
import timeit
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
from commands import print_table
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


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    limit_threads()
    examples = load(parser.parse_args().folder)
    rows = list(left_out(examples))
    rows.append(("Mean", *np.mean([row[1:] for row in rows], axis=0)))
    print_table(
        ["Left out", "AUC", "Its images flagged", "Known classes' images flagged"],
        [[name, f"{auc:.3f}", f"{new:.1%}", f"{known:.1%}"] for name, auc, new, known in rows],
    )
    model = train(examples).model
    seconds = min(timeit.repeat(lambda: model.predict(examples.features[:1]), number=1, repeat=50))
    print(f"\nThe model: {len(model.to_bytes()) / 1e6:.2f} MB, and {1e3 * seconds:.2f} ms a row.")
