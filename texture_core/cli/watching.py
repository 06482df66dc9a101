"""Commands that watch and stop runs."""

from __future__ import annotations

from typing import TYPE_CHECKING, Annotated, Any

import typer

from texture_core.cli.outdated import tell_if_outdated
from texture_core.cli.terminal import AsJson, JobOrStore, counted, in_time, say, say_json, say_table
from texture_core.wording import about_each

if TYPE_CHECKING:
    from texture_core.archive.overview import Overview
    from texture_core.store.manifest import Snapshot, StoredModel
    from texture_core.store.runs import Run

_RECENT_RUNS = 8


def cancel(
    job: JobOrStore,
    run_id: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="By default, the only active run.")
    ] = None,
) -> None:
    """Stop a run, and keep its finished work."""
    from texture_core.job.loading import store_location
    from texture_core.pipeline import submission
    from texture_core.store.snapshots import open_existing

    say(f"Asked run {submission.cancel(open_existing(store_location(job)), run_id).id} to stop.")


def status(
    job: JobOrStore,
    run_id: Annotated[
        str | None, typer.Argument(metavar="[RUN]", help="Show this run's outcome and log.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Show the state of the job, its model and its runs."""
    from texture_core.archive.overview import overview
    from texture_core.job.loading import store_location
    from texture_core.pipeline.submission import named_run, recent_runs
    from texture_core.store import snapshots

    files = snapshots.open_existing(store_location(job))
    if run_id:
        record = named_run(files, run_id)
        say_json(record.model_dump(mode="json")) if as_json else _say_run(record)
        return
    shown, runs = overview(files), recent_runs(files, _RECENT_RUNS)
    if as_json:
        snapshot = shown.snapshot
        details = snapshot.model_dump(mode="json", include={"created", "recipe", "models"})
        models = details.pop("models")
        only = models.pop("", None)
        details |= {"model": only, **_recent(snapshot, "")}
        details["targets"] = {name: own | _recent(snapshot, name) for name, own in models.items()}
        changes = snapshot.changes
        details["changes"] = changes and {"run": changes.run, **changes.counts}
        details["drift"] = snapshot.drift
        records = [record.model_dump(mode="json") for record in runs]
        where = {"store": files.location, "snapshot": snapshot.number}
        state = {"held_back": snapshot.is_held_back, "unfinished": shown.unfinished}
        counts = {**shown.counts, "classes": only["class_sizes"] if only else {}}
        say_json({**where, **counts, **state, **details, "runs": records})
        return
    _say_snapshot(files.location, shown)
    tell_if_outdated(job)
    if runs:
        say()
        say_table(["Run", "Command", "State", "Took", ""], map(_run_cells, runs))
        if runs[0].state != "done":
            say()
            _say_run(runs[0])


def _recent(snapshot: Snapshot, target: str) -> dict[str, Any]:
    """Return a target's history, review list and new images, as `status --json` shows them."""
    arrivals = snapshot.arrivals.get(target)
    return {
        "history": [event.model_dump(mode="json") for event in snapshot.history.get(target, ())],
        "review_list": [marked.model_dump() for marked in snapshot.marked.get(target, ())],
        "new_images": arrivals and arrivals.new.model_dump(),
        "usual_images": arrivals and arrivals.usual.model_dump(),
    }


def _say_snapshot(location: str, shown: Overview) -> None:
    from texture_core.cli.results import say_flags, say_passed_over

    snapshot = shown.snapshot
    if not (snapshot.partitions or snapshot.items):
        say(f"{location}: no run has finished yet.")
        return
    counts, recipe = shown.counts, snapshot.recipe
    say(f"{location}: snapshot {snapshot.number}, of {snapshot.created:%Y-%m-%d %H:%M} UTC")
    rest = (f"{counts[key]:,} {key}" for key in ("labelled", "predicted", "unreadable"))
    say(f"{counted(counts['items'], snapshot.noun)}: {', '.join(rest)}")
    say_passed_over(counts)
    kinds = ", ".join(feature.table["kind"] for feature in recipe.features)
    say(f"Features: {kinds}" + (f" (recipe {recipe.name})" if recipe.name else ""))
    say_flags(counts, snapshot.noun)
    for target, model in snapshot.models.items():
        _say_model(target, model, snapshot.noun)
    for note in about_each({target: model.notes for target, model in snapshot.models.items()}):
        say(note)
    for target in snapshot.models:
        _say_recent(snapshot, target)
    for line in snapshot.drift:
        say(f"\n{line}")
    if shown.unfinished:
        say("The predictions or the search index may be behind. Finish with `texture-core run`.")


def _say_model(target: str, model: StoredModel, noun: str) -> None:
    from texture_core.cli.results import say_classes, say_evaluation
    from texture_core.learning.evaluation.results import read_evaluation

    origin = f", from {model.copied_from}" if model.copied_from else ""
    say(
        f"Model {model.key}{f' of {target}' if target else ''}: {model.settings['classifier']}, "
        f"{'numbers' if model.continuous else f'{len(model.classes)} classes'}, "
        f"trained on {counted(model.training_images, noun)}{origin}"
    )
    if model.class_sizes:
        say_classes(model.class_sizes)
    if evaluation := read_evaluation(model.evaluation):
        say_evaluation(evaluation, noun)
    if model.held_back:
        say(model.held_back.message)


def _say_recent(snapshot: Snapshot, target: str) -> None:
    from texture_core.reports.status_tables import arrivals_table, history_table, review_table

    of_target = f" of {target}" if target else ""
    if events := snapshot.history.get(target):
        say(f"\nHistory of the model{of_target}:")
        say_table(*history_table(events[-_RECENT_RUNS:]))
    if marked := snapshot.marked.get(target):
        say(f"\nFirst to review{of_target}. `export JOB predictions` marks them all.")
        say_table(*review_table(marked))
    if arrivals := snapshot.arrivals.get(target):
        say(f"\nThe last run's new images{f', by {target}' if target else ''}:")
        say_table(*arrivals_table(arrivals))


def _run_cells(run: Run) -> list[str]:
    detail = ""
    if run.summary:
        counts = ("added", "changed", "removed", "failed")
        detail = ", ".join(f"{run.summary[key]:,} {key}" for key in counts)
        detail += ", model held back" * bool(run.summary.get("held_back"))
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
    for field in ("notes", "drift"):
        for note in (run.summary or {}).get(field, []):
            say(note)
    if run.error:
        say(f"Error: {run.error}")
    if run.pruned:
        say("`gc` has since dropped its log and its messages, which can name deleted images.")
    if run.state == "dead":
        say(
            "Its process ended without recording why; it may have been killed. "
            "Run the job again: finished batches are kept."
        )
