"""`map` and `report` on a 60,000 x 60,000 slide. It has no pyramid, which is the slowest case.

python benchmarks/maps.py
"""

from __future__ import annotations

from pathlib import Path

from commands import command, gigabytes, labels_from, print_table, run_parts, write_job
from crops import CHEAP
from parts import SHRINK, write_slide


def slide(folder: Path) -> None:
    source = write_slide(folder / "slide.tif", round(60_000 / SHRINK**0.5))
    table = folder / "labels.csv"
    rows = (f"slide.tif@x{256 * k}y0,{'ab'[k % 2]}\n" for k in range(20))
    table.write_text("path,label\n" + "".join(rows))
    job = write_job(folder / "job.toml", source, "tile = 256", labels_from(table), CHEAP)
    tiles = command("run", job, "--json").json["items"]
    done = {
        "`map` to GeoJSON": command("map", job, source.name, folder / "map.geojson"),
        "`map` to PNG": command("map", job, source.name, folder / "map.png"),
        "`report`": command("report", job, folder / "report.html"),
    }
    print_table(
        [f"{tiles:,} tiles", "Time", "CPU", "Memory"],
        (
            [name, f"{one.seconds:.1f} s", f"{one.driver_cpu:.1f} s", gigabytes(one.driver_bytes)]
            for name, one in done.items()
        ),
    )


if __name__ == "__main__":
    run_parts(slide)
