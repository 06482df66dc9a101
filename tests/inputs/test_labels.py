import re
import unicodedata

import numpy as np
import openpyxl
import pandas as pd
import pytest
import zarr

from texture_core.errors import UsageError
from texture_core.inputs.labels.items import Items, SourceInfo
from texture_core.inputs.labels.opening import open_labels
from texture_core.inputs.options import LabelColumns
from texture_core.texts import one_array

IDS = ["001.png", "1.png", "a/café.png", "a/z.ome.tif#0", "a/z.ome.tif#1", "b/x.png"]
CLEAN = "path,label\n001.png,NA\n1.png,01\na/café.png,Ödem\na/z.ome.tif,große Zyste\n"
LABELS = ["NA", "01", "Ödem", "große Zyste", "große Zyste", None]


def values(series):
    return [None if pd.isna(value) else value for value in series]


@pytest.fixture
def match(tmp_path):
    def run(content, ids=IDS, **columns):
        path = content
        if isinstance(content, str | bytes):
            path = tmp_path / "labels.csv"
            path.write_bytes(content.encode() if isinstance(content, str) else content)
        files = [re.sub(r"#\d+$", "", name) for name in ids]
        labels = open_labels(str(path), LabelColumns(**columns), SourceInfo("/mnt/scans"))
        length = len(ids) if all(map(str.isdigit, ids)) else None
        items = Items(one_array(ids), one_array(files))
        found = labels.match(items, examples=Items.of_files(ids[:1]), stack_length=length)
        assert found.table.dtypes.to_dict() == dict.fromkeys(["label", "group", "split"], "str")
        return found

    return run


def with_paths(change):
    rows = [line.split(",") for line in CLEAN.splitlines()[1:]]
    return "path,label\n" + "".join(f"{change(path)},{label}\n" for path, label in rows)


