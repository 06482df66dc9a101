"""Follows a page of the manual as its reader would, in the current folder.

The page's fenced blocks say what to do:

- ``sh`` holds commands, which must succeed. One that ends in ``&`` runs until the page ends.
- ``text`` holds lines that those commands must have printed. Numbers may differ, and ``...``
  stands for anything.
- A block with ``title="NAME"`` is added to the end of that file.
"""

import os
import re
import shlex
import subprocess
from contextlib import ExitStack
from pathlib import Path
from unittest.mock import patch

from tests.support.project import ROOT, cli
from tests.support.services import PATH, serving

_BLOCK = re.compile(r'^```(\w*)(?: title="(.+?)")?\n(.*?)^```$', re.M | re.S)
_NUMBER = r"\d(?:[\d,.]*\d)?"


def page_text(page):
    """A page under docs/, or with `#Heading` one section of it."""
    name, _, heading = page.partition("#")
    text = (ROOT / "docs" / name).read_text()
    return text.split(f"\n## {heading}\n")[1].split("\n## ")[0] if heading else text


def follow(page, places=None, in_this_process=True):
    """``places`` maps the page's names and addresses to those of the test.

    Calling texture-core in this process saves starting Python for each command.
    """
    text = page_text(page)
    for written, real in (places or {}).items():
        text = text.replace(written, str(real))
    blocks = _BLOCK.findall(text)
    assert any(language == "sh" for language, _, _ in blocks)
    with ExitStack() as exits, patch.dict(os.environ, PATH=PATH):  # hints name the command
        shell = _Shell(exits, in_this_process)
        for language, title, body in blocks:
            if title:
                with Path(title).open("a") as file:
                    file.write(body)
            elif language == "sh":
                said = shell.run(body)
            elif language == "text":
                _assert_said(body, said)


class _Shell:
    """Keeps its folder and its variables from one block to the next."""

    def __init__(self, exits, in_this_process):
        self.exits, self.in_this_process = exits, in_this_process
        self.environment = {**os.environ, "PATH": PATH, "PYTHONPATH": str(ROOT)}

    def run(self, block):
        scripts = re.split(r"^(texture-core .*|.*&)$", block, flags=re.M)
        return "".join(self._run(script) for script in scripts if script.strip())

    def _run(self, script):
        print("$", script.strip())
        said = ""
        if script.endswith("&"):
            self.exits.enter_context(serving(shlex.split(script[:-1]), self.environment))
        elif script.startswith("texture-core ") and self.in_this_process:
            said = cli(*shlex.split(script, comments=True)[1:]).out
        else:
            command = ["bash", "-ec", f"{script}\nprintf '\\0'; env -0"]
            output = subprocess.check_output(command, env=self.environment, text=True)
            said, *variables, _ = output.split("\0")
            self.environment = dict(variable.split("=", 1) for variable in variables)
            os.chdir(self.environment["PWD"])
        print(said)
        return said


def _assert_said(shown, said):
    def plain(text):
        return [" ".join(re.sub(_NUMBER, "0", line).split()) for line in text.splitlines()]

    for line in plain(shown):
        pattern = ".*".join(map(re.escape, line.split("...")))
        assert any(re.fullmatch(pattern, real) for real in plain(said)), (
            f"{line}\nis not in\n{said}"
        )
