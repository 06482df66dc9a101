"""P-values from moving labels between whole linked sets.

What moves is a *cell*: the images of one linked set that share a label. Sets with equally many
cells exchange their labels, and a set's own cells exchange theirs. So dishes swap treatments, and
a patient's "before" swaps with their "after".

The statistics are finer than accuracy, whose ties would waste the few assignments of a small
design. They rest on nothing that was fitted to the labels that move.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import exp, lgamma, log
from typing import TypeAlias

import numpy as np
from scipy.sparse import csc_array

from texture_core.learning.arrays import Floats, Integers, Strings, log_sum_exp, spans
from texture_core.learning.evaluation.outcomes import Outcomes, means, ranks
from texture_core.learning.evaluation.results import Significance
from texture_core.learning.evaluation.splits import Targets
from texture_core.learning.examples import Examples
from texture_core.learning.preprocessing.reduction import Reduction, spectrum

ALWAYS_EXACT = 1000
"""Up to this many assignments are all tried, however few permutations were asked for."""
TOO_FEW = 120
"""No design with more assignments than this has a smallest p above 0.05."""
AXES = 128
"""The principal axes of each block along which a difference is sought."""
RIDGES = np.array([1, 0.03, 0.001])
"""As shares of a block's variance. The first favours its main axes, and the last its quiet ones."""
UNEVEN = 0.2
"""Cell sizes count as tied to the labels if under this share of assignments part them more."""
TIE = 1e-9

Statistic: TypeAlias = Callable[[Integers], Floats]
"""From the cells' codes to figures that grow with the evidence."""


