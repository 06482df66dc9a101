"""Photograph the labelling page on the demo's bundled pictures, as docs/labelling.webp.

python scripts/labelling_picture.py

Each tile is labelled with the picture that it was cut from.
"""

import io
import sys
import tempfile
from pathlib import Path

from PIL import Image

ROOT = Path(__file__).parents[1]
sys.path.insert(0, str(ROOT))
from tests.support.browser import chromium, labelling, settle  # noqa: E402
from texture_core import run  # noqa: E402
from texture_core.pipeline.demo import PICTURES, prepare_demo  # noqa: E402

BATCHES = 9


def photograph(job: Path) -> bytes:
    with chromium() as browser, labelling(job) as served:
        page = browser.new_page(viewport={"width": 1320, "height": 660})
        page.goto(served.address)
        settle(page)

        def label(count: int | None = None) -> None:
            settle(page)
            names = page.eval_on_selector_all(".card", "cards => cards.map(card => card.title)")
            for name in names[:count]:
                page.keyboard.press(str(1 + list(PICTURES).index(name.partition("/")[0])))

        page.keyboard.type("".join(["c", *(f"{name}\n" for name in PICTURES), "\nn"]))
        for _ in range(BATCHES):
            label()
        label(4)
        page.keyboard.press("Shift+ArrowRight")
        page.wait_for_timeout(5000)  # the accuracy is worked out in a pause
        return page.screenshot()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        job = prepare_demo(Path(scratch) / "demo")
        job.write_text('store = "store.zarr"\n[images]\nsource = "images"\n')
        run(job)
        Image.open(io.BytesIO(photograph(job))).save(ROOT / "docs/labelling.webp", quality=88)