SAVED = {
    "clean": CLEAN,
    **{
        name: CLEAN.encode(name)
        for name in ("utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "cp1252")
    },
    **{repr(mark): CLEAN.replace(",", mark) for mark in (";", "\t", "|", " , ")},
    **{repr(end): CLEAN.replace("\n", end) for end in ("\r\n", "\r", "\n\n", "\n,\n", ",\n")},
    "title": 'Study 7; "final", really\n\n' + CLEAN,
    "sep line": "sep=;\n" + CLEAN.replace(",", ";"),
    "header": CLEAN.replace("path,label", " File Name ,CLASS"),
    "joined tables": CLEAN + CLEAN,
    "decomposed": unicodedata.normalize("NFD", CLEAN),
    "dot": with_paths(lambda path: f"./{path}"),
    "absolute": with_paths(lambda path: f"/mnt/scans/{path}"),
    "other machine": with_paths(lambda path: "D:\\export\\" + path.replace("/", "\\")),
    "beside the table": with_paths(lambda path: f"scans/{path}"),
    "names": with_paths(lambda path: path.split("/")[-1]),
    "stems": with_paths(lambda path: path.split("/")[-1].split(".")[0]),
    "capitals": with_paths(str.upper),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_however_it_is_saved(match, form):
    found = match(SAVED[form])
    assert values(found.table.label) == LABELS
    assert found.unmatched == found.unused_columns == []


@pytest.mark.parametrize("label", ["año", "5 µm", "Ødem", "Größe", "lesão", "10 °C", "„Ödem“"])
def test_a_few_western_accents_are_not_taken_for_another_script(match, label):
    assert match(f"path,label\n1.png,{label}".encode("cp1252")).table.label.iloc[1] == label


@pytest.mark.parametrize(
    ("label", "encoding"),
    [
        ("норма", "cp1251"),
        ("肺炎", "cp932"),
        ("肺炎", "gbk"),
        ("złośliwy", "cp1250"),
        ("café", "mac_roman"),
    ],
)
def test_other_code_pages_are_refused_rather_than_guessed(match, label, encoding):
    with pytest.raises(UsageError, match="save it as CSV UTF-8"):
        match(f"path,label\n1.png,{label}".encode(encoding))
    found = match(f"path,label\n1.png,{label}".encode(encoding), encoding=encoding)
    assert found.table.label.iloc[1] == label


def test_a_named_code_page_is_not_second_guessed(match):
    text = "path,label\n1.png,střední".encode("cp1250")
    assert match(text, encoding="cp1250").table.label.iloc[1] == "střední"
    with pytest.raises(UsageError, match=r"labels\.encoding = 'utf-8'"):
        match(text, encoding="utf-8")
    with pytest.raises(ValueError, match="unknown encoding"):
        LabelColumns(encoding="Czech")


def test_decomposed_file_names(match):
    ids = [unicodedata.normalize("NFD", name) for name in IDS]
    assert values(match(CLEAN, ids).table.label) == LABELS


def test_planes_groups_splits_and_leftovers(match):
    found = match(
        "id,age,label,group,split\nz#1,5,b,p1,Test\na/z.ome.tif#0,6,a,,val\n"
        "a/z.ome.tif#2,,a\ngone.png,7,A\n,8,a\nb/x.png,9,,p2"
    )
    assert values(found.table.label) == [None, None, None, "a", "b", None]
    assert values(found.table.group) == [None] * 4 + ["p1", "p2"]
    assert values(found.table.split) == [None] * 3 + ["train", "test", None]
    assert found.unmatched == ["a/z.ome.tif#2", "gone.png", "(row 6 has no path)"]
    assert found.unused_columns == ["age"]


def test_named_columns(match):
    text = "Bild,label,Befund,Patient ID\n1.png,x,y,p\n"
    found = match(text, path_column="bild", label_column="Befund", group_column="patient_id")
    assert values(found.table.iloc[1]) == ["y", "p", None]
    assert found.unused_columns == ["label"]
    with pytest.raises(UsageError, match="group_column: unknown column 'Patent'"):
        match(text, path_column="Bild", group_column="Patent")


@pytest.mark.parametrize("other", ["old/1.png", "/mnt/old/1.png", "1.PNG", "1.jpg"])
def test_a_row_about_another_file_labels_nothing(match, other):
    own = "/mnt/scans/1.png" if other.startswith("/") else "1.png"
    found = match(f"path,label\n{own},a\n{other},b\n")
    assert (found.table.label.iloc[1], found.unmatched) == ("a", [other])


@pytest.mark.parametrize("other", ["001", "1.5", "10", "1.01"])
def test_other_numbers_are_other_labels(match, other):
    found = match(f"path,label\n001.png,{other}\n1.png,1\n")
    assert values(found.table.label)[:2] == [other, "1"]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("path,label\nx.png,a\n", "'x.png' fits 2 images, such as 'b/x.png' and 'c/x.png'"),
        (
            "path,label\n1.png,a\n\n./1.png,b\n",
            "row 2 gives '1.png' the label 'a', but row 4 .* 'b'",
        ),
        ("path,label\nz,a\nz#1,b\n", "row 2 .* but row 3"),
        ("path,label\n1.png,Cat\n001.png,cat\n", "'Cat' and 'cat' differ only in case"),
        ("path,label\n1.png,1\n001.png,1.0\n", "'1' and '1.0' differ only in zeros"),
        ("path,label,split\n1.png,a,fold1\n", "'fold1' is neither train nor test"),
        ("path,label\n1.png,cat, big\n", "row 2 has more cells"),
        ("file,filename,label\n", "'file' .* and 'filename' .* labels.path_column"),
        ("path,finding\n1.png,a\n", "no label column among 'path', 'finding'"),
        ("Image Index,Finding Labels\n1.png,a\n", "no label column among 'Image Index', 'Find"),
        ("1.png,a\n", "add a header row"),
        ("path,label\nq.png,a\n", "no row names an image"),
        ('path,label\n1.png,"a\n', "cannot be read as CSV"),
        ("", "empty"),
        ("path,label\n1.png,ab\0c\n", "NUL bytes"),
        ("PK\x03\x04junk", "cannot be read as a workbook"),
        ("PAR1junk", "cannot be read as Parquet"),
    ],
)
def test_what_is_ambiguous_or_wrong_is_named(match, text, message):
    with pytest.raises(UsageError, match=message):
        match(text, [*IDS, "c/x.png"])


def test_a_table_can_be_checked_before_any_image_is_known(match):
    found = match("path,label,split\n/a/B.png,x,train\n7#1,y,\n7,z,\n", [])
    assert (len(found.table), len(found.unmatched)) == (0, 3)


def test_a_missing_table(match, tmp_path):
    with pytest.raises(UsageError, match="no such file"):
        match(tmp_path / "gone.csv")


