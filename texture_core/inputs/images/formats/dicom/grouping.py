"""Sort the files of a folder into volumes, by their headers."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from os.path import commonprefix
from typing import Literal, NamedTuple, TypeVar

import numpy as np

from texture_core.inputs.images.formats.dicom.survey import Survey
from texture_core.inputs.images.placement import Placement

Role = Literal["series", "frames", "file", "mask", "aside"]
"""How a group of files is read.

A "series" has a file for each slice, "frames" is one file with several frames, and a "file" is read
by itself. A "mask" and an "aside" are skipped.
"""
Key = TypeVar("Key")

_NEARLY_PARALLEL = 0.98  # 11 degrees; what is closer, and yet not parallel, is a fault
_ROLES: dict[str, Role] = {"frames": "frames", "segmentation": "mask", "aside": "aside"}


class Group(NamedTuple):
    role: Role
    files: list[str]


def group(surveys: Mapping[str, Survey]) -> list[Group]:
    """Put every file in one group. A faulty slice stays with its series, which then fails."""
    in_series = [name for name, one in surveys.items() if one.place]
    groups = [
        one
        for names in _by(in_series, lambda name: surveys[name].series)
        for one in _of_series(names, surveys)
    ]
    series = [one.files for one in groups if one.role == "series"]
    if series:  # A lone slice beside a volume served to plan or to time it.
        groups = [one if one.role == "series" else Group("aside", one.files) for one in groups]
    beginnings = [commonprefix(files).rstrip("0123456789") for files in series]  # noqa: RUF071
    for name, one in surveys.items():
        # A file that cannot say its series may be the last slice, whose loss would leave no gap.
        fitting = [*filter(name.startswith, beginnings)] if one.kind == "damaged" else []
        if fitting and fitting.count(max(fitting)) == 1:
            series[beginnings.index(max(fitting))].append(name)
        elif one.kind == "film":
            groups.append(Group("aside" if series else "frames", [name]))
        elif not one.place:
            groups.append(Group(_ROLES.get(one.kind, "file"), [name]))
    return [Group(role, sorted(files)) for role, files in groups]


def _of_series(names: list[str], surveys: Mapping[str, Survey]) -> Iterator[Group]:
    """Split the files that share a series' UID by their orientation, echo and time point.

    A slice that has lost its position joins the largest stack, which then fails with that cause.
    """
    places = {name: place for name in names if (place := surveys[name].place)}
    stacks = by_orientation({n: p for n, p in places.items() if p.position and p.axes})
    lost = [name for name in names if not (places[name].position and places[name].axes)]
    if stacks:
        shape = surveys[stacks[0][0]].shape
        belong = [n for n in lost if surveys[n].kind == "slice" and surveys[n].shape == shape]
    else:
        belong, stacks = [n for n in lost if surveys[n].kind == "slice"], [[]]
    is_scout = (len(stacks) > 1 or len(names) == 1) and surveys[names[0]].is_called_scout
    passed_over = {*lost} - {*belong}
    for stack in [stacks[0] + belong, *stacks[1:]]:
        if is_scout or (len(stack) == 1 and len(stacks) > 1):
            passed_over.update(stack)
        elif len(stack) > 1:
            dimensions = [surveys[name].dimensions for name in stack]
            for numbers in split_volumes([places[name] for name in stack], dimensions):
                yield Group("series", [stack[k] for k in numbers])
        elif stack:
            yield Group("file", stack)
    yield from (Group("aside", [name]) for name in passed_over)


def by_orientation(places: Mapping[Key, Placement]) -> list[list[Key]]:
    """The stacks of nearly parallel slices, from the largest to the smallest."""
    stacks: list[tuple[np.ndarray, list[Key]]] = []
    for names in _by(places, lambda name: places[name].axes):
        axes = np.reshape(places[names[0]].axes or (), (2, 3))
        for known, stack in stacks:
            if (known * axes).sum(axis=1).min() >= _NEARLY_PARALLEL:
                stack += names
                break
        else:
            stacks.append((axes, names))
    return sorted((stack for _, stack in stacks), key=len, reverse=True)


def split_volumes(
    places: Sequence[Placement], dimensions: Sequence[Sequence[Hashable]]
) -> list[list[int]]:
    """Split slices that repeat the same positions into echoes or time points, by their numbers.

    A dimension splits them only if one of its values covers all those positions, and each covers
    most. So slices that are merely doubled, and acquisitions that overlap at their ends, stay
    together.
    """
    spots = [tuple(round(x, 2) for x in place.position or ()) for place in places]

    def covered(numbers: Iterable[int]) -> int:
        return len({spots[k] for k in numbers})

    volumes = [list(range(len(places)))]
    for values in zip(*dimensions, strict=True):
        volumes, coarser = [], volumes
        for whole in coarser:
            count = covered(whole)
            parts = _by(whole, values.__getitem__) if 1 < count < len(whole) else [whole]
            counts = [covered(part) for part in parts]
            volumes += parts if 2 * min(counts) > count == max(counts) else [whole]
    return volumes


def _by(things: Iterable[Key], key: Callable[[Key], Hashable]) -> list[list[Key]]:
    found = defaultdict(list)
    for thing in things:
        found[key(thing)].append(thing)
    return list(found.values())
