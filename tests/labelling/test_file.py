"""The labelling page's CSV: what it holds, and that nothing loses a label."""

import csv
import io
import os
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from itertools import count
from pathlib import Path

import pytest

from tests.support.project import ROOT
from texture_core.errors import TextureError, UsageError
from texture_core.inputs.labels.edits import Edit, Edits, Key
from texture_core.inputs.labels.fingerprints import Fingerprint
from texture_core.labelling.saving import EditsFile

AWKWARD = [
    *("=1+1", "+A1", "-x", "@SUM(A1)", "001", "1.0", "1e5", "3/4", "MARCH1", "TRUE", "NA", "'s"),
    *("12345678901234567", "12@7", 'a,"b";c', "Ödem", "骨折", "#N/A", "10:30", "7"),
]


def edits_of(names):
    prints = (
        Fingerprint(0x1234567890123E45 + k, k % 3 + 1, (k, 2, 0)[: k % 2 * 3]) for k in count()
    )
    return Edits({Key("", name): Edit(name, "random", True, next(prints)) for name in names})


def put(file, name, label):
    return file.change(lambda: {Key("", name): Edit(label)})


def test_a_spreadsheet_finds_no_formula_number_or_date():
    _, *lines = csv.reader(io.StringIO(edits_of(AWKWARD).to_bytes().decode("utf-8-sig")))
    bare = [line[1] for line in lines if not line[1].startswith("'")]
    assert bare == ["NA", 'a,"b";c', "Ödem", "骨折", "7"]


@pytest.mark.parametrize("separator", ",;\t")
@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_it_survives_being_sorted_and_saved_again(separator, encoding):
    edits = edits_of(AWKWARD)
    header, *lines = csv.reader(io.StringIO(edits.to_bytes().decode("utf-8-sig")))
    saved = io.StringIO()
    table = [["Labels of May"], [h.title() for h in header][::-1]]
    table += [line[::-1] for line in sorted(lines)] + [[""] * 6]
    csv.writer(saved, delimiter=separator, lineterminator="\r").writerows(table)
    again = Edits.from_bytes(saved.getvalue().encode(encoding), "x")
    assert ([*again.rows.items()], again.digest) == ([*edits.rows.items()], edits.digest)


def test_a_users_own_column_is_kept(tmp_path):
    path = tmp_path / "job.labelling.csv"
    path.write_text("id;label;chosen;remark\na.png;x;random;ask Kim\n")
    put(EditsFile(str(path), "", False), "b.png", "y")
    assert [row["remark"] for row in csv.DictReader(path.open())] == ["ask Kim", ""]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("path,label\na.png,x\n", "kept for the labelling page"),
        ("", "kept for the labelling page"),
        ("id,label,chosen\na,x,\na,y,\n", "row 3 gives 'a' the label 'y'"),
        ('id,label,chosen\na,"x,\nb,y,\n', "quote"),
    ],
)
def test_a_file_that_is_not_understood_is_never_replaced(tmp_path, text, cause):
    (path := tmp_path / "job.labelling.csv").write_text(text)
    with pytest.raises(UsageError, match=cause):
        put(EditsFile(str(path), "", False), "b.png", "y")
    assert path.read_text() == text


def test_a_change_that_cannot_be_saved_is_not_acknowledged(tmp_path):
    file = EditsFile(str(tmp_path / "gone" / "job.labelling.csv"), "", False)
    with pytest.raises(TextureError, match="cannot save"):
        put(file, "a.png", "x")
    assert not file.read().rows and not file.undo(None)


def test_two_writers_lose_nothing(tmp_path):
    path = str(tmp_path / "job.labelling.csv")

    def write(who):
        file = EditsFile(path, "", False)
        for k in range(15):
            put(file, f"{who}{k}", who)

    with ThreadPoolExecutor() as pool:
        list(pool.map(write, "ab"))
    assert len(EditsFile(path, "", False).read().rows) == 30
    assert os.name == "nt" or os.stat(path).st_mode & 0o777 == 0o600


def test_undo_spares_what_another_writer_did_since(tmp_path):
    ours, theirs = (EditsFile(str(tmp_path / "job.labelling.csv"), "", False) for _ in "ab")
    ours.change(lambda: {Key("", name): Edit("x") for name in "ab"})
    put(theirs, "b", "y")
    assert ours.undo(None)
    assert ours.read().images("") == {"b": Edit("y")}


WRITER = """
import itertools, sys
from texture_core.labelling.saving import Edit, EditsFile, Key
file = EditsFile(sys.argv[1], "", False)
for k in itertools.count():
    file.change(lambda: {Key("", f"{sys.argv[2]}-{k}"): Edit("x")})
    print(f"{sys.argv[2]}-{k}", flush=True)
"""


@pytest.mark.slow
def test_every_acknowledged_label_outlives_kill_9(tmp_path):
    path, acknowledged = str(tmp_path / "job.labelling.csv"), set()
    for turn in range(2):
        commands = ([sys.executable, "-c", WRITER, path, f"{who}{turn}"] for who in "ab")
        writers = [
            subprocess.Popen(c, stdout=subprocess.PIPE, text=True, cwd=ROOT) for c in commands
        ]
        acknowledged |= {writer.stdout.readline().strip() for writer in writers}
        time.sleep(0.2)
        for writer in writers:
            writer.kill()
            acknowledged |= {*writer.communicate()[0].split("\n")[:-1]}
        assert acknowledged <= Edits.from_bytes(Path(path).read_bytes(), path).images("").keys()
