"""Commands that start, watch and stop runs."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from texture_core.cli.terminal import (
    AsJson,
    JobFile,
    JobOrStore,
    counted,
    in_time,
    say,
    say_json,
    say_table,
    tell,
)
from texture_core.errors import TextureError

if TYPE_CHECKING:
    from texture_core.pipeline.job import Job
    from texture_core.pipeline.summary import RunOptions, Summary
    from texture_core.store.runs import Run
    from texture_core.store.snapshots import Snapshot

UNREADABLE_FILES = 3
_RECENT_RUNS = 8

Until = Annotated[
    Literal["ingest", "extract", "train", "predict"], typer.Option(help="The last stage to run.")
]
Workers = Annotated[
    int | None, typer.Option(min=1, metavar="N", help="Local processes, or Slurm jobs.")
]
Scheduler = Annotated[
    str | None, typer.Option(metavar="ADDRESS", help="A Dask scheduler, or its scheduler file.")
]
Overrides = Annotated[
    list[str] | None,
    typer.Option(
        "--set", metavar="KEY=VALUE", help="Override the job, as in model.classifier=svm."
    ),
]
RetryFailed = Annotated[bool, typer.Option("--retry-failed", help="Try known bad files again.")]
AllowRemoval = Annotated[
    bool, typer.Option("--allow-removal", help="Accept that half or more of the images are gone.")
]
Upgrade = Annotated[
    bool, typer.Option("--upgrade", help="Move the store to this release's recipe and families.")
]
AllowUnreadable = Annotated[
    bool, typer.Option("--allow-unreadable", help="Exit with 0, not 3, after unreadable files.")
]


def _load(
    path: Path, overrides: list[str] | None, workers: int | None, scheduler: str | None
) -> Job:
    from texture_core.pipeline.job import load_job

    return load_job(path, overrides or (), workers=workers, scheduler=scheduler)


def run_showing_progress(job: Job, options: RunOptions, command: str = "run") -> Summary:
    from texture_core.cli.progress import showing_progress
    from texture_core.pipeline.driver import execute, register

    record = register(job, options, command)
    try:
        with showing_progress() as listener:
            return execute(job, options, record, listener=listener)
    except KeyboardInterrupt:
        raise TextureError("stopped. Finished work is kept; run again to go on.") from None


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
    as_json: AsJson = False,
) -> None:
    """Bring the store up to date: ingest, extract, train and predict."""
    from texture_core.cli.results import say_forecast, say_summary
    from texture_core.pipeline.summary import RunOptions, Stage

    loaded = _load(job, overrides, workers, scheduler)
    options = RunOptions(Stage(until), retry_failed, allow_removal, upgrade)
    if dry_run:
        from texture_core.pipeline.forecast import forecast

        plan = forecast(loaded, options)
        say_json(plan.model_dump(mode="json")) if as_json else say_forecast(plan)
        return
    summary = run_showing_progress(loaded, options)
    say_json(summary.model_dump(mode="json")) if as_json else say_summary(summary)
    if summary.failed and not allow_unreadable:
        raise typer.Exit(UNREADABLE_FILES)


def submit(
    job: JobFile,
    until: Until = "predict",
    workers: Workers = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    retry_failed: RetryFailed = False,
    allow_removal: AllowRemoval = False,
    upgrade: Upgrade = False,
    as_json: AsJson = False,
) -> None:
    """Start a run with its driver on the cluster, and print the run's id."""
    from texture_core.pipeline import submission
    from texture_core.pipeline.summary import RunOptions, Stage

    options = RunOptions(Stage(until), retry_failed, allow_removal, upgrade)
    run_id = submission.submit(_load(job, overrides, workers, scheduler), options)
    say_json({"run": run_id}) if as_json else say(run_id)
    tell("Submitted. `texture-core status JOB` shows its progress, and `cancel` stops it.")


