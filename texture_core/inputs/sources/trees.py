"""Choose between a disk and S3."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import suppress

from texture_core import locations
from texture_core.inputs.sources.bucket import BucketTree, stat_on_s3
from texture_core.inputs.sources.disk import DiskTree, stat_on_disk
from texture_core.inputs.sources.tree import FileStat, Tree


def open_tree(root: str, setting: str, attempt: str) -> Tree:
    """Open the tree at ``root``. ``setting`` is what messages call it."""
    return BucketTree(root, setting) if locations.is_s3(root) else DiskTree(root, setting, attempt)


def stat_file(location: str) -> FileStat:
    """What a tree would say of this file, without listing its folder."""
    return stat_on_s3(location) if locations.is_s3(location) else stat_on_disk(location)


def portable_stamps(root: str, paths: Iterable[str]) -> dict[str, object]:
    """The stamp of each file that exists, in a form that is equal on a faithful copy."""
    stamps: dict[str, object] = {}
    for path in paths:
        location = locations.join(root, path)
        with suppress(OSError):
            size, stamp, _, _ = stat_file(location)
            on_s3 = locations.is_s3(location)
            stamps[location] = stamp if on_s3 else f"{size} {int(os.path.getmtime(location))}"
    return stamps
