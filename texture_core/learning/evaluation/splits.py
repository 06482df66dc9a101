"""Ways to divide rows into training and test sides.

No split separates linked rows, and every training side has every class: the only linked set of a
class is always trained on, and so never scored.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from texture_core.learning.arrays import Flags, Floats, Integers

NEVER_HELD_OUT = -1


class Split(NamedTuple):
    train: Integers
    test: Integers


@dataclass(frozen=True)
class Targets:
    """The class and the linked set of each row, both numbered from 0 without gaps."""

    codes: Integers
    links: Integers

    @classmethod
    def of(cls, codes: Integers, links: Integers) -> Targets:
        # Numbered by first appearance, so that no result depends on the links' own values.
        _, first, inverse = np.unique(links, return_index=True, return_inverse=True)
        return cls(codes, np.argsort(np.argsort(first))[inverse])

    def __len__(self) -> int:
        return len(self.codes)

    def take(self, rows: Integers) -> Targets:
        return Targets.of(self.codes[rows], self.links[rows])

    @cached_property
    def counts(self) -> Integers:
        return np.bincount(self.codes)

    @property
    def class_weights(self) -> Floats:
        """Weights that average 1 over the rows and give every class the same total."""
        return len(self) / (len(self.counts) * self.counts)

    @cached_property
    def balance(self) -> Floats:
        """Each row's class weight."""
        return self.class_weights[self.codes]

    @cached_property
    def links_per_class(self) -> Integers:
        pairs = np.unique(self.codes.astype(np.int64) * len(self) + self.links)
        return np.bincount(pairs // len(self))

    @cached_property
    def can_be_held_out(self) -> Flags:
        """The rows whose linked set can go without taking a whole class along."""
        return ~np.isin(self.links, self.links[self.links_per_class[self.codes] == 1])

    @cached_property
    def linked_rows(self) -> list[Integers]:
        """For each size of linked set, an array with the rows of one such set on each line."""
        order = np.argsort(self.links, kind="stable")
        sizes = np.bincount(self.links)[self.links[order]]
        return [order[sizes == size].reshape(-1, size) for size in np.unique(sizes)]

    def centred_one_hot(self, rows: Integers) -> Floats:
        count = len(self.counts)
        return (np.eye(count) - 1 / count)[self.codes[rows]]

    def spread(self, count: int, seed: int) -> Integers:
        """Choose about ``count`` random rows, shared evenly among the classes, and one of each at
        least.
        """
        order = np.random.default_rng(seed).permutation(len(self))
        order = order[np.argsort(self.codes[order], kind="stable")]
        rank = _ranks(self.counts)
        return np.sort(order[np.argsort(rank, kind="stable")[: max(count, len(self.counts))]])


def assign_folds(targets: Targets, count: int, seed: int) -> Integers:
    """Each row's fold. Linked sets are dealt out in turn, class by class and largest first."""
    sizes = np.bincount(targets.links)
    rarity = np.argsort(np.argsort(targets.links_per_class, kind="stable"))
    rarest = np.full(len(sizes), len(rarity))
    np.minimum.at(rarest, targets.links, rarity[targets.codes])
    order = np.lexsort((np.random.default_rng(seed).random(len(sizes)), -sizes, rarest))
    folds = (np.argsort(order) % count)[targets.links]
    for code in np.argsort(rarity):
        members = np.flatnonzero(targets.codes == code)
        if folds[members].min() == folds[members].max():
            folds[targets.links == targets.links[members[0]]] = NEVER_HELD_OUT
    return folds


def k_fold(targets: Targets, count: int, seed: int) -> list[Split]:
    folds = assign_folds(targets, count, seed)
    return [
        Split(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold))
        for fold in np.unique(folds[folds != NEVER_HELD_OUT])
    ]


def equalise_training_sides(splits: list[Split], targets: Targets, seed: int) -> list[Split]:
    """Trim the training sides until a class has as many linked sets, then rows, in each of them.

    Otherwise the classes that a split tests most are those that it trains on least, and any lean
    towards larger classes takes the accuracy below chance.
    """
    random = np.random.default_rng(seed)
    sides = [split.train for split in splits]
    for units in (targets.links, np.arange(len(targets))):
        # A unit with rows of several classes counts once in each.
        cells = targets.codes.astype(np.int64) * len(targets) + units
        present = [np.unique(cells[side]) for side in sides]
        counts = [np.bincount(each // len(targets)) for each in present]
        fewest = np.min(counts, axis=0) if counts else 0
        for index, (own, count) in enumerate(zip(present, counts, strict=True)):
            shuffled = own[np.lexsort((random.random(len(own)), own // len(targets)))]
            kept = shuffled[_ranks(count) < np.repeat(fewest, count)]
            sides[index] = sides[index][np.isin(cells[sides[index]], kept)]
    return [Split(side, split.test) for side, split in zip(sides, splits, strict=True)]


def _ranks(counts: Integers) -> Integers:
    """Each position within its run, for consecutive runs of these lengths."""
    ranks: Integers = np.arange(counts.sum()) - np.repeat(np.cumsum(counts) - counts, counts)
    return ranks


def per_class(targets: Targets, count: int, repeats: int, seed: int) -> list[Split]:
    """Train on ``count`` rows a class, from random linked sets, and test on all other sets.

    A small class gives fewer rows, so that one of its sets is left to test on.
    """
    random = np.random.default_rng(seed)
    splits = []
    for _ in range(repeats):
        turn = random.permutation(targets.links.max() + 1)[targets.links]
        order = np.lexsort((random.random(len(targets)), turn))
        chosen = []
        for code in range(len(targets.counts)):
            members = order[targets.codes[order] == code]
            spare = members[turn[members] != turn[members[-1]]]
            chosen.append((spare if len(spare) else members)[:count])
        train = np.sort(np.concatenate(chosen))
        test = np.flatnonzero(~np.isin(targets.links, targets.links[train]))
        if len(test):
            splits.append(Split(train, test))
    return splits