def compare(
    job: JobFile,
    family: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND", help="Compare only these, not the papers' families. Repeatable."
        ),
    ] = None,
    workers: Workers = None,
    scheduler: Scheduler = None,
    overrides: Overrides = None,
    allow_unreadable: AllowUnreadable = False,
    as_json: AsJson = False,
) -> None:
    """Try the papers' families with every classifier, then the best combinations."""
    from texture_core.cli.results import say_comparison
    from texture_core.features import COMPARED
    from texture_core.pipeline.summary import RunOptions
    from texture_core.reports.job_lines import against_the_job, winner_lines

    options = RunOptions(compare=list(family or COMPARED))
    summary = run_showing_progress(_load(job, overrides, workers, scheduler), options, "compare")
    assert summary.comparison is not None
    lines = winner_lines(summary.winner, summary.comparison.classifier)
    if as_json:
        say_json({**summary.comparison.model_dump(mode="json"), "job_lines": lines})
    else:
        say_comparison(
            summary.comparison, against_the_job(summary.comparison, summary.evaluation), lines
        )
    if summary.failed and not allow_unreadable:
        tell(f"Could not read {counted(summary.failed, 'file')}; `export JOB errors` lists them.")
        raise typer.Exit(UNREADABLE_FILES)


def cancel(
    job: JobOrStore,
    run_id: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="By default, the only active run.")
    ] = None,
) -> None:
    """Stop a run, from any machine that sees the store. Its finished work is kept."""
    from texture_core.pipeline import submission
    from texture_core.pipeline.job import store_location
    from texture_core.store.snapshots import open_existing

    say(f"Asked run {submission.cancel(open_existing(store_location(job)), run_id).id} to stop.")


def status(
    job: JobOrStore,
    run_id: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="Show this run's outcome and log.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the counts, the model, and running or past runs."""
    from texture_core.pipeline.job import store_location
    from texture_core.pipeline.submission import named_run, recent_runs
    from texture_core.store import snapshots

    files = snapshots.open_existing(store_location(job))
    if run_id:
        record = named_run(files, run_id)
        say_json(record.model_dump(mode="json")) if as_json else _say_run(record)
        return
    snapshot, runs = snapshots.latest(files), recent_runs(files, _RECENT_RUNS)
    if as_json:
        details = snapshot.model_dump(mode="json", include={"created", "recipe", "model"})
        records = [record.model_dump(mode="json") for record in runs]
        where = {"store": files.location, "snapshot": snapshot.number}
        say_json({**where, **snapshot.counts, **details, "runs": records})
        return
    _say_snapshot(files.location, snapshot)
    if runs:
        say()
        say_table(["Run", "Command", "State", "Took", ""], map(_run_cells, runs))
        if runs[0].state != "done":
            say()
            _say_run(runs[0])


def _say_snapshot(location: str, snapshot: Snapshot) -> None:
    from texture_core.cli.results import say_evaluation
    from texture_core.learning.evaluation.results import Evaluation

    if not snapshot.items:
        say(f"{location}: no run has finished yet.")
        return
    counts, recipe, model = snapshot.counts, snapshot.recipe, snapshot.model
    say(f"{location}: snapshot {snapshot.number}, of {snapshot.created:%Y-%m-%d %H:%M} UTC")
    rest = (f"{counts[key]:,} {key.replace('_', ' ')}" for key in counts if key != "items")
    say(f"{counted(counts['items'], 'image')}: {', '.join(rest)}")
    kinds = ", ".join(feature.table["kind"] for feature in recipe.features)
    say(f"Features: {kinds}" + (f" (recipe {recipe.name})" if recipe.name else ""))
    if model:
        origin = f", from {model.copied_from}" if model.copied_from else ""
        say(
            f"Model {model.key}: {model.settings['classifier']}, {len(model.classes)} classes, "
            f"trained on {counted(model.training_images, 'image')}{origin}"
        )
        if model.evaluation:
            say_evaluation(Evaluation.model_validate(model.evaluation))
        for note in model.notes:
            say(note)


def _run_cells(run: Run) -> list[str]:
    detail = ""
    if run.summary:
        counts = ("added", "changed", "removed", "failed")
        detail = ", ".join(f"{run.summary[key]:,} {key}" for key in counts)
    elif run.stage and run.state != "done":
        detail = run.stage + (f" {run.done:,} of {run.total:,}" if run.total else "")
    took = in_time((run.heartbeat - run.started).total_seconds())
    return [run.id, run.command, run.state, took, detail]


def _say_run(run: Run) -> None:
    _, _, state, took, detail = _run_cells(run)
    host = f" on {run.host.partition('/')[0]}" if run.host else ""
    say(f"Run {run.id}: {state}{host}, {took}. {detail}".rstrip())
    for line in run.log:
        say(f"  {line}")
    for note in (run.summary or {}).get("notes", []):
        say(note)
    if run.error:
        say(f"Error: {run.error}")
    if run.state == "dead":
        say("Its driver ended without a word. Run the job again: finished batches are kept.")
