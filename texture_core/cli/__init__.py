"""The ``texture-core`` command. Each command imports what it needs, so that ``--help`` is quick."""

from __future__ import annotations

import atexit
import gc
import sys
from typing import Annotated

import typer

from texture_core.cli import (
    exploring,
    labelling,
    maintaining,
    predicting,
    running,
    starting,
    watching,
)
from texture_core.cli.terminal import tell
from texture_core.cli.usage import Command
from texture_core.errors import TextureError, UsageError
from texture_core.version import __version__

app = typer.Typer(
    help="Classify and index images by texture and shape.\n\n"
    "Try `demo` first. For your own images, `init` writes a job file, `run` does the job, and "
    "`report` shows the results. Add -h to any command for an example.",
    epilog="The exit status is 0 on success, 1 on failure, 2 for a mistake in the command, job or "
    "labels, 3 if some files could not be read, and 4 if the new model was held back.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    starting.demo,
    starting.init,
    running.run,
    labelling.label,
    exploring.report,
    exploring.export,
    predicting.predict,
    predicting.explain,
    exploring.search,
    exploring.map,
    exploring.audit,
    watching.status,
    running.compare,
    running.submit,
    watching.cancel,
    maintaining.verify,
    maintaining.gc,
    starting.features,
    exploring.inspect,
    exploring.suggest_distance,
):
    app.command(cls=Command)(command)


def _show_version(asked: bool) -> None:
    if asked:
        print(f"texture-core {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version.")
    ] = False,
) -> None:
    pass


def main(arguments: list[str] | None = None) -> None:
    gc.set_threshold(50_000)  # a tenth of importing the libraries would go to looking for garbage
    atexit.register(gc.freeze)  # collecting the libraries' objects on the way out takes 0.2 s
    try:
        app(arguments, prog_name="texture-core")
    except (TextureError, OSError) as error:
        tell(f"Error: {error}")
        sys.exit(2 if isinstance(error, UsageError) else 1)
