"""Check that another machine has the same release of texture-core as this one."""

from __future__ import annotations

import importlib.metadata
from functools import partial

installed_release = partial(importlib.metadata.version, "texture-core")
"""This uses only the standard library, so even a machine without this package can run it."""


def release_mismatch(theirs: object) -> str | None:
    """Say how another machine's release differs from ours, or return None if it does not.

    ``theirs`` is what ``installed_release`` returned or raised there. The words are meant to follow
    the machine's name.
    """
    ours = installed_release()
    if theirs == ours:
        return None
    has = f"texture-core {theirs}" if isinstance(theirs, str) else "no texture-core"
    return f"has {has}, and this machine has {ours}. Install the same release there and restart it."
