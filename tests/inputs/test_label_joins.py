"""Rows that name their items by metadata, by folder, or down to an object or a tile."""

import pickle

import numpy as np
import openpyxl
import pytest

from texture_core.errors import UsageError
from texture_core.inputs.labels.items import Items, SourceInfo
from texture_core.inputs.labels.opening import open_labels
from texture_core.inputs.options import LabelColumns
from texture_core.texts import one_array

PLATE = ["A01_s1.tif", "A01_s2.tif", "A02_s1.tif", "B01_s1.tif", "B10_s1.tif"]
WELLS = "{well}_s{site}.tif"
STUDIES = ["x/1.dcm", "x/2.dcm", "y/3.dcm", "z/4.dcm"]
ACCESSIONS = {"AccessionNumber": ["00123", "00123", "ab7", ""]}
CELLS = ["a.tif@1", "a.tif@2", "b.tif@1", "b.tif@12"]


def some(items, chosen):
    metadata = {name: texts.filter(chosen) for name, texts in items.metadata.items()}
    return Items(items.ids.filter(chosen), items.files.filter(chosen), metadata)


@pytest.fixture
def join(tmp_path):
    """The labels as a run finds them: after a check of the names, and among selected items."""

    def run(table, ids, pattern=None, tags=None, **settings):
        path = table
        if isinstance(table, str):
            (path := tmp_path / "labels.csv").write_text(table.replace(" / ", "\n"))
        tags, objects = tags or {}, any("@" in name for name in ids)
        tiles = any("@x" in name for name in ids)
        outline = SourceInfo("/mnt/images", pattern, tuple(tags), objects and not tiles, tiles)
        labels = open_labels(str(path), LabelColumns(**settings), outline)
        files = [name.partition("@")[0].partition("#")[0] for name in ids]
        select, unread = (
            pickle.loads(pickle.dumps(labels.selector)),
            outline.unread(sorted({*files})),
        )
        labels.check(some(unread, select(unread)), examples=unread, stack_length=None)

        metadata = outline.unread(files).metadata | {k: one_array(v) for k, v in tags.items()}
        items = Items(one_array(ids), one_array(files), metadata)
        run.selected = select(items)
        run.found = labels.match(some(items, run.selected), examples=items, stack_length=None)
        given = np.full(len(ids), "-", object)
        given[run.selected] = run.found.table.label.fillna("-")
        everything = labels.match(items, examples=items, stack_length=None)
        assert everything.table.label.fillna("-").tolist() == given.tolist()
        return " ".join(given)

    return run


@pytest.mark.parametrize(
    "table",
    [
        "well,label / A01,p / B10,q",
        "Well ID,label / a1,p / B - 10,q / H12,r",
        "Metadata_Well,label / r01c01,p / r02c10,q",
        "row,column,label / A,1,p / b,10,q",
        "Row,Col,label / 1,01,p / 2,10.0,q",
        "id,name,well,label / 1,DMSO,A1,p / 2,taxol,B10,q",
        "row,well,label / 1,A1,p / 2,B10,q",
        "Plate 7 /  / well;label / A1;p / well;label / B10;q / ;r",
        ",1,2,3,4,5,6,7,8,9,10 / A,p / B,,,,,,,,,,q",
        "Layout /  / ;;01;02;03;04;05;06;07;08;09;10 / ;A;p;; / ;B;;;;;;;;;;q /  / Notes",
    ],
)
@pytest.mark.parametrize(
    ("ids", "pattern"),
    [
        (PLATE, WELLS),
        (PLATE, "{row}{column}_s{site}.tif"),
        (
            ["r01c01f1.tif", "r01c01f2.tif", "r01c02f1.tif", "r02c01f1.tif", "r02c10f1.tif"],
            "r{row}c{col}f{field}.tif",
        ),
    ],
)
def test_a_plate_map_however_it_names_wells(join, table, ids, pattern):
    assert join(table, ids, pattern) == "p p - - q"


