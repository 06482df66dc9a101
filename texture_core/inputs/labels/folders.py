"""Labels from the names of folders."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Collection
from dataclasses import dataclass

import pandas as pd
from pyarrow import compute

from texture_core.errors import UsageError
from texture_core.inputs.labels import split_names, values
from texture_core.inputs.labels.items import Items
from texture_core.inputs.labels.result import Labels
from texture_core.inputs.labels.split_names import FOLD, TEST, TRAIN, UNLABELLED, VALIDATION
from texture_core.inputs.labels.targets import Cells
from texture_core.inputs.options import LabelColumns
from texture_core.texts import Texts, encode, one_array, tidy


@dataclass(slots=True)
class _Folder:
    """A folder that holds images, as it is read from the top down."""

    parts: list[str]
    """The names that are still to be read."""
    role: str = ""
    is_in_fold: bool = False

    @property
    def name(self) -> str:
        return self.parts[0] if self.parts else ""


def folder_labels(files: pd.Series) -> Labels:
    """The classes and splits that these files' folders give, ignoring any settings of a job."""
    items = Items.of_files(files)
    return Labels.of(folder_cells(items.files), items, LabelColumns(continuous=False))


def folder_cells(files: Texts) -> dict[str, Cells]:
    """Take each file's label, and its split if there is one, from the folders that it is in.

    The class is the first folder that tells images apart and is neither a split nor a fold. The
    split may be a folder above the classes or just below them. Folds are ignored: if they were
    groups, a few copied images would link them all and leave nothing to test on.
    """
    codes, distinct = encode(_folders_of(files))
    folders = [_Folder(path.split("/") if path else []) for path in distinct.to_pylist()]
    passed = _pass_splits(folders)
    while _is_wrapped(folders):
        _descend(folders)
        passed += _pass_splits(folders)
    labels = tidy(one_array([folder.name for folder in folders]))
    if passed and not any(folder.name for folder in folders):
        raise UsageError(
            f"folders such as {' and '.join(map(repr, passed[:2]))} are splits or "
            "folds, and have no subfolder for each class; give the classes in labels.file"
        )
    values.refuse_two_spellings("folder", labels.unique())

    _descend(folders)
    _pass_splits([folder for folder in folders if not folder.role])
    columns = {"label": Cells.of(labels.take(codes), files)}
    roles = [folder.role for folder in folders]
    if TRAIN in roles:
        columns["split"] = Cells.of(split_names.as_splits(roles).take(codes), files)
    return columns


def _folders_of(files: Texts) -> Texts:
    """The folder of each file, or the file's own path if it is a DICOM series named for a class.

    A folder's only series is listed under the folder's name, such as `test/benign`. That name
    counts as its class if other images lie in a folder of the same name.
    """
    above = compute.replace_substring_regex(files, r"/?[^/]*$", "")
    names = {name for path in above.unique().to_pylist() for name in path.split("/")}
    own = compute.replace_substring_regex(files, "^.*/", "")
    return compute.if_else(compute.is_in(own, one_array(sorted(names))), files, above)


def _descend(folders: list[_Folder]) -> None:
    for folder in folders:
        del folder.parts[:1]


def _is_wrapped(folders: list[_Folder]) -> bool:
    """Whether one folder holds everything, as after unpacking an archive."""
    names = {folder.name for folder in folders if folder.parts}
    return len(names) == 1 and any(len(folder.parts) > 1 for folder in folders)


def _pass_splits(folders: list[_Folder], above: str = "") -> list[str]:
    """Go down through the splits and folds at the top of ``folders``, and return their names.

    ``above`` is the role of the folder that they are in. A folder beside the splits that is not one
    itself loses its name, so its images get no label.
    """
    by_name = defaultdict(list)
    for folder in folders:
        if folder.parts:
            by_name[folder.name].append(folder)
    roles = _roles(by_name, above)
    if not roles:
        return []
    has_folds = sum(role == FOLD for role in roles.values()) > 1
    for name, members in by_name.items():
        role = roles.get(name, UNLABELLED)
        _descend(members)
        for folder in members:
            if role == UNLABELLED:
                folder.parts, folder.role = [], ""
            elif role == FOLD:
                folder.is_in_fold |= has_folds
                if {TEST, VALIDATION} & {*roles.values()}:
                    folder.role = TRAIN
            elif not folder.is_in_fold:  # One fold's test images are another's training images.
                folder.role = role
        _pass_splits(members, role)
    return list(roles)


def _roles(by_name: dict[str, list[_Folder]], above: str) -> dict[str, str]:
    """The role of each of these sibling folders, or nothing if they only look like splits.

    `train` among cars and boats is a class, and so are `train_station` and `test_tube`.
    """
    found = {name: parsed for name in by_name if (parsed := split_names.parse(name))}

    def below(names: Collection[str]) -> set[str]:
        return {f.parts[1] for name in names for f in by_name[name] if len(f.parts) > 1}

    def classes(names: Collection[str]) -> set[str]:
        return {name for name in below(names) if not split_names.parse(name)}

    if above and len(by_name) == 1:  # as in seg_train/seg_train/, or train/images/cat/
        (name,) = by_name
        repeats = name in found and found[name].role == above
        if repeats or (below([name]) and split_names.is_filler(name)):
            return {name: above}
    if not found:
        return {}

    roles = {name: parsed.role for name, parsed in found.items()}
    trains, folds = ([name for name in found if roles[name] == role] for role in (TRAIN, FOLD))
    held = [name for name in found if roles[name] not in (TRAIN, FOLD)]
    others = by_name.keys() - found.keys()
    plain = [name for name in found if not found[name].rest]
    are_splits = (
        # Nothing else is here.
        (len(plain) == len(by_name) and (trains or folds or below(plain)))
        # A training set has a counterpart, by its name or by its classes.
        or {found[name].rest for name in trains} & {found[name].rest for name in held}
        or below(trains) & below(held)
        # Several folds hold the same classes.
        or (len(classes(folds)) > 1 and classes(folds[:1]) & classes(folds[1:]))
        # A training set holds classes, and its name or its neighbours show that it is not one.
        or any(
            len(below([name])) > 1 and not (found[name].is_everyday and below(others))
            for name in trains
            if name in plain
        )
    )
    return roles if are_splits else {}
