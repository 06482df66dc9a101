"""A real Chromium, and the labelling page's server as users start it."""

import os
import subprocess
import sys
from contextlib import contextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from playwright.sync_api import sync_playwright

from tests.support.project import ROOT
from tests.support.services import need, serving

_QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
_SETTLED = """() => {
  const stage = document.querySelector("#stage").getBoundingClientRect();
  const seen = (image) => {
    const { left, top, right, bottom } = image.getBoundingClientRect();
    return left < stage.right && right > stage.left && top < stage.bottom && bottom > stage.top;
  };
  return document.querySelector("#grid[aria-busy=false]")
    && [...document.querySelectorAll("#grid img")].filter(seen).every((image) => image.complete);
}"""


@contextmanager
def chromium():
    program = os.environ.get("CHROMIUM") or need("chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=_QUIET)


@dataclass
class Served:
    process: subprocess.Popen
    address: str

    @property
    def port(self):
        return urlsplit(self.address).port

    @property
    def token(self):
        return self.address.partition("token=")[2]

    def kill(self):
        self.process.kill()
        self.process.wait()


@contextmanager
def labelling(job, *options, browser=None):
    """``browser`` is a command that takes the place of the user's."""
    command = [sys.executable, "-m", "texture_core", "label", job, *options]
    command += [] if browser else ["--no-browser"]
    environment = {"PYTHONPATH": str(ROOT), "BROWSER": browser or ""}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with serving(command, environment, **pipes) as process:
        address = process.stdout.readline().strip()
        assert address, process.stderr.read()
        yield Served(process, address)


def settle(page):
    """Wait until the view has come, with every picture that is on the screen."""
    page.wait_for_function(_SETTLED)
