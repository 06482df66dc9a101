"""The learned share of each block of features, and of each channel."""

from __future__ import annotations

from dataclasses import dataclass

from texture_core.archive.archive import Archive
from texture_core.features import FAMILIES
from texture_core.features.catalogue import describe


@dataclass(frozen=True)
class Share:
    name: str
    share: float
    about: str = ""


def share_tables(archive: Archive) -> dict[str, list[Share]]:
    """Sum the shares by family, by channel and by block, the largest first.

    A table of one row would say nothing, and is left out.
    """
    blocks = archive.shares()
    blocks["channel"] = [name and f"channel {name}" for name in blocks["channel"]]
    tables = {}
    for level in ("family", "channel", "block"):
        keys = ["block", "channel"] if level == "block" else [level]
        sums = blocks.groupby(keys, sort=False)["share"].sum().reset_index()
        tables[level] = [
            Share(
                ", ".join(filter(None, names)) or "no one channel", share, _about(names[0], level)
            )
            for *names, share in sums.sort_values("share", ascending=False).to_numpy().tolist()
        ]
    if len(tables["block"]) == len(tables["family"]):
        del tables["block"]
    return {level: table for level, table in tables.items() if len(table) > 1}


def _about(name: str, level: str) -> str:
    kind = name.rstrip("0123456789")
    return describe(kind).summary if level == "family" and kind in FAMILIES else ""
