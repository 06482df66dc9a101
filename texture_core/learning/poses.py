"""Finding how an image is turned or inverted, from features on which that only moves values."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from texture_core.learning.arrays import Floats, Integers, Stored, Strings
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.examples import FEW_ROWS, Examples
from texture_core.learning.preprocessing.reduction import Reduction

NAMES = np.array(
    [
        *("upright", "turned right", "upside down", "turned left"),
        *("inverted", "inverted turned right", "inverted upside down", "inverted turned left"),
    ]
)
"""Of an image that looks like the training images after so many quarter turns anticlockwise."""
_IS_TURNED, _IS_INVERTED = np.arange(8) % 4 > 0, np.arange(8) >= 4
_BACK = [0, 3, 2, 1, 4, 7, 6, 5]
"""The pose that undoes each."""

ROWS = 320
TEMPLATES = 16
"""With more classes than this, several share a template."""
RIDGE = 0.1
PRIOR = 0.1
"""How much better than the pose as stored another must fit. A training image fits by about 1."""
RANGES_OF_NUMBERS = 3


@dataclass(frozen=True, eq=False)
class Poses(Stored):
    """A linear template for each class, which answers to it in the training images' pose alone."""

    moves: Integers
    """As ``Examples.moves``."""
    templates: Floats
    bias: Floats
    costs: Floats
    """What is taken off each pose's fit."""

    def find(self, features: Floats) -> Integers:
        """Each row's pose, as a position in ``NAMES``."""
        answers = (features @ self._all_templates).reshape(len(features), len(NAMES), -1)
        found: Integers = (_fit(answers + self.bias) - self.costs).round(9).argmax(axis=1)
        return found

    def undo(self, features: Floats, pose: int) -> Floats:
        """The features that images in this pose would have had in the training images' one."""
        return _moved(features, self._all_moves[pose])

    @cached_property
    def _all_moves(self) -> Integers:
        return _compose(self.moves)

    @cached_property
    def _all_templates(self) -> Floats:
        """Moving a template back gives the same answer as moving the features, once for all."""
        back = self._all_moves[_BACK]
        return np.vstack([_moved(self.templates.astype(np.float64), move) for move in back]).T


class Twin(NamedTuple):
    """The images of one class, once they are moved, look like those of another, as 6 does 9."""

    code: int
    move: Integers
    other: int

    def of(self, features: Floats) -> Floats:
        return _moved(features, self.move)


def learn_poses(
    examples: Examples, rows: Integers, targets: Targets, reduction: Reduction, seed: int
) -> tuple[Poses | None, list[Twin]]:
    """None where no family says what a pose does to it. Twins are sought among few labels only."""
    if examples.moves is None:
        return None, []
    moves = _compose(examples.moves)
    mean, scale = _scaling(reduction, moves)
    if not scale[(moves != moves[0]).any(axis=0)].any():
        return None, []
    if examples.continuous:
        values = examples.values[rows]
        ends = np.quantile(values, np.arange(1, RANGES_OF_NUMBERS) / RANGES_OF_NUMBERS)
        ranges = np.unique(ends.searchsorted(values), return_inverse=True)[1]
        if np.bincount(ranges).min() >= FEW_ROWS:  # or a template would give its images away
            targets = Targets(ranges, targets.links)
    chosen = targets.spread(ROWS, seed)
    sample, targets = (examples.features[rows[chosen]] - mean) * scale, targets.take(chosen)
    scale /= (length := np.linalg.norm(sample) / len(sample) ** 0.5 or 1)
    sample /= length

    kernels = np.empty((len(moves), len(sample), len(sample)), np.float32)
    for pose, back in enumerate(_BACK):  # the kernel of the opposite move is the transpose
        kernels[pose] = kernels[back].T if back < pose else sample @ _moved(sample, moves[pose]).T
    duals, held_out = _ridge(kernels + 1, targets)  # the constant gives a bias
    classes = np.arange(len(targets.counts))
    sharing = np.eye(min(len(classes), TEMPLATES), dtype=np.float32)[classes % TEMPLATES]
    parts = (duals @ sharing).astype(np.float32).transpose(0, 2, 1) @ sample
    summed = np.sum([_moved(part, move) for part, move in zip(parts, moves, strict=True)], 0)
    templates = (summed * scale).astype(np.float16)
    bias = duals.sum(axis=(0, 1)) @ sharing - templates.astype(np.float64) @ mean

    # The more labels, the further the classifier is ahead of these few rows' templates.
    prior = PRIOR * min((len(rows) / len(chosen)) ** 0.15, 2)
    fits, looks = _fit(held_out @ sharing), held_out.argmax(axis=2)
    harms = _harms(fits, looks, targets)
    poses = Poses(examples.moves, templates, bias, harms + prior * (_IS_TURNED | _IS_INVERTED))
    if examples.continuous or len(rows) > ROWS:
        return poses, []
    as_good = (fits > 0.6 * fits[:, :1]) & (harms > 0)
    return poses, list(_twins(np.where(as_good, looks, targets.codes[:, None]), targets, moves))


