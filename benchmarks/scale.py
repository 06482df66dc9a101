"""Time and memory as a store grows: ten million images in a stack, and a million files.

python benchmarks/scale.py [stack files]
"""

from __future__ import annotations

import shutil
from pathlib import Path

from commands import (
    Measured,
    command,
    gigabytes,
    labels_from,
    print_table,
    run_parts,
    scaled,
    write_job,
)
from crops import CHEAP, LABELLED, file_name, write_files, write_labels, write_stack

COUNT = scaled(1_000_000, least=5000)


def cells(done: Measured) -> list[str]:
    workers = gigabytes(done.worker_bytes) if done.worker_bytes else ""
    return [f"{done.seconds:.1f} s", gigabytes(done.driver_bytes), workers]


def commands_on(job: Path) -> dict[str, Measured]:
    out = job.with_name("out")
    arguments = {
        "`run` with no change": ("run", job),
        "`status`": ("status", job),
        "`search`": ("search", job, 5),
        "`export` of predictions to CSV": ("export", job, "predictions", out / "p.csv"),
        "`export` of features to Parquet": ("export", job, "features", out / "f.parquet"),
        "`export` of groups": ("export", job, "groups", out / "g.csv", "--by", "label"),
        "`report`": ("report", job, out / "report.html"),
        "`verify`": ("verify", job),
        "`gc`": ("gc", job, "--grace", 0),
    }
    return {name: command(*given) for name, given in arguments.items()}


def stack(folder: Path) -> None:
    table = write_labels(folder / "labels.csv", range(LABELLED))
    runs, others = {}, {}
    for count in (COUNT // 5, COUNT, 2 * COUNT, 10 * COUNT):
        source = write_stack(folder / "own/stack.zarr", count)
        job = write_job(folder / "own/job.toml", source, labels_from(table), CHEAP)
        runs[count] = command("run", job, "--workers", 2, "--json")
        assert runs[count].json["predicted"] == count
        if count in (COUNT, 10 * COUNT):
            others[count] = {"A first `run`": runs[count]} | commands_on(job)
        shutil.rmtree(folder / "own")
    rows = ([f"{count:,}", *cells(run)] for count, run in runs.items())
    print_table(["A stack of 16 x 16 images", "`run`", "Driver", "Each worker"], rows)
    rows = (
        [name, f"{small.seconds:.1f} s", *cells(large), f"{large.seconds / small.seconds:.1f}x"]
        for (name, small), large in zip(
            others[COUNT].items(), others[10 * COUNT].values(), strict=True
        )
    )
    sizes = (f"On {count:,}" for count in others)
    print_table(["Command", *sizes, "Driver", "Each worker", "Ratio of times"], rows)


def files(folder: Path) -> None:
    source = folder / "images"
    write_files(source, range(COUNT))
    table = write_labels(folder / "labels.csv", range(LABELLED), file_name)
    job = write_job(folder / "job.toml", source, labels_from(table), CHEAP)
    runs = {}

    def run(name: str) -> dict:
        runs[name] = command("run", job, "--workers", 2, "--json")
        return runs[name].json

    def table_sizes() -> dict[Path, int]:
        paths = (*folder.glob("job.zarr/tables/*"), *folder.glob("job.zarr/snapshots/*"))
        return {path: path.stat().st_size for path in paths}

    assert run("A first run")["predicted"] == COUNT
    assert not run("No change")["published"]
    before = table_sizes()
    middle = Path(file_name(COUNT // 2)).parent
    write_files(source, range(COUNT, COUNT + 1000), name=lambda k: f"{middle}-more/{k}.png")
    assert run("A new folder of 1,000 in the middle")["extracted"] == 1000
    written = sum(size for path, size in table_sizes().items() if path not in before)

    source.rename(folder / "moved")
    source.mkdir()
    (folder / "moved").rename(source / "parent")
    moved = run("Every file moved under a new parent")
    print_table(
        [f"{COUNT:,} PNG files", "`run`", "Driver", "Each worker"],
        ([name, *cells(done)] for name, done in runs.items()),
    )
    print(f"\nThe new folder wrote {written / sum(before.values()):.2%} of the tables' bytes.")
    print(f"The move extracted {moved['extracted']} of {moved['items']:,} images.")


if __name__ == "__main__":
    run_parts(stack, files, packages=["dask", "zarr", "pyarrow"])