@dataclass(frozen=True)
class Design:
    """The cells of some rows, and the assignments of labels that chance could have given them."""

    cell_of_row: Integers
    cells: Targets
    """Their codes number the distinct labels, in sorted order."""
    continuous: bool

    @classmethod
    def of(cls, examples: Examples, rows: Integers) -> Design:
        labels = examples.values if examples.continuous else np.asarray(examples.labels, str)
        codes = np.unique(labels[rows], return_inverse=True)[1]
        links = Targets.of(codes, examples.links[rows]).links
        cells, cell_of_row = np.unique(links * len(rows) + codes, return_inverse=True)
        targets = Targets.of(cells % len(rows), cells // len(rows))
        return cls(cell_of_row, targets, examples.continuous)

    def count(self, permutations: int) -> int | None:
        """The number of distinct assignments, if they are few enough to try them all."""
        total, limit = 0.0, max(permutations + 1, ALWAYS_EXACT) if permutations else TOO_FEW
        for sets in self.cells.linked_rows:
            alike = np.unique(self.cells.codes[sets], axis=0, return_counts=True)[1]
            total += lgamma(len(sets) + 1) - sum(lgamma(each + 1) for each in alike.tolist())
            total += len(sets) * lgamma(sets.shape[1] + 1)
        return round(exp(total)) if total < log(limit + 0.5) else None

    def assignments(self, permutations: int, seed: int) -> Iterator[Integers]:
        """The given assignment, and then every other one if they are few, or else random ones."""
        random, given = np.random.default_rng(seed), self.cells.codes
        yield given
        count, seen = self.count(permutations), {given.tobytes()}
        if count is None:
            yield from (self._draw(random) for _ in range(permutations))
        # Drawing until all have come up takes about log(count) draws for each.
        while len(seen) < (count or 0):
            if (key := (codes := self._draw(random)).tobytes()) not in seen:
                seen.add(key)
                yield codes

    def _draw(self, random: np.random.Generator) -> Integers:
        codes = np.empty_like(self.cells.codes)
        for sets in self.cells.linked_rows:
            codes[sets] = random.permuted(self.cells.codes[random.permutation(sets)], axis=1)
        return codes

    @cached_property
    def _contrasts(self) -> Floats:
        """What each code is multiplied by: a number's centred rank, or a class's weight."""
        if not self.continuous:
            return self.cells.counts**-0.5
        contrasts = np.empty(len(self.cells.counts))
        contrasts[self.cells.codes] = ranks(self.cells.codes) / len(self.cells)
        contrasts -= contrasts[self.cells.codes].mean()
        return contrasts

    def separation(self, vectors: Floats) -> Statistic:
        """In each column, the sum of squares that the labels explain, as in analysis of variance.

        A cell's product with itself is left out, so each is only compared with the others, as a
        held-out image is.
        """
        vectors = vectors - vectors.mean(axis=0)
        squares, starts = vectors**2, np.arange(len(vectors) + 1)

        def statistic(codes: Integers) -> Floats:
            contrasts = self._contrasts[codes]
            sums = csc_array((contrasts, codes * (not self.continuous), starts)) @ vectors
            explained: Floats = np.square(sums).sum(axis=0) - contrasts**2 @ squares
            return explained

        return statistic

    def agreement(self, predicted: Floats) -> Statistic:
        """How well fixed predictions fit: a column for each label's probability, or one number."""
        if self.continuous:
            centred = predicted - predicted.mean()
            return lambda codes: self._contrasts[codes] @ centred
        cells, weights = np.arange(len(predicted)), 1 / self.cells.counts
        return lambda codes: weights[codes] @ predicted[cells, codes, None]


def of_features(examples: Examples, rows: Integers, permutations: int, seed: int) -> Significance:
    """Whether the features of these rows differ with their labels."""
    design = Design.of(examples, rows)
    probe = design.separation(np.random.default_rng(seed).normal(size=(len(design.cells), 1)))
    if not permutations:
        return _judge(design, probe, None, permutations, seed)
    used = _comparable_rows(design, seed)
    vectors, weights = _principal_components(examples, rows[used], seed)
    separation = design.separation(means(vectors, design.cell_of_row[used]))
    return _judge(design, probe, lambda codes: separation(codes) @ weights, permutations, seed)


def of_predictions(
    examples: Examples, outcomes: Outcomes, classes: Strings, permutations: int, seed: int
) -> Significance:
    """Whether one model, which saw none of these rows or their labels, beats chance on them."""
    design = Design.of(examples, outcomes.rows)
    predicted = outcomes.estimates[:, :1]
    if not examples.continuous:
        labels = np.unique(np.asarray(examples.labels[outcomes.rows], str))
        predicted = outcomes.probabilities @ (classes[:, None] == labels)
    used = _comparable_rows(design, seed) if permutations else slice(None)
    predicted = means(predicted[used], design.cell_of_row[used])
    probe = design.agreement(np.random.default_rng(seed).normal(size=predicted.shape))
    statistic = design.agreement(predicted) if permutations else None
    return _judge(design, probe, statistic, permutations, seed)


def _comparable_rows(design: Design, seed: int) -> Integers:
    """All the rows, or equally many of each cell where the cells' sizes go with their labels.

    A small cell's mean is noisy, so sizes alone would then tell the true assignment from others.
    """
    cells, sizes = design.cell_of_row, np.bincount(design.cell_of_row)
    if np.ptp(sizes):
        noise = design.separation(1 / sizes[:, None])
        given, *others = (noise(codes)[0] for codes in design.assignments(199, seed))
        if sum(other > given + TIE for other in others) < UNEVEN * len(others):
            return Targets(cells, cells).spread(len(sizes) * int(sizes.min()), seed)
    return np.arange(len(cells))


def _judge(
    design: Design, probe: Statistic, statistic: Statistic | None, permutations: int, seed: int
) -> Significance:
    """``probe`` is the statistic on random data, so it ties only where any data would.

    Swapping the names of two classes is such a tie: three dishes against three cannot beat 2 in 20.
    """
    exact = design.count(permutations) is not None
    if statistic is None and not exact:
        return Significance()
    statistics = [probe, statistic] if statistic else [probe]
    table = np.array(
        [
            np.concatenate([each(codes) for each in statistics])
            for codes in design.assignments(permutations, seed)
        ]
    )
    # All assignments are scaled alike, so choosing among the statistics is part of the test.
    spread = table.std(axis=0)
    spread[spread <= TIE * np.abs(table).max(axis=0)] = np.inf
    table = (table - table.mean(axis=0)) / spread
    tied = np.abs(table[:, 0] - table[0, 0]) <= TIE
    found = Significance(smallest_p=tied.mean(), assignments=len(table), exact=exact)
    if statistic is None:
        return found
    evidence = log_sum_exp(table[:, 1:])
    as_strong = tied | (evidence >= evidence[0] - TIE)
    return found.model_copy(update={"p_value": float(as_strong.mean())})


def _principal_components(examples: Examples, rows: Integers, seed: int) -> tuple[Floats, Floats]:
    """The rows along each block's axes, and a column of weights on those for each statistic.

    There is a statistic for each ridge, over each block alone and over all of them.
    """
    blocks = [replace(block, pca=min(block.pca or AXES, AXES)) for block in examples.blocks]
    reduction = Reduction.fit(examples.features, rows, blocks, seed)
    vectors, parts, weights = reduction.of_rows(examples.features, rows), [], []
    for index, span in enumerate(spans(reduction.widths)):
        variances, axes = spectrum(vectors[:, span])
        parts.append(vectors[:, span] @ axes)
        shares = variances / (variances.sum() or 1)
        counted = np.append(np.arange(len(blocks)) == index, True)
        weights.append(np.kron(counted, 1 / (shares[:, None] + RIDGES)))
    return np.hstack(parts), np.vstack(weights)
