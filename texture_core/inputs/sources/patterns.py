"""The patterns of ``images.include`` and ``images.exclude``."""

from __future__ import annotations

from collections.abc import Callable
from functools import lru_cache

from texture_core.errors import UsageError


@lru_cache(maxsize=8)
def matcher(patterns: tuple[str, ...]) -> Callable[[str], bool] | None:
    """Patterns as in .gitignore, but blind to case, so that ``*.png`` takes ``A.PNG``."""
    if not patterns:
        return None
    from pathspec import GitIgnoreSpec

    lines = [pattern.lower().replace("\\", "/").removeprefix("./") for pattern in patterns]
    try:
        spec = GitIgnoreSpec.from_lines(lines)
    except ValueError as error:
        raise UsageError(f"images.include or images.exclude: {error}") from None
    return lambda path: spec.match_file(path.lower())
