"""What joining channels adds to a night's listing: python benchmarks/listing.py [FILES]"""

import sys
import tempfile
import time
from pathlib import Path

from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources.opening import open_source

CHANNELS = ("1", "2", "3", "4")
LAYOUTS = ("{well}_w{channel}.tif", "ch{channel}_{well}.tif", "ch{channel}/{well}.tif")


def seconds_to_list(folder: str, options: ReadOptions) -> float:
    """In ranges, as a run lists it."""
    source, began, start = open_source(folder, options=options), time.process_time(), ""
    while start is not None:
        start = source.list(start, None, 8192).rest
    return time.process_time() - began


def main(files: int = 100_000) -> None:
    print("| Names | Each file alone, µs a file | Joined |\n|---|---|---|")
    for pattern in LAYOUTS:
        with tempfile.TemporaryDirectory() as folder:
            for channel in CHANNELS:
                Path(folder, pattern.format(well=0, channel=channel)).parent.mkdir(exist_ok=True)
                for well in range(files // len(CHANNELS)):
                    Path(folder, pattern.format(well=f"A{well:06}_s1", channel=channel)).touch()
            alone, joined = (
                1e6 / files * min(seconds_to_list(folder, options) for _ in range(3))
                for options in (ReadOptions(), ReadOptions(pattern=pattern, channel=CHANNELS))
            )
            print(f"| `{pattern}` | {alone:.1f} | {joined:.1f} |")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
