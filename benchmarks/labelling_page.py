"""The labelling page in Chromium, on a store of N small images: its waits and its memory.

python benchmarks/labelling_page.py [N [FOLDER]]

The store's search vectors are as wide as any, so its memory is that of a real one.
A FOLDER keeps the store for another time. Every wait ends when the pictures have been loaded.
"""

from __future__ import annotations

import shutil
import statistics
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import quantiles
from commands import command, gigabytes, peak_memory, print_table, write_job
from crops import LABELS, write_stack
from timing import setting

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.support.browser import chromium, labelling, settle

BATCHES = 15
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


def main(count: str = "100000", kept: str = "") -> None:
    print(setting(["texture-core", "tornado", "playwright"]))
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(kept or scratch).absolute()
        if not (job := folder / f"{count}.toml").exists():
            stack = write_stack(folder / f"{count}-stack.zarr", int(count), quantiles.SIDE)
            shutil.copy(quantiles.__file__, folder)
            write_job(job, stack, '[[features]]\nkind = "quantiles:Quantiles"')
        job.with_suffix(".labelling.csv").unlink(missing_ok=True)
        command("run", job, "--workers", 2)
        print_table([f"{int(count):,} images", ""], measure(job).items())


if __name__ == "__main__":
    main(*sys.argv[1:])