def test_rows_are_joined_on_all_that_is_shared_or_on_what_match_names(join):
    table = "well,site,label / A1,01,p / B1,2,q"
    assert join(table, PLATE, WELLS) == "p - - - -"
    assert join.found.unmatched == ["B1 2"]
    assert join.selected.tolist() == [True, False, False, False, False]
    assert join(table, PLATE, WELLS, match="well") == "p p - q -"
    assert join(table, PLATE, WELLS, match=["row", "column"]) == "p p - q -"
    assert join("column,label / 1,p", PLATE, WELLS) == "p p - p -"
    assert join("Napf,label / A2,p", PLATE, WELLS, match={"well": "Napf"}) == "- - p - -"


def test_several_grids_are_columns_and_merged_cells_fill_their_wells(join, tmp_path):
    book = openpyxl.Workbook()
    for row in (["dose", 1, 2], ["A", 0, 5], [], ["role"], [None, 1, 2], ["A", "p"], ["B"]):
        book.active.append(row)
    book.active.merge_cells("B6:C7")
    book.save(tmp_path / "map.xlsx")
    assert join(tmp_path / "map.xlsx", PLATE, WELLS, label_column="role") == "p p p p -"
    assert join(tmp_path / "map.xlsx", PLATE, WELLS, label_column="dose") == "0 0 5 - -"


@pytest.mark.parametrize(
    "table",
    [
        "Accession Number,label / 00123,p / ab7,q / ,r",
        "Accession No.,label / 123,p / AB7,q",
        "accession,label / 123.0,p / ab7,q",
        "accession,label / 1.23E+02,p / 'ab7,q",
        "id,Accession #,label / 3,123,p / 4,ab7,q",
        "name,AccessionNumber,label / z,123,p / x,ab7,q",
    ],
)
def test_a_hospitals_spreadsheet(join, table):
    assert join(table, STUDIES, tags=ACCESSIONS) == "p p q -"


def test_a_value_with_a_row_of_its_own_is_no_other_rows_near_miss(join):
    assert join("accession,label / 00123,p / 123,q", STUDIES, tags=ACCESSIONS) == "p p - -"
    assert join.found.unmatched == ["123"]


@pytest.mark.parametrize("names", [("x/1.dcm", "x/2.dcm"), ("1", "2")])
def test_ids_beside_metadata_are_paths_where_the_two_agree(join, names):
    table = "id,AccessionNumber,label / {},123,p / {},123,q".format(*names)
    assert join(table, STUDIES, tags=ACCESSIONS) == "p q - -"


@pytest.mark.parametrize(
    ("table", "ids", "expected"),
    [
        ("path,label / x,p / y/,q", STUDIES, "p p q -"),
        ("path,label / /mnt/images/x,p / z/4.dcm,q", STUDIES, "p p - q"),
        ("Folder,label / x,p / y,q", STUDIES, "p p q -"),
        ("study,label / x,p / y,q", STUDIES, "p p q -"),
        ("path,label / s1,p / b,q", ["a/s1/k/1", "a/s2/1", "b/s3/1"], "p - q"),
        ("id,label / 1,p / 2,q", ["1/1.dcm", "1/2.dcm", "2/1.dcm", "3/1.dcm"], "p p q -"),
        ("id,label / 7,p / 8,q / 1,r", ["1/7.png", "1/8.png", "1/9.png"], "p q -"),
    ],
)
def test_a_row_may_name_a_folder(join, table, ids, expected):
    assert join(table, ids) == expected


@pytest.mark.parametrize(
    ("table", "expected"),
    [
        ("image,object,label / a.tif,2,p / b,12.0,q / b.tif,7,r", "- p - q"),
        ("FileName,ObjectNumber,class / a.tif,,p / b.tif,1,q", "p p q -"),
        ("id,label / a.tif@2,p / b@1,q", "- p q -"),
        ("id,object,x,y,label / a.tif@2,2,5,5,p / b.tif@1,1,5,5,", "- p - -"),
        ("path,label / b.tif,p", "- - p p"),
    ],
)
def test_a_row_may_name_an_object(join, table, expected):
    assert join(table, CELLS) == expected


