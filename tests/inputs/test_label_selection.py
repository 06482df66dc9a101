"""Matching in two steps: workers select items, and the driver matches only those."""

import pickle
import random
import subprocess
import sys
import unicodedata

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

from texture_core.errors import UsageError
from texture_core.inputs.item import Item
from texture_core.inputs.labels.items import Items, SourceInfo
from texture_core.inputs.labels.opening import open_labels
from texture_core.inputs.options import LabelColumns
from texture_core.texts import one_array, positions

FOLDERS = ["", "", "a/", "b/", "A/", "a/b/", "scans/", "07/", "7/", "c/a/"]
NAMES = ["1", "01", "2", "002", "x", "X", "y", "café", "cafe\u0301", "1.2.3", "IM1", "w.v"]
SUFFIXES = [".png", ".png", ".PNG", ".ome.tif", "", ".tif#1"]
SPELLINGS = [
    lambda path: path,
    lambda path: path.split("/", 1)[-1],
    lambda path: path.split("/")[-1],
    lambda path: path.split(".")[0],
    lambda path: path.split("/")[-1].split(".")[0].lstrip("0"),
    lambda path: path.replace("/", "\\"),
    lambda path: unicodedata.normalize("NFD", path),
    lambda path: f"{path}#1",
    str.upper,
    str.lower,
    *(f"{front}{{}}".format for front in ("./", "/mnt/scans/", "/mnt/old/", "scans/", "old/")),
]


@pytest.fixture
def opened(tmp_path):
    def run(text, **columns):
        (tmp_path / "labels.csv").write_text(text, encoding="utf-8")
        location = str(tmp_path / "labels.csv")
        return open_labels(location, LabelColumns(**columns), SourceInfo("/mnt/scans"))

    return run


def items(ids, files=None):
    return Items(one_array(ids), one_array(ids if files is None else files))


def series(texts):
    return pd.Series(texts, dtype="str")


def random_case(seed):
    """A table, and the ids and files of a source, with many near misses between them."""
    rng = random.Random(seed)

    def path():
        return "".join(map(rng.choice, (FOLDERS, NAMES, SUFFIXES)))

    files = sorted({path() for _ in range(rng.randint(1, 14))})
    items = [Item(f, k) for f in files for k in rng.choice([[None], [None], [0, 1]])]
    habits = rng.sample(SPELLINGS, 3)
    rows = []
    for _ in range(rng.randint(1, 5)):
        named = rng.choice([path(), rng.choice(files), rng.choice(items).id])
        for spell in rng.sample(habits, rng.randint(1, 2)):
            named = spell(named)
        rows.append(f"{named},{rng.choice(['p', 'p', 'q', ''])}\n")
    ids, origins = [item.id for item in items], [item.origin for item in items]
    return "path,label\n" + "".join(rows), series(ids), series(origins)


def outcome(labels, ids, files, examples):
    try:
        found = labels.match(items(ids, files), examples=items(examples), stack_length=None)
    except UsageError as error:
        return str(error)
    return found.table.label.set_axis(ids.index).dropna().to_dict(), found.unmatched, found.blank


@pytest.mark.slow
def test_the_selected_items_match_as_all_of_them_do(opened):
    labelled = left_out = 0
    for seed in range(250):
        text, ids, files = random_case(seed)
        labels, examples = opened(text), [ids[0]]
        kept = labels.selector(items(ids, files))
        expected = outcome(labels, ids, files, examples)
        assert outcome(labels, ids[kept], files[kept], examples) == expected, seed
        if not isinstance(expected, str):
            labels.check(
                items(files[kept].drop_duplicates()), examples=items(examples), stack_length=None
            )
            labelled += len(expected[0])
            left_out += (~kept).sum()
    assert labelled > 150
    assert left_out > 500


@pytest.mark.parametrize("bystander", ["z.png", "Z.png"])
def test_a_file_that_no_row_fits_changes_nothing(opened, bystander):
    labels = opened("path,label\n/mnt/scans/1.png,a\n/mnt/old/2.png,b\n")
    ids = series(["1.png", "2.png", bystander])
    assert outcome(labels, ids, ids, []) == ({0: "a"}, ["/mnt/old/2.png"], 0)


