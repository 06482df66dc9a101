"""The command that serves the labelling page."""

from __future__ import annotations

from typing import Annotated

import typer

from texture_core.cli.terminal import JobFile, Target, say, tell, tell_target


def label(
    job: JobFile,
    port: Annotated[
        int | None,
        typer.Option(min=0, max=65535, metavar="N", help="The port to serve the page on."),
    ] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
    target: Target = None,
) -> None:
    """Add and correct labels in your browser."""
    from texture_core.labelling.server.serving import Server

    server = Server(job, target, port)
    tell("The labelling page is at this address:")
    say(server.address)
    if server.session.is_ready:
        labeller = server.session.labeller
        tell_target(labeller.target, labeller.targets)
        tell(f"Each change is saved at once to {labeller.path}.")
    tell("Whoever has this address can see the images. Ctrl-C stops the page.")
    if not no_browser:
        server.open_browser()
    server.serve()
    if server.session.runner.is_running:
        tell("The job's run goes on. `texture-core status JOB` shows it, and `cancel` stops it.")
