"""Check that another machine has the same release of texture-core as this one."""

from __future__ import annotations

import importlib.metadata
from functools import partial

installed_release = partial(importlib.metadata.version, "texture-core")
"""Made of the standard library alone, so that even a machine without this package can run it."""


def release_mismatch(theirs: object) -> str | None:
    """Words to follow a machine's name, from what ``installed_release`` gave or raised there."""
    ours = installed_release()
    if theirs == ours:
        return None
    has = f"texture-core {theirs}" if isinstance(theirs, str) else "no texture-core"
    return f"has {has}, and this machine has {ours}. Install the same release there and restart it."
