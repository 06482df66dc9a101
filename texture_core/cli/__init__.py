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
from texture_core.errors import TextureError, UsageError
from texture_core.version import __version__

app = typer.Typer(
    help="Classify and index images by texture and shape. Start with `demo` or `init`.",
    epilog="Exit status: 0 done; 1 failed; 2 bad usage or job file; 3 done, with unreadable files; "
    "4 done, with the new model held back.",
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
    running.submit,
    watching.status,
    watching.cancel,
    exploring.export,
    predicting.predict,
    predicting.explain,
    exploring.report,
    exploring.map,
    running.compare,
    exploring.inspect,
    exploring.suggest_distance,
    exploring.search,
    exploring.audit,
    maintaining.verify,
    maintaining.gc,
    starting.features,
):
    app.command()(command)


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
