"""Files for users appear whole or not at all, and are as private as the store."""

from __future__ import annotations

import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path

from texture_core.errors import UsageError
from texture_core.inputs.side_files import EDITS_SUFFIX, STAGES_SUFFIX, is_side_file
from texture_core.store.manifest import Snapshot


def require_suffix(target: Path, *suffixes: str) -> str:
    if (suffix := target.suffix.lower()) not in suffixes:
        raise UsageError(f"{target} must end in {' or '.join(suffixes)}")
    return suffix


def require_ours(target: Path, mark: str, command: str) -> None:
    """Refuse to replace a file that does not have the command's mark near its start."""
    if target.exists():
        with target.open("rb") as file:
            if (start := file.read(1024)) and mark.encode() not in start:
                raise UsageError(
                    f"{target} exists and was not drawn by `{command}`; choose another name"
                )


def refuse_label_file(snapshot: Snapshot | None, target: Path) -> None:
    """Refuse to write over the job's label table, or over the labelling page's file."""
    labels = snapshot and snapshot.label_file
    place = os.path.realpath(target)
    if (labels and os.path.realpath(labels) == place) or place.lower().endswith(EDITS_SUFFIX):
        raise UsageError(f"{target} holds the job's labels; choose another name")


def refuse_input_folder(snapshot: Snapshot, target: Path) -> None:
    """Refuse a place where a run would take a picture for an image, or outlines for labels."""
    is_picture = target.suffix.lower() == ".png"
    # A job that names one file has its folder as the source, and lists none of its neighbours.
    is_one_file = len({name for p in snapshot.partitions for name in (p.first, p.last)}) == 1
    if is_picture and is_one_file and len([*islice(Path(snapshot.source).glob("*"), 2)]) > 1:
        return
    folders = [snapshot.source, snapshot.masks] if is_picture else [snapshot.label_file]
    for folder in filter(None, folders):
        is_inside = target.resolve().is_relative_to(Path(folder).resolve())
        if is_inside and not is_side_file(target.name):
            remedy = f", or end its name in {STAGES_SUFFIX}" * is_picture
            raise UsageError(
                f"{target} is inside {folder}, which runs read; put it elsewhere{remedy}"
            )


@contextmanager
def atomically(target: Path, *, shared: bool = False) -> Iterator[Path]:
    """Yield a path at which to make a file or a folder, and then move that to ``target``."""
    if target.parts[0].endswith(":") and len(target.parts[0]) > 2:
        raise UsageError(f"{target.parts[0]}// cannot be written to; give a local path")
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix="._", dir=target.parent) as scratch:
        staged = Path(scratch, target.name)
        yield staged
        if not shared:
            for path in (staged, *staged.rglob("*")):
                path.chmod(0o700 if path.is_dir() else 0o600)
        if staged.is_dir() and target.is_dir():
            shutil.move(target, Path(scratch, "replaced"))
        os.replace(staged, target)
