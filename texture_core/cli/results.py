"""How summaries, evaluations and comparisons read on a terminal."""

from __future__ import annotations

from collections.abc import Mapping

from texture_core.cli.terminal import counted, in_bytes, in_time, say, say_table
from texture_core.job.spelling import spelling_questions
from texture_core.learning.evaluation.results import (
    AnyEvaluation,
    Comparison,
    RegressionEvaluation,
    in_units,
)
from texture_core.pipeline.summary import Forecast, Summary
from texture_core.wording import classes_with_counts

_TITLES = ("Single families", "Pairs", "Triples", "Quadruples")


def say_summary(summary: Summary) -> None:
    total = f"{counted(summary.items, summary.kind)} in {summary.store}"
    if not summary.published:
        say(f"Up to date: {total}.")
    else:
        say(f"{total} (snapshot {summary.snapshot}, {in_time(summary.seconds)})")
        say(f"  {summary.added:,} added, {summary.changed:,} changed, {summary.removed:,} removed")
        done = [f"{summary.extracted:,} extracted"]
        if summary.trained:
            labels = sum(summary.classes.values()) or summary.labelled
            done.append(f"trained with {counted(labels, 'label')}")
        if summary.predicted:
            done.append(f"{summary.predicted:,} predicted")
        if summary.flipped or (summary.trained and summary.predicted > summary.added):
            done.append(f"{counted(summary.flipped, 'prediction')} flipped")
        say(f"  {', '.join(done)}")
    say_passed_over(vars(summary))
    if summary.classes:
        say_classes(summary.classes)
    say_flags(vars(summary), summary.kind)
    if summary.evaluation:
        say_evaluation(summary.evaluation, summary.kind)
    for name, target in summary.targets.items():
        say(f"\nTarget {name}")
        if target.classes:
            say_classes(target.classes)
        if target.evaluation:
            say_evaluation(target.evaluation, summary.kind)
    for note in (*summary.notes, *summary.drift):
        say(note)
    if summary.failed:
        say(f"Could not read {counted(summary.failed, 'file')}:")
        for name, cause in summary.failures.items():
            say(f"  {name}: {cause}")
    if summary.unreadable > len(summary.failures):
        say(
            f"{summary.unreadable:,} unreadable in all. "
            "`texture-core export JOB errors errors.csv` lists them."
        )


def say_passed_over(counts: Mapping[str, int]) -> None:
    if total := counts["passed_over"]:
        kinds = [
            counted(counts[f"{kind}s"], kind)
            for kind in ("mask", "thumbnail")
            if counts[f"{kind}s"]
        ]
        if others := counts["other_channels"]:
            kinds.append(f"{others:,} of a channel that is not in images.channel")
        among = f" ({', '.join(kinds)})" if kinds else ""
        say(f"Files passed over, since they are not images to measure: {total:,}{among}.")
    if blank := counts["blank"]:
        say(f"Tiles or planes passed over, since they are blank or outside their mask: {blank:,}.")


def say_classes(sizes: Mapping[str, int]) -> None:
    say(f"Classes: {classes_with_counts(sizes)}.")
    for question in spelling_questions(sizes):
        say(question)


def say_flags(counts: Mapping[str, int], noun: str) -> None:
    if counts["review"] or counts["unfamiliar"]:
        say(
            f"Unfamiliar {noun}s, which are unlike any in training: {counts['unfamiliar']:,}. "
            f"Marked for review: {counts['review']:,}. `texture-core label JOB` shows them."
        )


def say_evaluation(evaluation: AnyEvaluation, noun: str) -> None:
    headline, fair = evaluation.headline(noun), evaluation.fair
    say(f"{headline[0].upper()}{headline[1:]}.")
    if isinstance(fair, RegressionEvaluation):
        figures = {"R2": fair.r2, "rank correlation": fair.rank_correlation}
        known = "".join(f", {name} {r:.2f}" for name, r in figures.items() if r is not None)
        say(f"Held out: always guessing the median errs by {in_units(fair.baseline_mae)}{known}.")
        say(
            f"The 90% prediction intervals are {in_units(fair.interval_width)} wide, and hold "
            f"{fair.coverage:.1%} of the labels."
        )
    elif binary := fair.binary:
        say(
            f"For the class {binary.positive}: sensitivity {binary.sensitivity:.1%}, "
            f"specificity {binary.specificity:.1%}, AUC {binary.auc:.3f}."
        )
    if groups := fair.by_group:
        say(f"With each of {groups.images:,} groups judged as a whole: {groups.figure()}.")
    if line := fair.test_line():
        say(f"Permutation test: {line}.")


def say_forecast(plan: Forecast) -> None:
    say(f"Dry run: nothing is written to {plan.store}.")
    again = f"{plan.changed:,} to read again, {plan.removed:,} {plan.kind}s gone"
    if plan.kind == "image":
        say(f"  files: {plan.added:,} new, {again}")
    else:
        say(f"  {plan.kind}s: about {plan.added:,} new; files: {again}")
    training = "train" if plan.trained else "no training"
    say(f"  extract up to {plan.extracted:,}, {training}, predict up to {plan.predicted:,}")
    free = "" if plan.free_bytes is None else f" of {in_bytes(plan.free_bytes)} free"
    say(f"  extraction: about {in_time(plan.estimated_seconds)} on {counted(plan.workers, 'core')}")
    say(f"  disk: about {in_bytes(plan.estimated_bytes)}{free}")
    if plan.failed:
        say(f"  {plan.failed:,} files or folders cannot be read now")
    for note in plan.notes:
        say(note)


def say_comparison(comparison: Comparison, verdict: str, job_lines: str) -> None:
    figure = "Balanced accuracy in percent" if comparison.mae is None else "Mean error"
    say(f"{figure}, by {comparison.description}.")
    for title, trials in zip(_TITLES, comparison.tables, strict=False):
        say()
        say_table(
            [title, *comparison.classifiers],
            (
                [" + ".join(trial.features)]
                + [trial.shown(name).removesuffix("%") for name in comparison.classifiers]
                for trial in trials
            ),
        )
    say(
        f"\nThe winner's {comparison.winning_figure} is optimistic, since it was picked as the "
        "best.\nThe nested estimate repeats that choice without the images that test it:"
    )
    say(f"{comparison.headline()}.")
    for note in filter(None, [*comparison.notes, verdict]):
        say(note)
    say(f"\nThese job-file lines select the winner:\n\n{job_lines}")
