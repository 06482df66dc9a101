"""The labelling page's waits and memory, in Chromium: ``python benchmarks/labelling_page.py``.

The images are small, but their search vectors are as wide as any, so the memory is that of a real
store. Every wait ends when the pictures have been loaded.
"""

from __future__ import annotations

import shutil
import statistics
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import quantiles
from commands import (
    ROOT,
    command,
    gigabytes,
    peak_memory,
    print_table,
    run_parts,
    scaled,
    write_job,
)
from crops import LABELS, write_stack

sys.path.insert(0, str(ROOT))
from tests.support.browser import chromium, labelling, settle

BATCHES = scaled(15, 5)
VIEWS = ("Predicted", "Least sure", "Unfamiliar", "Doubtful", "Map")


def measure(job: Path) -> dict[str, str]:
    with chromium() as browser:
        page = browser.new_page(viewport={"width": 1440, "height": 900})
        page.set_default_timeout(300_000)

        def seconds(action: Callable[[], object]) -> float:
            start = time.perf_counter()
            action()
            settle(page)
            return time.perf_counter() - start

        start = time.perf_counter()
        with labelling(job) as served:
            waits = {"The command prints its address": time.perf_counter() - start}
            waits["The page opens, on clusters"] = seconds(partial(page.goto, served.address))
            page.keyboard.type("".join(["c", *(f"{name}\n" for name in LABELS), "\n"]))
            waits["The first batch"] = seconds(partial(page.keyboard.press, "n"))
            batches = []
            for _ in range(BATCHES):
                names = page.eval_on_selector_all(".card", "cards => cards.map(c => c.title)")
                keys = [str(int(name) % len(LABELS) + 1) for name in names]
                page.keyboard.type("".join(keys[:-1]), delay=200)
                batches.append(seconds(partial(page.keyboard.press, keys[-1])))
            waits["From a batch's last key to the next batch, median"] = statistics.median(batches)
            waits[f"The longest of those {BATCHES}"] = max(batches)
            waits["A reload"] = seconds(page.reload)
            waits["Similar"] = seconds(partial(page.keyboard.press, "s"))
            for title in VIEWS:
                waits[title] = seconds(page.get_by_role("button", name=title, exact=True).click)
            memory = gigabytes(peak_memory(served.process.pid))
    return {name: f"{wait:.2f} s" for name, wait in waits.items()} | {"The server's peak": memory}


def main(folder: Path) -> None:
    shutil.copy(quantiles.__file__, folder)
    columns = {}
    for count in (scaled(100_000, 1000), scaled(1_000_000, 2000)):
        stack = write_stack(folder / f"{count}-stack.zarr", count, quantiles.SIDE)
        family = '[[features]]\nkind = "quantiles:Quantiles"'
        command("run", job := write_job(folder / f"{count}.toml", stack, family), "--workers", 2)
        columns[f"{count:,} images"] = measure(job)
    small, large = columns.values()
    print_table(["", *columns], ([name, small[name], large[name]] for name in small))


if __name__ == "__main__":
    run_parts(main, packages=["tornado", "playwright"])