def upright(features: Floats, poses: Poses | None) -> tuple[Floats, Strings]:
    """The rows in the training images' pose and in double precision, and the poses they had."""
    rows = features.astype(np.float64)
    if poses is None:
        return rows, np.full(len(rows), "")
    found = poses.find(rows)
    for pose in np.unique(found[found > 0]):
        rows[found == pose] = poses.undo(rows[found == pose], pose)
    return rows, NAMES[found]


def _moved(values: Floats, move: Integers) -> Floats:
    moved: Floats = values.take(np.abs(move) - 1, axis=-1)
    moved *= np.sign(move).astype(values.dtype)
    return moved


def _compose(moves: Integers) -> Integers:
    """The move for each of ``NAMES``."""
    turn, inversion = moves
    turns = [np.arange(1, len(turn) + 1)]
    for _ in range(3):
        turns.append(np.sign(turn) * turns[-1][np.abs(turn) - 1])
    return np.vstack([turns, np.sign(inversion) * np.array(turns)[:, np.abs(inversion) - 1]])


def _scaling(reduction: Reduction, moves: Integers) -> tuple[Floats, Floats]:
    """The model's centre and scale, averaged over the poses so that they favour none."""
    mean, scale = np.zeros((2, moves.shape[1]), np.float32)
    for part in reduction.maps:
        mean[part.columns], scale[part.columns] = part.mean, part.scale * part.gain
    means = [_moved(mean, move) for move in moves]
    return np.mean(means, axis=0), np.sqrt(np.square(scale)[np.abs(moves) - 1].mean(axis=0))


def _ridge(kernels: Floats, targets: Targets) -> tuple[Floats, Floats]:
    """Fit each row's class in the pose as stored, and 0 in the seven others.

    Gives the dual weights as (poses, rows, classes), and the answers to each row from a fit without
    its linked set as (rows, poses, classes). Poses add up like places on a 2 x 4 torus, so a
    Fourier transform over them parts the system into eight small ones.
    """
    count, wanted = len(targets), np.eye(len(targets.counts))[targets.codes]
    spectra = np.fft.rfft2(kernels.reshape(2, 4, count, count).astype(np.float64), axes=(0, 1))
    inverses = np.linalg.inv(spectra.conj() + np.diag(RIDGE / targets.balance))
    duals = inverses @ wanted
    answers = np.empty_like(duals)
    for rows in targets.linked_rows:
        within = inverses[:, :, rows[:, :, None], rows[:, None, :]]
        answers[:, :, rows] = wanted[rows] - np.linalg.solve(within, duals[:, :, rows])
    duals, answers = (
        np.fft.irfft2(part, axes=(0, 1)).reshape(8, count, -1) for part in (duals, answers)
    )
    return duals, answers.transpose(1, 0, 2)


def _fit(answers: Floats) -> Floats:
    fit: Floats = np.linalg.norm(np.maximum(answers, 0), axis=-1)
    return fit


def _harms(fits: Floats, looks: Integers, targets: Targets) -> Floats:
    """A further cost for turns, or for inversion, if undoing them would lose right answers.

    ``fits`` and ``looks`` are each row's held-out fit and class in each pose.
    """
    best, is_right = fits.argmax(axis=1), looks == targets.codes[:, None]
    losses = is_right[:, 0].astype(int) - is_right[np.arange(len(best)), best]
    gains = fits.max(axis=1) - fits[:, 0]
    beyond_chance = targets.balance @ (is_right[:, 0] - 1 / len(targets.counts))
    costs = np.zeros(len(NAMES))
    for poses in (_IS_TURNED, _IS_INVERTED):
        own = losses * poses[best]
        # Where only the pose parts two classes, it is a toss-up for every image of them.
        is_sure = own.sum() > 1.5 * np.abs(own).sum() ** 0.5
        in_a_class = (np.bincount(targets.codes, own) / targets.counts).max() > 0.25
        if is_sure and (in_a_class or targets.balance @ own > 0.5 * beyond_chance):
            costs += poses * 2 * np.quantile(gains[own > 0], 0.9)
    return costs


def _twins(looks: Integers, targets: Targets, moves: Integers) -> Iterator[Twin]:
    """Pairs of classes for which one pose takes most rows of each for the other, there or back."""
    count, codes = len(targets.counts), targets.codes[:, None]
    shares = np.zeros((count, count, len(NAMES)))
    np.add.at(shares, (codes, looks, np.arange(len(NAMES))), 1 / targets.counts[codes])
    both_ways = (shares + shares.transpose(1, 0, 2)[..., _BACK]) / 2
    for code, other in np.argwhere(np.triu(both_ways.max(axis=2) > 0.5, 1)).tolist():
        pose = both_ways[code, other].argmax()
        yield from (Twin(code, moves[pose], other), Twin(other, moves[_BACK[pose]], code))
