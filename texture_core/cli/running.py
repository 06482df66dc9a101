"""Commands that start runs."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from texture_core.cli.terminal import (
    HELD_BACK,
    UNREADABLE_FILES,
    AsJson,
    JobFile,
    Target,
    command_line,
    counted,
    say,
    say_json,
    tell,
    tell_target,
)
from texture_core.errors import TextureError

if TYPE_CHECKING:
    from texture_core.job.schema import Job
    from texture_core.pipeline.events import Listener
    from texture_core.pipeline.summary import RunOptions, Summary


Until = Annotated[
    Literal["ingest", "extract", "train", "predict"],
    typer.Option(metavar="STAGE", help="Stop after this stage: ingest, extract, train or predict."),
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="How many processes or Slurm jobs to use.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, or its scheduler file.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set",
        metavar="KEY=VALUE",
        help="Change a setting for this run, as in model.classifier=svm.",
    ),
]
RetryFailed = Annotated[
    bool, typer.Option("--retry-failed", help="Try the unreadable files again.")
]
AllowRemoval = Annotated[
    bool, typer.Option("--allow-removal", help="Go on although many images have vanished.")
]
Upgrade = Annotated[
    bool,
    typer.Option("--upgrade", help="Measure again whatever this release measures differently."),
]
AcceptModel = Annotated[
    bool,
    typer.Option(
        "--accept-model", help="Use the new model even if it is much worse than the old one."
    ),
]
AllowUnreadable = Annotated[
    bool, typer.Option("--allow-unreadable", help="Exit with 0 even if some files cannot be read.")
]


def _load(
    path: Path, overrides: list[str] | None, workers: int | None, scheduler: str | None
) -> Job:
    from texture_core.job.loading import load_job

    return load_job(path, overrides or (), workers=workers, scheduler=scheduler)


@contextmanager
def _watching() -> Iterator[Listener]:
    """Show progress, and turn Ctrl-C into a message that says how to go on."""
    from texture_core.cli.progress import showing_progress

    try:
        with showing_progress() as listener:
            yield listener
    except KeyboardInterrupt:
        raise TextureError("stopped. Finished work is kept; run again to go on.") from None


def run_showing_progress(job: Job, options: RunOptions) -> Summary:
    from texture_core.pipeline.run import execute, register

    record = register(job, options)
    with _watching() as listener:
        return execute(job, options, record, listener=listener)


def _exit_after(summary: Summary, allow_unreadable: bool) -> None:
    if summary.held_back:
        raise typer.Exit(HELD_BACK)
    if summary.failed and not allow_unreadable:
        raise typer.Exit(UNREADABLE_FILES)


def run(
    job: JobFile,
    until: Until = "predict",
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show the plan and its cost, and write nothing.")
    ] = False,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    retry_failed: RetryFailed = False,
    allow_removal: AllowRemoval = False,
    allow_unreadable: AllowUnreadable = False,
    upgrade: Upgrade = False,
    accept_model: AcceptModel = False,
    as_json: AsJson = False,
) -> None:
    """Measure the images, train a model and predict.

    The results are kept in a folder called the store. Run the job again whenever the images, the
    labels or the settings change: only what is out of date is done again.
    """
    from texture_core.cli.results import say_forecast, say_summary
    from texture_core.pipeline.summary import RunOptions, Stage

    loaded = _load(job, overrides, workers, scheduler)
    options = RunOptions(Stage(until), retry_failed, allow_removal, upgrade, accept_model)
    if dry_run:
        from texture_core.pipeline.dry_run import forecast

        plan = forecast(loaded, options)
        say_json(plan.model_dump(mode="json")) if as_json else say_forecast(plan)
        return
    summary = run_showing_progress(loaded, options)
    say_json(summary.model_dump(mode="json")) if as_json else say_summary(summary)
    if summary.published and summary.snapshot == 1 and until == "predict" and not as_json:
        table = "predictions" if summary.predicted else "features"
        tell(
            f"\nTo see the results:\n  {command_line('report', job, job.with_suffix('.html').name)}"
            f"\n  {command_line('export', job, table, f'{job.stem}-{table}.csv')}"
        )
    _exit_after(summary, allow_unreadable)


def submit(
    job: JobFile,
    until: Until = "predict",
    workers: Workers = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    retry_failed: RetryFailed = False,
    allow_removal: AllowRemoval = False,
    upgrade: Upgrade = False,
    accept_model: AcceptModel = False,
    as_json: AsJson = False,
) -> None:
    """Start a run that goes on after you log out."""
    from texture_core.pipeline import submission
    from texture_core.pipeline.summary import RunOptions, Stage

    options = RunOptions(Stage(until), retry_failed, allow_removal, upgrade, accept_model)
    run_id = submission.submit(_load(job, overrides, workers, scheduler), options)
    say_json({"run": run_id}) if as_json else say(run_id)
    tell("Submitted. `texture-core status JOB` shows its progress, and `cancel` stops it.")


def compare(
    job: JobFile,
    family: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help="Compare only these families or recipes. Can be repeated."
        ),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    allow_unreadable: AllowUnreadable = False,
    target: Target = None,
    as_json: AsJson = False,
) -> None:
    """Find out which features and classifier work best."""
    from texture_core.cli.results import say_comparison
    from texture_core.pipeline import compare
    from texture_core.reports.job_lines import against_the_job, winner_lines

    loaded = _load(job, overrides, workers, scheduler)
    with _watching() as listener:
        found = compare.compare(loaded, family or [], listener, target)
    comparison, summary = found.comparison, found.run
    tell_target(found.target, list(summary.targets))
    lines = winner_lines(found.winner, comparison.classifier)
    if as_json:
        say_json({**comparison.model_dump(mode="json"), "job_lines": lines})
    else:
        evaluation = summary.targets.get(found.target, summary).evaluation
        say_comparison(comparison, against_the_job(comparison, evaluation), lines)
    if summary.held_back:
        tell(summary.notes[-1])
    if summary.failed:
        tell(f"Could not read {counted(summary.failed, 'file')}; `export JOB errors` lists them.")
    _exit_after(summary, allow_unreadable)
