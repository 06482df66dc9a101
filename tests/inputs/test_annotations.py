"""QuPath's outlines as labels of tiles and objects."""

import gzip
import json

import numpy as np
import pytest
from skimage.draw import polygon2mask

from texture_core.errors import UsageError
from texture_core.inputs.labels.geojson import COVER, Drawing
from texture_core.inputs.labels.items import Items, SourceInfo
from texture_core.inputs.labels.opening import open_labels
from texture_core.inputs.options import LabelColumns
from texture_core.texts import one_array

TILES = np.array([[x, 0, x + 10, 10] for x in range(0, 50, 10)], float)
CENTRES = np.array([[x, 5, x, 5] for x in range(5, 50, 10)], float)


def ring(left, right, top=0, bottom=10):
    return [[left, top], [right, top], [right, bottom], [left, bottom], [left, top]]


def feature(name, *rings, kind="Polygon", **properties):
    properties |= {"classification": {"name": name} if isinstance(name, str) else name}
    geometry = {"type": kind, "coordinates": list(rings)}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def classes(document, boxes=TILES):
    drawing = Drawing.read("a", json.dumps(document).encode(), boxes is CENTRES)
    return " ".join(name or "-" for name in drawing.classes_of(boxes))


AROUND = feature("T", ring(-5, 55, -5, 15))


@pytest.mark.parametrize("boxes", [TILES, CENTRES])
@pytest.mark.parametrize(
    ("document", "expected"),
    [
        ({"type": "FeatureCollection", "features": [feature("T", ring(0, 23))]}, "T T - - -"),
        (feature("T", ring(-5, 55, -5, 15), ring(10, 20)), "T - T T T"),
        (feature("T", [ring(0, 10)], [ring(30, 40)], kind="MultiPolygon"), "T - - T -"),
        ([feature({"names": ["T", "+"]}, ring(0, 10)), feature(None, ring(0, 50))], "T: + - - - -"),
        ([feature("S", ring(10, 20)), AROUND, feature(None, ring(30, 40))], "T S T T T"),
        ([AROUND, feature("S", ring(10, 40)), feature("T", ring(20, 30))], "T S T S T"),
        ([AROUND, feature("Ignore*", ring(0, 10)), feature("Region*", ring(20, 30))], "- T T T T"),
        ([feature("T", ring(0, 30)), feature("S", ring(20, 50))], "T T - S S"),
        ([feature("T", ring(0, 30)), feature("S", ring(0, 30))], "- - - - -"),
        ([feature("T", ring(0, 14)), feature("T", ring(14, 20))], "T T - - -"),
        (feature(None, ring(0, 50), childObjects=[feature("S", ring(0, 10))]), "S - - - -"),
        (
            [feature("T", [0, 5], [50, 5], kind="LineString"), feature("S", 5, 5, kind="Point")],
            "- - - - -",
        ),
        (feature("T", [[0, 0], [20, 0], [20, 12], [22, 10], [0, 10], [0, 0]]), "T T - - -"),
    ],
)
def test_the_class_that_clearly_covers(document, expected, boxes):
    assert classes(document, boxes) == expected


def test_classified_cells_label_objects_and_leave_tiles_alone():
    document = [AROUND, feature("L", ring(1, 9, 1, 9), objectType="cell")]
    assert (classes(document), classes(document, CENTRES)) == ("T T T T T", "L T T T T")


def test_the_tiles_of_a_map_do_not_override_the_outlines_exported_with_them():
    assert classes([AROUND, feature("L", ring(0, 10, 0, 10), objectType="tile")]) == "T T T T T"


def test_the_cover_is_that_of_a_drawn_mask():
    random = np.random.default_rng(0)
    angles, radii = np.linspace(0, 6.2, 30), random.uniform(80, 190, 30)
    corners = 200 + radii[:, None] * np.column_stack([np.cos(angles), np.sin(angles)])
    mask = polygon2mask((400, 400), corners[:, ::-1] - 0.5)
    shares = mask.reshape(10, 40, 10, 40).mean(axis=(1, 3)).ravel()
    boxes = np.array([[x, y, x + 40, y + 40] for y in range(0, 400, 40) for x in range(0, 400, 40)])
    covered = np.array(classes(feature("T", corners.tolist()), boxes).split()) == "T"
    is_clear = abs(shares - COVER) > 0.01
    assert covered.sum() > 10
    assert (covered == (shares > COVER))[is_clear].all()


def test_a_folder_has_a_file_for_each_slide(tmp_path):
    def write(name, label):
        content = json.dumps([feature(label, ring(10, 20))]).encode()
        (tmp_path / name).write_bytes(gzip.compress(content) if ".gz" in name else content)

    for name, label in (("a.geojson", "T"), ("b.svs - 20x.geojson.gz", "S"), ("q.geojson", "T")):
        write(name, label)
    files = [name for name in ("x/a.svs", "x/b.svs", "x/c.svs") for _ in TILES]
    ids = [f"{name}@x{k % 5}0y0" for k, name in enumerate(files)]
    items = Items(one_array(ids), one_array(files), boxes=np.tile(TILES, (3, 1)))

    labels = open_labels(str(tmp_path), LabelColumns(), SourceInfo(tiles=True))
    found = labels.match(items, examples=items, stack_length=None)
    assert found.table.label.dropna().to_dict() == {1: "T", 6: "S"}
    assert found.unmatched == ["q.geojson"]
    assert np.flatnonzero(labels.selector(items)).tolist() == [0, 1, 5, 6]

    one = open_labels(str(tmp_path / "q.geojson"), LabelColumns(), SourceInfo(tiles=True))
    with pytest.raises(UsageError, match="named after no image"):
        one.check(Items.of_files([]), examples=items, stack_length=None)
    with pytest.raises(UsageError, match=r"images\.tile"):
        open_labels(str(tmp_path), LabelColumns(), SourceInfo())


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('{"features": [', "a.geojson: it cannot be read as GeoJSON"),
        ('{"a.png": "cat"}', "no GeoJSON features"),
        ("[]", "no outline in it has a class"),
        (json.dumps(feature(None, ring(0, 9))), "no outline in it has a class"),
    ],
)
def test_a_file_without_classes_is_refused(tmp_path, text, message):
    (tmp_path / "a.geojson").write_text(text)
    with pytest.raises(UsageError, match=message):
        open_labels(str(tmp_path / "a.geojson"), LabelColumns(), SourceInfo(tiles=True))
