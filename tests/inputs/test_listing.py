import os

import numpy as np
import pytest
import zarr

from texture_core.errors import TextureError
from texture_core.inputs.listing import list_source


def make(root, *names):
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("content")


def listing(source, masks=None, include=(), exclude=()):
    return list_source(str(source), masks and str(masks), include, exclude, "")


def names(*arguments, **options):
    return sorted(listing(*arguments, **options).files["file"])


def test_loops_stores_side_files_and_pipes_are_passed_over(tmp_path):
    source = tmp_path / "source"
    make(
        source, "a/1.png", "a/._1.png", "__MACOSX/1.png", "s.zarr/texture-core.json", "s.zarr/x.png"
    )
    make(tmp_path, "beside.png", "elsewhere/2.png")
    links = {"a/up": source, "a/above": tmp_path, "alias": source / "a", "self": source / "self"}
    for name, target in {**links, "linked": tmp_path / "elsewhere"}.items():
        (source / name).symlink_to(target)
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "elsewhere")
    os.mkfifo(source / "pipe.png")
    assert names(source) == ["a/1.png", "linked/2.png"]
    assert listing(source).unreadable == {}


def test_dangling_links_and_undecodable_names_are_reported(tmp_path):
    make(tmp_path, "1.png", os.fsdecode(b"caf\xe9.png"))
    (tmp_path / "mount").symlink_to(tmp_path / "absent")
    assert sorted(listing(tmp_path).unreadable) == ["caf\\udce9.png", "mount"]


@pytest.mark.parametrize(
    ("include", "exclude", "expected"),
    [
        (["*.png"], [], ["a/1.png", "a/tmp/2.png", "b/3.PNG"]),
        (["**/*.tif"], [], ["4.tif"]),
        (["a/"], ["tmp"], ["a/1.png"]),
        ([], ["a/*", "4.*"], ["b/3.PNG"]),
        (["a\\"], ["a\\1.png"], ["a/tmp/2.png"]),
    ],
)
def test_include_and_exclude(tmp_path, include, exclude, expected):
    make(tmp_path, "a/1.png", "a/tmp/2.png", "b/3.PNG", "4.tif")
    assert names(tmp_path, include=include, exclude=exclude) == expected


def test_a_zarr_image_is_one_file_whose_chunks_are_watched(tmp_path):
    array = zarr.create_array(tmp_path / "a/x.zarr", data=np.ones((4, 4)), chunks=(2, 2))
    before = listing(tmp_path).files
    array[3, 3] = 5
    assert before["file"].tolist() == ["a/x.zarr"]
    assert before["signature"][0] != listing(tmp_path).files["signature"][0]
    assert names(tmp_path / "a/x.zarr") == ["x.zarr"]


def test_one_file_can_be_the_source(tmp_path):
    make(tmp_path, "movie.tif", "other.tif")
    assert names(tmp_path / "movie.tif") == ["movie.tif"]


def test_masks_match_whatever_the_suffix_and_may_lie_inside_the_source(tmp_path):
    make(tmp_path, "a.dcm", "1.2.3", "1.2.4", "b.ome.tif", "two.png", "none.png")
    masks = ("a.png", "a.json", "1.2.3.png", "1.2.4", "b.png", "two.tif", "two.bmp")
    make(tmp_path / "masks", *masks)
    files = listing(tmp_path, tmp_path / "masks").files.set_index("file")
    matched = {"a.dcm": "a.png", "1.2.3": "1.2.3.png", "1.2.4": "1.2.4", "b.ome.tif": "b.png"}
    assert files["mask"].to_dict() == {**matched, "two.png": "", "none.png": ""}
    assert "two.bmp, two.tif" in files.loc["two.png", "mask_problem"]
    with pytest.raises(TextureError, match=r"images\.masks"):
        listing(tmp_path, tmp_path / "absent")


def test_an_unreadable_mask_affects_only_its_image(tmp_path):
    make(tmp_path, "images/a.png", "images/b.png", "images/far/c.png", "masks/a.png")
    for name in ("b.tif", "stray.png", "far"):
        (tmp_path / "masks" / name).symlink_to(tmp_path / "absent")
    assert sorted(listing(tmp_path / "images", tmp_path / "masks").unreadable) == [
        "b.png",
        "far/c.png",
    ]
