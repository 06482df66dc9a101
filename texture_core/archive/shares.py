"""How much each block of features counts in a model."""

from __future__ import annotations

from collections import Counter
from itertools import takewhile

import pandas as pd

from texture_core.archive.tables import Store
from texture_core.learning.model import Model
from texture_core.store.pieces import read_blob


def block_shares(store: Store) -> pd.DataFrame:
    """Blocks are named from their columns, so a user's own family need not be importable."""
    rows, seen = [], Counter[tuple[str, str]]()
    model = store.model and Model.from_bytes(read_blob(store.files, store.model.path))
    if model and (shares := model.shares) is not None:
        for block, share in zip(model.reduction.maps, shares.tolist(), strict=True):
            names = [name.partition("@") for name in store.feature_names[block.columns]]
            family, channel = names[0][0].partition("_")[0], names[0][2]
            words = zip(*(name.split("_") for name, _, _ in names), strict=False)
            stem = "_".join(same[0] for same in takewhile(lambda same: len(set(same)) == 1, words))
            seen[stem, channel] += 1
            repeat = seen[stem, channel]
            rows.append((f"{stem} ({repeat})" if repeat > 1 else stem, family, channel, share))
    return pd.DataFrame(rows, columns=["block", "family", "channel", "share"])
