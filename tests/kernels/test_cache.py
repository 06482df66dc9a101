"""The compile policy, on a copy of the package with two tiny kernels of its own."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
from numba.core.errors import NumbaError

import texture_core.kernels
from texture_core.kernels import jit

CALLEE = """
from texture_core.kernels.jit import helper
@helper
def amount():
    return {}
"""
CALLER = """
from texture_core.kernels.callee import amount
from texture_core.kernels.jit import INT, kernel
@kernel((INT,))
def add(number):
    return number + amount()
"""
SCRIPT = """
from texture_core.kernels import cache
was_ready = cache.is_ready_for(["adding"])
from texture_core.kernels.caller import add
cache.mark_ready_for(["adding"])
print(add(1), was_ready, len(add.stats.cache_hits))
"""


@pytest.fixture
def kernels(tmp_path):
    folder = tmp_path / "texture_core" / "kernels"
    source = Path(texture_core.kernels.__file__).parent
    shutil.copytree(source, folder, ignore=shutil.ignore_patterns("__pycache__"))
    (folder.parent / "__init__.py").touch()
    (folder / "__init__.pyi").write_text("from . import caller as caller")
    (folder / "callee.py").write_text(CALLEE.format(10))
    (folder / "caller.py").write_text(CALLER)
    return folder


def run(kernels, cache):
    command = [sys.executable, "-B", "-c", SCRIPT]
    settings = {**os.environ, "NUMBA_CACHE_DIR": str(cache)}
    return subprocess.check_output(command, cwd=kernels.parents[1], env=settings, text=True).split()


def test_the_cache_is_used_until_any_source_changes(kernels, tmp_path):
    assert run(kernels, tmp_path / "cache") == ["11", "False", "0"]
    assert run(kernels, tmp_path / "cache") == ["11", "True", "1"]
    (kernels / "callee.py").write_text(CALLEE.format(20))
    assert run(kernels, tmp_path / "cache") == ["21", "False", "0"]


def test_kernels_run_with_nowhere_to_write(kernels, tmp_path):
    (tmp_path / "file").touch()  # not even root can make a folder inside a file
    assert run(kernels, tmp_path / "file" / "cache") == ["11", "False", "0"]
    assert not list(tmp_path.rglob("*.nb?"))


def test_a_kernel_cannot_allocate(monkeypatch):
    """Cached kernels are loaded without Numba's runtime, so one that needed it would crash."""
    monkeypatch.setattr(jit.cache, "folder", lambda: None)
    with pytest.raises(NumbaError, match="NRT"):
        jit.kernel((jit.reads("float32", 1),))(lambda values: values.copy()[0])


DAMAGE = {
    "emptied": lambda content: b"",
    "cut": lambda content: content[: len(content) // 2],
    # These bytes are machine code, so the file still unpickles, and Numba would run it.
    "garbled": lambda content: content[:300] + bytes(200) + content[500:],
}


@pytest.mark.parametrize(
    ("damage", "pattern"), [("emptied", "*"), ("cut", "*.nbi"), ("garbled", "*.nbc")]
)
def test_damaged_files_are_compiled_again_by_processes_that_start_together(
    kernels, tmp_path, damage, pattern
):
    cache = tmp_path / "cache"
    run(kernels, cache)
    for file in filter(Path.is_file, cache.rglob(pattern)):
        file.write_bytes(DAMAGE[damage](file.read_bytes()))
    with ThreadPoolExecutor(3) as pool:
        results = list(pool.map(run, [kernels] * 3, [cache] * 3))
    assert [total for total, _, _ in results] == ["11"] * 3
    assert "0" in [hits for _, _, hits in results]
    assert run(kernels, cache) == ["11", "True", "1"]
