"""Linking labelled images that are re-saved, resized, mirrored, turned or inverted copies."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from texture_core.learning.arrays import Floats, Integers, spans
from texture_core.learning.examples import Block, Examples, link
from texture_core.learning.preprocessing.reduction import Reduction
from texture_core.learning.rows import LazyRows, Matrix
from texture_core.learning.search.duplicates import SIGNATURE_WIDTH, near_duplicates
from texture_core.learning.search.similarity import DIMENSIONS, SAMPLE_ROWS, signature_widths


class Linked(NamedTuple):
    links: Integers
    notes: list[str]


def can_tell_copies(blocks: Sequence[Block]) -> bool:
    """Whether there are enough features. With few, different images can be as close as copies."""
    return sum(block.width for block in blocks) > DIMENSIONS


def link_copies(examples: Examples, seed: int) -> Linked:
    """The examples' links, joined wherever they part near duplicates.

    A join that would unite over half of a class's linked sets is not made. A class that is small
    or uniform looks like copies of one picture, and so does a blank frame in every patient.
    """
    if len(examples.links) < 2 or not can_tell_copies(examples.blocks):
        return Linked(examples.links, [])
    pictures = np.arange(len(examples.links))
    for copies in near_duplicates(*_signatures(examples, seed)):
        pictures[copies] = copies[0]
    given, joined = link(examples.links), link(examples.links, pictures)
    too_wide = np.isin(joined, _over_half_of_a_class(examples, given, joined))
    links = np.where(too_wide, len(joined) + given, joined)

    parted = np.unique(pictures[given != given[pictures]])
    is_copy, notes = np.isin(pictures, parted), []
    if count := int((is_copy & ~too_wide).sum()):
        notes.append(
            f"{count:,} labelled images are near duplicates of one another, and copies were kept "
            "on one side of every split. `texture-core audit` lists duplicates."
        )
    if count := int((is_copy & too_wide).sum()):
        notes.append(
            f"{count:,} labelled images look like copies, but linking them would join most of a "
            "class. If they are copies, the accuracy is too high: give them a common `group`."
        )
    return Linked(links, notes)


def _signatures(examples: Examples, seed: int) -> tuple[Floats, tuple[int, ...]]:
    """Each row's signatures, and their widths.

    A model that undoes poses would find a turned copy among its training rows. So one more
    signature than the search index has comes from values that no pose changes.
    """
    parts = [_signed(examples.features, examples.blocks, seed)]
    if len(columns := _ignoring_pose(examples)) > SIGNATURE_WIDTH:
        steady = LazyRows.of(examples.features).then(
            partial(np.take, indices=columns, axis=1), len(columns)
        )
        parts.append(_signed(steady.load(), [Block("", len(columns), standardize=False)], seed))
    return np.hstack([values for values, _ in parts]), sum((widths for _, widths in parts), ())


def _ignoring_pose(examples: Examples) -> Integers:
    """The columns that stay as they are, in the first block of which a pose moves others."""
    if examples.moves is None:
        return np.empty(0, np.intp)
    stays = (examples.moves == np.arange(1, examples.moves.shape[1] + 1)).all(axis=0)
    block = next(s for s in spans([b.width for b in examples.blocks]) if not stays[s].all())
    columns: Integers = block.start + np.flatnonzero(stays[block])
    return columns


def _signed(features: Matrix, blocks: Sequence[Block], seed: int) -> tuple[Floats, tuple[int, ...]]:
    rows = np.arange(len(features))
    sample = np.sort(np.random.default_rng(seed).permutation(rows)[:SAMPLE_ROWS])
    widths = signature_widths(blocks)
    named = [replace(b, name=str(k), pca=widths.get(k), weight=1.0) for k, b in enumerate(blocks)]
    reduction = Reduction.fit(features, sample, named, seed, only=list(map(str, widths)))
    return reduction.of_rows(features, rows), reduction.widths


def _over_half_of_a_class(examples: Examples, given: Integers, joined: Integers) -> Integers:
    """The joined sets that unite several of a class's given sets, and over half of them."""
    codes = np.unique(np.asarray(examples.labels, str), return_inverse=True)[1]
    codes *= not examples.continuous  # numbers are one class
    sets = np.unique(np.column_stack([codes, joined, given]), axis=0)
    pairs, united = np.unique(sets[:, :2], axis=0, return_counts=True)
    in_class = np.bincount(sets[:, 0])[pairs[:, 0]]
    too_wide: Integers = pairs[(united > 1) & (2 * united > in_class), 1]
    return too_wide
