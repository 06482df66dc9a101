"""The driver of a submitted run. It finds its job in the store, and reports there."""

from __future__ import annotations

import argparse
import json
import os
import sys

from texture_core.cluster.detach import confirm_start
from texture_core.cluster.slurm import PROLOGUE_VARIABLE
from texture_core.errors import TextureError
from texture_core.job.schema import Job
from texture_core.pipeline.events import Note, Progress
from texture_core.pipeline.run import execute
from texture_core.pipeline.summary import RunOptions, Stage
from texture_core.store import runs
from texture_core.store.backend import Files


def _log(event: Note | Progress) -> None:
    if isinstance(event, Note):
        print(event.text, flush=True)
    elif event.finished:
        print(f"{event.stage}: done", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("store")
    parser.add_argument("run")
    parser.add_argument("--scheduler")
    parser.add_argument("--slurm", action="store_true", help="this is a Slurm job, with a log file")
    arguments = parser.parse_args()

    files = Files.at(arguments.store)
    if (record := runs.load(files, arguments.run)) is None:
        sys.exit(f"its host does not see the store {arguments.store}. Mount it at the same path.")
    request = runs.request_of(files, record.id)
    if arguments.scheduler:
        request["job"]["cluster"]["scheduler"] = arguments.scheduler
    if arguments.slurm:
        request["job"]["cluster"]["prologue"] = json.loads(os.environ[PROLOGUE_VARIABLE])
    job = Job.from_table(request["job"], request["folder"], file=request.get("file"))
    options = RunOptions(**request["options"] | {"until": Stage(request["options"]["until"])})
    if not arguments.slurm:
        confirm_start()
    if not runs.is_cancelled(files, record.id):
        try:
            execute(job, options, record, listener=_log)
        except (TextureError, KeyboardInterrupt) as error:
            sys.exit(str(error) or "cancelled")


if __name__ == "__main__":
    main()