def test_excel_numbers_are_text_as_shown(match, tmp_path):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Labels")
    for row in (["Study 7"], [], ["Image", "Label"], [7, 1], [8.0, 2.5], [10, True], [11]):
        sheet.append(row)
    sheet.merge_cells("B6:B7")
    book.save(tmp_path / "a.xlsx")
    found = match(tmp_path / "a.xlsx", ["007.png", "008.png", "010.png", "011.png"])
    assert values(found.table.label) == ["1", "2.5", "TRUE", "TRUE"]
    book.copy_worksheet(sheet)
    book.save(tmp_path / "a.xlsx")
    with pytest.raises(UsageError, match="each hold labels"):
        match(tmp_path / "a.xlsx")


def test_parquet(match, tmp_path):
    table = {"id": [2, 0, 1], "label": [1.0, np.nan, 3.0], "group": pd.Categorical(list("aab"))}
    pd.DataFrame(table).to_parquet(tmp_path / "a.parquet")
    found = match(tmp_path / "a.parquet", ["0", "1", "2"])
    assert values(found.table.label) == [None, "3", "1"]
    assert values(found.table.group) == ["a", "b", "a"]


@pytest.mark.filterwarnings("ignore::zarr.errors.UnstableSpecificationWarning")
@pytest.mark.parametrize("dtype", ["i8", ">f4", "U3", "S3"])
def test_an_array_labels_a_stack(match, tmp_path, dtype):
    array = np.array([3, 1, 3]).astype(dtype)
    np.save(tmp_path / "a.npy", array)
    zarr.create_array(tmp_path / "a.zarr", data=array)
    for path in (tmp_path / "a.npy", tmp_path / "a.zarr"):
        assert values(match(path, ["0", "1", "2"]).table.label) == ["3", "1", "3"]
        with pytest.raises(UsageError, match="needs 2 labels"):
            match(path, ["0", "1"])


def test_pickled_labels_are_never_loaded(match, tmp_path):
    np.save(tmp_path / "a.npy", np.array(["a"], object))
    with pytest.raises(UsageError, match="pickled"):
        match(tmp_path / "a.npy", ["0"])


def labelled(*labels):
    rows = "".join(f'{k}.png,"{label}"\n' for k, label in enumerate(labels))
    return f"path,label\n{rows}", [f"{k}.png" for k in range(len(labels))]


@pytest.mark.parametrize(
    "labels",
    [
        *(
            ["Mass", "Edema", f"Edema{mark}Mass"]
            for mark in ("|", " | ", ";", ",", ", ", "/", "+", " & ", " and ", " ", "\n")
        ),
        ["Mass", "No Finding", "mass|Hernia|no finding"],
        ["Mass, large", "Edema", "Edema;Mass, large"],
        ["['a']", "['b']", "['a', 'b']"],
        ["0", "16", "16 0"],
    ],
)
def test_combinations_of_labels_are_classes_only_on_request(match, labels):
    with pytest.raises(UsageError, match=r"also occur alone.*labels\.separator"):
        match(*labelled(*labels))
    assert values(match(*labelled(*labels), separator="").table.label) == labels


@pytest.mark.parametrize(
    "labels",
    [
        ["carcinoma", "carcinoma, invasive", "N/A"],
        ["lung|benign", "lung|malignant", "colon|benign"],
        ["red", "oak", "northern red oak"],
        ["1", "2", "1-2", "1.2"],
    ],
)
def test_punctuation_alone_is_no_combination(match, labels):
    assert values(match(*labelled(*labels)).table.label) == labels


def test_the_parts_of_a_combination_may_be_in_rows_about_other_images(match):
    text, ids = labelled("a", "b", "a|b")
    with pytest.raises(UsageError, match="also occur alone"):
        match(text, ids[2:])
    assert values(match(text, ids[:2]).table.label) == ["a", "b"]


def test_a_split_column_takes_the_names_that_folders_do(match):
    found = match("path,label,split\n001.png,a,training_set\n1.png,a,Holdout\n")
    assert values(found.table.split)[:2] == ["train", "test"]


@pytest.mark.parametrize("suffix", [".png", ".lsm", ".stk", ".jfif", ".qptiff", ".nhdr"])
def test_rows_are_counted_before_reading_for_images_of_any_readable_suffix(tmp_path, suffix):
    (tmp_path / "labels.csv").write_text("path,label\na,cat\nb,dog\nnotes,bird\n")
    labels = open_labels(str(tmp_path / "labels.csv"), LabelColumns(), SourceInfo("/mnt/scans"))
    files = Items.of_files([f"a{suffix}", f"b{suffix}", "notes.txt"])
    assert labels.classes(files) == {"cat": 1, "dog": 1}