def test_tiles_planes_and_channels_are_named_as_exported(join):
    tiles = ["a.svs@x0y0", "a.svs@x512y0", "b.tif#0@x0y0", "b.tif#1@x0y0", "b.tif#1@x0y9"]
    assert join("id,label / a.svs@x512y0,p / b.tif#1,q / b#0@x0y0,r", tiles) == "- p r q q"
    assert join("id,file,label / b.tif#1@x0y9,b.tif,p / 5,a.svs,q", tiles) == "q q - - p"
    assert join("file,x,y,label / a.svs,512.0,0,p / b.tif,,,q", tiles) == "- p q q q"
    ids, pattern = [f"p1/A0{k}_w*.tif" for k in range(1, 5)], "{plate}/{well}_w{channel}.tif"
    table = "path,label / p1/A01_w*.tif,p / A02_w1.tif,q / A02_w2.tif,q / p1/A03_w2,r"
    assert join(table, ids, pattern) == "p q r -"


def test_only_the_labelled_objects_and_one_of_each_file_are_selected(join):
    ids = [f"{file}.tif@{k}" for file in range(30) for k in range(1, 101)]
    rows = "".join(f" / {file}.tif,{file + 2},p" for file in range(20))
    assert join(f"image,object,label{rows}", ids).count("p") == 20
    assert join.selected.sum() == 40
    edited = "".join(f" / {name},{'p' * name.endswith('@7')}" for name in [*ids, "gone.tif@1"])
    assert join(f"id,label{edited}", ids).count("p") == 30
    assert join.selected.sum() == 60


def test_the_sites_of_a_well_are_a_group_even_with_one_well_for_each_class(join):
    for table in ("well,label / A1,p / B1,q", "well,label,group / A1,p, / B1,q,dish"):
        join(table, PLATE, WELLS)
        assert join.found.units.to_pylist() == ["A1", "A1", "B1"]


def test_a_group_may_be_metadata_or_a_column_that_is_joined_on(join):
    for table in (
        "path,label / A01_s2.tif,p / B01_s1.tif,q",
        "well,site,label / A01,2,p / B01,1,q",
    ):
        assert join(table, PLATE, WELLS, group_column="Well") == "- p - q -"
        assert join.found.table.group.tolist() == ["A01", "B01"]


@pytest.mark.parametrize(
    ("table", "ids", "settings", "message"),
    [
        ("plate,well,label / 1,A1,p / 2,A01,q", PLATE, {}, "row 2 .* row 3 .* if one of 'plate'"),
        ("well,label / Z1,p", PLATE, {}, "the table has 'Z1', and images have well 'A01'"),
        ("compound,label / x,p", PLATE, {}, r"no path column .* metadata \(well, site\)"),
        ("plate,label / 1,p", PLATE, {"match": "plate"}, "labels.match: unknown metadata 'plate'"),
        ("well,label / A1,p", PLATE, {"match": "site"}, "labels.match: unknown column 'site'"),
        ("well,label / A1,p", PLATE, {"group_column": "dish"}, "unknown column 'dish'"),
        ("site,label / 1.23457E+11,p", PLATE, {}, "rounded 1 of the numbers.*'1.23457E"),
        ("site,label / 7,p", ["A01_s07.tif", "A01_s007.tif"], {}, "'7' fits the site '0+7' and"),
        ("path,label / s,p", ["a/s/1.png", "b/s/1.png"], {}, "'s' fits 2 folders"),
        ("path,label / x,p / x/1.dcm,q", STUDIES, {}, "row 2 gives 'x' .* row 3"),
        ("image,object,label / a.tif,1,p / a.tif,2,q", ["a.tif"], {}, "images.objects = true"),
        ("image,object,label / a.tif,1,p / a.tif,1,q", CELLS, {}, "row 2 gives 'a.tif@1'"),
        ("image,object,label / a.tif,big,p", CELLS, {}, "row 2 has the object 'big'"),
        ("well,object,label / A1,1,p", ["A01_s1.tif@1", "A01_s2.tif@1"], {}, "fits both"),
    ],
)
def test_what_is_ambiguous_stops_the_job(join, table, ids, settings, message):
    with pytest.raises(UsageError, match=message):
        join(table, ids, WELLS, **settings)