@pytest.mark.parametrize("front", ["", "/mnt/scans/", "D:\\export\\"])
def test_full_paths_select_only_their_own_files(opened, front):
    files = pa.array([f"patient{k}/series/IM0001" for k in range(5000)])
    rows = "".join(f"{front}{name},a\n" for name in files.to_pylist()[::1000])
    selector = pickle.dumps(opened(f"path,label\n{rows}").selector)
    assert len(selector) < 1000
    selected = pickle.loads(selector)(items(files[1:]))
    assert np.flatnonzero(selected).tolist() == [999, 1999, 2999, 3999]
    assert pickle.loads(selector)(items(files[:0])).tolist() == []


def test_workers_select_and_look_up_without_pandas(opened):
    program = (
        "import pickle, sys; from texture_core.texts import positions;"
        "select, ids = pickle.load(sys.stdin.buffer);"
        "from texture_core.inputs.labels.items import Items; items = Items.of_files(ids);"
        "assert select(items).tolist() == [True, False];"
        "assert positions(ids, ids[1:]).tolist() == [-1, 0];"
        "assert 'pandas' not in sys.modules"
    )
    sent = pickle.dumps((opened("path,label\n7,a\n").selector, pa.array(["a/007.png", "8.png"])))
    subprocess.run([sys.executable, "-c", program], input=sent, check=True)


def test_positions_among_many_texts_are_the_first():
    among = pa.array(np.arange(600_000) % 400_000).cast(pa.string())
    assert positions(series(["399999", "x", "5"]), among).tolist() == [399_999, -1, 5]
    assert positions(series([]), among).tolist() == []
    assert positions(pa.chunked_array([["a"], ["b"]]), series([])).tolist() == [-1, -1]


def test_the_digest_follows_content_and_settings(opened):
    text = "path,file,label\na,b,c\n"
    assert opened(text).digest == opened(text).digest != opened(f"{text}d,e,f\n").digest
    assert opened(text).digest != opened(text, path_column="file").digest


@pytest.mark.parametrize(
    ("rows", "files", "message"),
    [
        ("q.png,a", "", "the table has 'q.png', and images are named like 'first.png'"),
        ("IM1,a", "p/IM1 q/IM1", "fits 2 images"),
        ("1,a", "1.jpg 1.json 1.png", "fits 2 images, such as '1.jpg' and '1.png'"),
        ("1.png,a 1,b", "1.json 1.png", "row 2 .* but row 3"),
        ("1.png,Cat 2.png,cat", "1.png 2.png", "differ only in case"),
    ],
)
def test_what_will_stop_the_job_is_refused_before_reading(opened, rows, files, message):
    labels = opened("\n".join(["path,label", *rows.split()]))
    with pytest.raises(UsageError, match=message):
        labels.check(items(files.split()), examples=items(["first.png"]), stack_length=None)


@pytest.mark.parametrize(
    ("rows", "files"),
    [
        ("1,a", "1.json 1.png"),
        ("1.png,a notes.txt,a notes.txt,b", "1.png a/notes.txt b/notes.txt"),
        ("1.dcm,a DICOMDIR,A", "1.dcm a/DICOMDIR b/DICOMDIR"),
        ("z.tif#0,a z.tif#1,b", "z.tif"),
    ],
)
def test_what_may_yet_work_is_not_refused(opened, rows, files):
    labels = opened("\n".join(["path,label", *rows.split()]))
    names = series(files.split())
    assert labels.selector(items(names)).all()
    labels.check(items(names), examples=items(["first.png"]), stack_length=None)


def test_blank_rows_are_counted(opened, tmp_path):
    ids = series(["0", "1", "2"])
    table = opened("path,label\n0,a\n1, \n2\n9,\n,\n")
    np.save(tmp_path / "a.npy", [1, np.nan, np.nan])
    array = open_labels(str(tmp_path / "a.npy"), LabelColumns(), SourceInfo("stack.zarr"))
    for labels in (table, array):
        assert labels.match(items(ids), examples=items(["0"]), stack_length=3).blank == 2
    with pytest.raises(UsageError, match="only label a Zarr stack"):
        array.check(items(ids), examples=items(["0"]), stack_length=None)
