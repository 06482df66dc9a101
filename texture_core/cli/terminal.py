"""What the commands share: options, exit statuses and printing.

Results go to stdout and everything else to stderr. Users' text is never taken for markup or for
control characters.
"""

from __future__ import annotations

import json
import re
import shlex
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Annotated, Any

import typer

JobFile = Annotated[Path, typer.Argument(metavar="JOB", help="The job file.")]
JobOrStore = Annotated[
    str, typer.Argument(metavar="JOB", help="The job file, or the store with its results.")
]
Target = Annotated[
    str | None,
    typer.Option(metavar="NAME", help="In a job that learns several columns, the one to use."),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]

UNREADABLE_FILES, HELD_BACK = 3, 4
"""The exit statuses of a command that finished, but not cleanly."""

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda match: f"\\x{ord(match[0]):02x}", text)


def _write(text: str, stream: Any) -> None:
    encoding = stream.encoding or "utf-8"
    print(
        printable(text).encode(encoding, "backslashreplace").decode(encoding),
        file=stream,
        flush=True,
    )


def say(text: str = "") -> None:
    """Print a result on stdout."""
    _write(text, sys.stdout)


def tell(text: str) -> None:
    """Print progress, a hint or an error on stderr."""
    _write(text, sys.stderr)


def say_json(value: Any) -> None:
    print(json.dumps(value, indent=2, allow_nan=False), flush=True)


def say_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    cells = [list(header), *([" ".join(str(cell).splitlines()) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        say("  ".join(map(str.ljust, row, widths)).rstrip())


def command_line(*arguments: object) -> str:
    """Return a command for the user to type. This installation need not be on the PATH."""
    import shutil

    program = ["texture-core"]
    if not shutil.which("texture-core"):
        is_module = sys.argv[0].endswith("__main__.py")
        program = [sys.executable, "-m", "texture_core"] if is_module else sys.argv[:1]
    return shlex.join([*program, *map(str, arguments)])


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def in_bytes(size: float) -> str:
    return f"{size / 1e9:,.1f} GB" if size >= 1e9 else f"{size / 1e6:,.1f} MB"


def in_time(seconds: float) -> str:
    if seconds < 120:
        return f"{seconds:.1f} s"
    return f"{seconds / 60:.0f} min" if seconds < 7200 else f"{seconds / 3600:.1f} h"


def tell_target(target: str, targets: list[str]) -> None:
    """Where a job has several targets, say which one the output is about."""
    if others := [name for name in targets if name != target]:
        tell(f"This is about the target {target}. --target chooses another: {', '.join(others)}.")
