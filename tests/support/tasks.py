"""Tasks for a child process. They import little, so a child starts in a moment."""

import ctypes
import os
import signal
import time
from pathlib import Path

from texture_core.locations import open_binary


def work(units, watch):
    """Each unit's name says how it behaves. Gives those that were passed over."""
    for unit in (unit for unit in units if unit not in watch.fatal):
        watch.begin(unit)
        match unit.split():
            case ["crash"]:
                ctypes.string_at(0)
            case ["hang"]:
                ctypes.PyDLL(None).sleep(600)  # without releasing the GIL
            case ["killed"]:
                os.kill(os.getpid(), signal.SIGKILL)
            case ["hoard", megabytes]:
                hoard = b"x" * (int(megabytes) * 10**6)
                time.sleep(0.7)
                del hoard
            case ["read", location]:
                with open_binary(location) as file:
                    file.read()
            case ["nap"]:
                time.sleep(0.1)
    return watch.fatal


def timed(units, watch):
    start = time.monotonic()
    work(units, watch)
    return start, time.monotonic()


def thread_counts(watch):
    import cv2
    from threadpoolctl import threadpool_info

    return {cv2.getNumThreads(), *(library["num_threads"] for library in threadpool_info())}


def stop_itself(path, watch):
    watch.begin("unit")
    if not path.exists():
        path.write_text(str(os.getpid()))
        os.kill(os.getpid(), signal.SIGSTOP)
    return os.getpid()


def announce_and_hang(path, watch):
    Path(path).write_text(str(os.getpid()))
    work(["hang"], watch)


def read(path):
    return path.exists() and path.read_text()
