"""Folds as tasks, which the caller may run on other processes."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NamedTuple, TypeAlias

from texture_core.learning.arrays import Integers
from texture_core.learning.evaluation.outcomes import Outcomes
from texture_core.learning.evaluation.splits import Split
from texture_core.learning.examples import Examples
from texture_core.learning.predictor import Predictor
from texture_core.learning.settings import ModelSettings

FoldFunction: TypeAlias = Callable[[Examples, Any], Any]
StartFolds: TypeAlias = Callable[[FoldFunction, Sequence[Any]], Callable[[], list[Any]]]
"""Starts ``function(examples, argument)`` for each argument, and returns a call that waits.

That call gives the results in the order of the arguments. The function, the arguments and the
results can all be pickled, and none of them holds features.
"""


def in_this_process(examples: Examples) -> StartFolds:
    """Run the folds one after another, when their results are asked for."""

    def start(function: FoldFunction, arguments: Sequence[Any]) -> Callable[[], list[Any]]:
        return lambda: [function(examples, argument) for argument in arguments]

    return start


class Fold(NamedTuple):
    split: Split
    settings: ModelSettings
    links: Integers
    """They replace those of the examples, which do not join near duplicates."""


def train_and_test(examples: Examples, fold: Fold) -> Outcomes:
    examples, (train, test) = replace(examples, links=fold.links), fold.split
    return Predictor.train(examples, train, fold.settings).test(examples, test)
