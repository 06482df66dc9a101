"""How a command shows its use, both in its help and above a mistake in its arguments."""

from __future__ import annotations

from typing import Any

from typer.core import TyperCommand

EXAMPLES = {
    "demo": ["my-demo"],
    "init": ["job.toml --images scans --labels labels.xlsx"],
    "run": ["job.toml"],
    "label": ["job.toml"],
    "report": ["job.toml report.html"],
    "export": [
        "job.toml predictions predictions.csv",
        "job.toml features features.csv",
        "job.toml groups wells.csv --by well",
        "job.toml model model.npz",
    ],
    "predict": ["job.toml new-scan.dcm", "model.npz new-scans --output predictions.csv"],
    "explain": ["job.toml new-scan.dcm evidence.png"],
    "search": ["job.toml new-scan.dcm --html similar.html"],
    "map": ["job.toml slide1.svs slide1.png"],
    "audit": ["job.toml"],
    "status": ["job.toml"],
    "compare": ["job.toml --family default --family lbp"],
    "submit": ["job.toml --workers 20"],
    "cancel": ["job.toml"],
    "verify": ["job.toml"],
    "gc": ["job.toml"],
    "features": ["glcm"],
    "inspect": ["scan.dcm stages.png"],
    "suggest-distance": ["job.toml"],
}


class Command(TyperCommand):
    """Contexts and formatters are ``Any``, since their classes move between releases of Typer."""

    allow_extra_args = True  # so that parse_args can say what probably caused them

    def format_usage(self, ctx: Any, formatter: Any) -> None:
        super().format_usage(ctx, formatter)
        for arguments in EXAMPLES[ctx.info_name]:
            formatter.write(f"Example: {ctx.command_path} {arguments}\n")

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if extra := super().parse_args(ctx, args):
            ctx.fail(
                f"{' '.join(extra)!r} was not expected. If it is part of a name with a space, put "
                "the whole name in quotes."
            )
        return extra
