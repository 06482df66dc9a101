"""What a pattern reads from names, and how files are listed as the channels of one image."""

import random
import re

import numpy as np
import pytest
import tifffile
import zarr

from tests.inputs.test_sources import GUIDS, chain, counting, files, make, opened, paired
from texture_core import locations
from texture_core.errors import ImageError, UsageError
from texture_core.inputs.sources import joining
from texture_core.inputs.sources.name_pattern import NamePattern
from texture_core.job.schema import Job

WELLS = "{well}_w{channel}.tif"


@pytest.mark.parametrize(
    ("pattern", "name", "parts"),
    [
        ("{well}_s{site}.tif", "a/b/A01_s12.TIF", {"well": "A01", "site": "12"}),
        ("{row}{column}.png", "AB007.png", {"row": "AB", "column": "007"}),
        ("{row:3}{column:3}*.png", "001002-1.png", {"row": "001", "column": "002"}),
        ("{plate}/*/{well}.png", "top/p1/day/B2.png", {"plate": "p1", "well": "B2"}),
        (r"{plate}\{well}.png", "p1/B2.png", {"plate": "p1", "well": "B2"}),
        ("{plate}_{well}.png", "week_2_A-1.png", {"plate": "week_2", "well": "A-1"}),
        ("{patient}_{view}.png", "p7_left_2.png", {"patient": "p7", "view": "left_2"}),
        ("{patient}_*", "p7_left_2.png", {"patient": "p7"}),
        ("*_{view}.png", "p7_left_2.png", {"view": "2"}),
        ("{well}/{well}.png", "A1/A1.png", {"well": "A1"}),
        ("{well}/{well}.png", "A1/A2.png", {}),
        ("{well}(fld {site}).{{a}}", "A - 1(fld 2).{a}", {"well": "A - 1", "site": "2"}),
        ("{plate}/{well}.png", "B2.png", {}),
        ("{well}.png", "B2xpng", {}),
    ],
)
def test_parts_are_read_from_the_end_of_a_path(pattern, name, parts):
    assert NamePattern(pattern).metadata(name) == parts


@pytest.mark.parametrize(
    ("pattern", "name", "place"),
    [
        ("{name}_w{channel}.tif", "my_well_w1.tif", ("my_well_w*.tif", "1")),
        ("{name}_{channel}.tif", "a_b_DAPI.tif", ("a_b_*.tif", "DAPI")),
        ("{name}_{channel}.tif", "a_Texas Red.tif", ("a_*.tif", "Texas Red")),
        ("{channel}/{well}_{channel}.tif", "p/GFP/A1_GFP.tif", ("p/*/A1_*.tif", "GFP")),
        ("{name}.{channel}", "a.c01", ("a.*", "c01")),
    ],
)
def test_a_channel_is_one_word_where_it_can_be(pattern, name, place):
    assert NamePattern(pattern).place(name) == place


@pytest.mark.parametrize(
    ("images", "message"),
    [
        ({"pattern": "*.tif"}, "parts in braces"),
        ({"pattern": r"(?P<well>[A-H]\d{2}).tif"}, "not a regular expression"),
        ({"pattern": "{well.tif"}, "parts in braces"),
        ({"pattern": "w{channel}*.tif"}, "{channel:1}"),
        ({"pattern": "{plate}/**/{well}.tif"}, "one * for each folder"),
        ({"pattern": "{Modality}.dcm", "tags": "Modality"}, "both a part"),
        ({"pattern": WELLS, "channel": ["1", "01"]}, "twice"),
    ],
)
def test_a_doubtful_setting_is_refused(images, message):
    with pytest.raises(UsageError, match=re.escape(message)):
        Job.from_table({"store": "s", "images": {"source": "i", **images}}, "")


LAYOUTS = {
    "{well}_w{channel}.tif": "{well}_w{channel}.tif",
    "ch{channel}-{well}.tif": "ch{channel}-{well}.tif",
    "{channel}_{well}.tif": "{channel}_{well}.tif",
    "{well}_w{channel:1}*.tif": "{well}_w{channel}{junk}.tif",
    "c{channel}/{well}.tif": "c{channel}/{well}.tif",
    "{channel}/day/{well}.tif": "{channel}/day/{well}.tif",
}


def random_plates(root, layout, seed):
    """Makes the files, and returns each name that must be listed with its channels' files."""
    rng, expected = random.Random(seed), {}
    for folder in ("", "ch/", "p.1/", "p.1/q/"):
        for well in rng.sample(["A", "A1", "A10", "A!", "B", "~", " ", "ch", "é"], 4):
            image = folder + layout.format(well=well, channel="*", junk="")
            expected[image] = [
                folder + layout.format(well=well, channel=channel, junk=rng.randrange(99))
                for channel in "123"
            ]
        strays = ["ch.txt", "ch!.txt", "ch2-.txt", "A_w.txt", "A_w2.txt", "c2/a.txt", "z"]
        expected |= {folder + stray: [] for stray in rng.sample(strays, 3)}
    make(root, *(path for name, paths in expected.items() for path in paths or [name]))
    return dict(sorted(expected.items())), rng


def assert_listed_in_any_ranges(root, pattern, seed):
    expected, rng = random_plates(root, LAYOUTS[pattern], seed)
    bounds = [*expected, *(path for paths in expected.values() for path in paths)]
    for limit in (1, 5, 1000):
        source, cuts = opened(root, pattern=pattern), sorted(rng.sample(bounds, 6))
        ranges = zip(["", *cuts], [*cuts, None], strict=True)
        found = [f for span in ranges for part in chain(source, *span, limit) for f in part.files]
        assert [(f.name, f.members.splitlines()) for f in found] == list(expected.items())


@pytest.mark.parametrize("pattern", LAYOUTS)
@pytest.mark.parametrize("long", [2, 64])
def test_any_ranges_list_each_image_once_with_all_its_files(tmp_path, monkeypatch, pattern, long):
    monkeypatch.setattr(joining, "_LONG", long)
    monkeypatch.setattr(joining, "_LONG_RUNS", joining.LargeFolders(long))
    assert_listed_in_any_ranges(tmp_path, pattern, long)


@pytest.mark.parametrize("pattern", ["ch{channel}-{well}.tif", "c{channel}/{well}.tif"])
def test_the_same_on_s3(bucket, pattern):
    assert_listed_in_any_ranges(bucket, pattern, 0)


def test_joining_costs_no_more_requests(bucket, monkeypatch):
    make(bucket, *(f"ch{channel}-{well}.tif" for channel in "12" for well in range(9)))
    source = opened(bucket, pattern="ch{channel}-{well}.tif")
    requests = counting(monkeypatch, locations, "list_s3")
    assert len(source.list("", None, 99).files) == 9
    assert len(requests) == 1


def test_an_image_needs_one_file_for_each_wanted_channel(tmp_path):
    make(tmp_path, "A_w1a.tif", "A_w2b.tif", "A_w3c.tif", "B_w1d.tif", "D_w3.tif", "other.tif")
    make(tmp_path, "C_w1e.tif", "C_w2f.tif", "C_w2g.tif")
    found = files(tmp_path, pattern="{well}_w{channel:1}*.tif", channel=("2", "01"))
    assert found["A_w*.tif"].members == "A_w2b.tif\nA_w1a.tif"
    assert {name: file.problem.split(";")[0] or file.aside for name, file in found.items()} == {
        "A_w*.tif": "",
        "A_w3c.tif": "channel",
        "B_w*.tif": "has no file for channel 2, only for 1",
        "C_w*.tif": "has several files for channel 2 (C_w2f.tif, C_w2g.tif)",
        "D_w*.tif": "has no file for channel 01, only for 3",
        "D_w3.tif": "channel",
        "other.tif": "its name does not fit images.pattern ({well}_w{channel:1}*.tif)",
    }


def test_thumbnails_masks_and_excluded_files_are_no_channels(tmp_path):
    images = [f"A_w{k + 1}{guid}.tif" for k, guid in enumerate(GUIDS)]
    thumbnail, mask = f"A_w1_thumb{GUIDS[1]}.tif", f"A_w2{GUIDS[1]}_cp_masks.tif"
    make(tmp_path, *images, thumbnail, mask, "A_w3.tif", "A_w1.xml")
    found = files(tmp_path, pattern="{well}_w{channel:1}*.*", exclude=["*_w3.tif"])
    assert found["A_w*.*"].members.splitlines() == images
    assert {name: file.aside for name, file in found.items() if not file.members} == {
        thumbnail: "thumbnail",
        mask: "mask",
        "A_w1.xml": "",
    }


@pytest.mark.parametrize("beside", [False, True])
@pytest.mark.parametrize(
    "names",
    [
        ["A_s1_w2_cp_masks.png", "A_s1_w2_seg.npy"],
        ["A_s1_w2_seg.npy"],
        ["A_s1_w1_mask.tif", "A_s1_w3_mask.tif"],
        ["A_s1_w3_mask.tif"],
        ["A_s1_mask.png"],
    ],
)
def test_a_mask_is_named_after_one_channel_or_after_none(tmp_path, names, beside):
    images = tmp_path / "images"
    masks = images if beside else tmp_path / "masks"
    make(images, *(f"A_s1_w{channel}.tif" for channel in "123"))
    make(masks, *names, "A_s10_mask.png")
    assert paired(images, masks, pattern=WELLS, channel=("1", "2")) == {"A_s1_w*.tif": names[0]}


def test_masks_of_channels_in_folders(tmp_path):
    make(
        tmp_path, *(f"{folder}/{well}.tif" for folder in ("DAPI", "GFP", "masks") for well in "AB")
    )
    found = paired(tmp_path, tmp_path / "masks", pattern="{channel}/{well}.tif")
    assert found == {"*/A.tif": "A.tif", "*/B.tif": "B.tif"}


def test_two_channels_with_a_mask_each_are_an_error(tmp_path):
    make(tmp_path, "A_w1.tif", "A_w2.tif", "A_w1_mask.tif", "A_w2_mask.tif")
    assert "several masks" in files(tmp_path, tmp_path, pattern=WELLS)["A_w*.tif"].problem


def test_a_link_to_nothing_makes_its_image_unreachable(tmp_path):
    make(tmp_path, "A_w1.tif")
    (tmp_path / "A_w2.tif").symlink_to("gone")
    listing = opened(tmp_path, pattern=WELLS).list("", None, 9)
    assert (listing.files, list(listing.unreadable)) == ([], ["A_w*.tif"])


def test_so_does_a_channels_folder_that_cannot_be_read(tmp_path):
    make(tmp_path, "DAPI/A.tif")
    (tmp_path / "GFP").symlink_to("gone")
    source = opened(tmp_path, pattern="{channel}/{well}.tif", channel=("DAPI", "GFP"))
    listing = source.list("", None, 9)
    assert (listing.files, list(listing.unreadable)) == ([], ["*/A.tif", "GFP"])


def planes_of(location, pattern=WELLS, **options):
    source = opened(location, pattern=pattern, **options)
    (file,) = (file for file in source.list("", None, 9).files if not file.aside)
    with source.open(file) as found:
        return {found.item(k).id: found.read(k) for k in range(found.count)}


def test_the_files_planes_are_stacked_in_order(tmp_path):
    values = np.arange(3 * 2 * 5 * 6, dtype=np.uint16).reshape(3, 2, 5, 6)
    for channel, stack in zip((1, 2, 10), values, strict=True):
        tifffile.imwrite(tmp_path / f"A_w{channel}.tif", stack, photometric="minisblack")
    for location in (tmp_path, tmp_path / "A_w2.tif"):
        planes = planes_of(location)
        assert list(planes) == ["A_w*.tif#0", "A_w*.tif#1"]
        np.testing.assert_array_equal(planes["A_w*.tif#1"].pixels, values[:, 1])
        assert planes["A_w*.tif#1"].metadata == {"well": "A"}
    one = planes_of(tmp_path, channel="2")["A_w*.tif#0"]
    np.testing.assert_array_equal(one.pixels, values[1, 0])


def test_channels_may_be_zarr_images(tmp_path):
    for channel in (1, 2):
        zarr.create_array(tmp_path / f"A_w{channel}.zarr", data=np.full((5, 6), channel, np.uint8))
    (plane,) = planes_of(tmp_path, "{well}_w{channel}.zarr").values()
    assert plane.pixels[:, 0, 0].tolist() == [1, 2]


def test_the_channel_at_fault_is_named(tmp_path):
    tifffile.imwrite(tmp_path / "A_w1.tif", np.ones((5, 6), np.uint8))
    tifffile.imwrite(tmp_path / "A_w2.tif", np.ones((5, 7), np.uint8))
    with pytest.raises(ImageError, match="2 has 1 plane of 7 x 5 pixels"):
        planes_of(tmp_path)
    (tmp_path / "A_w2.tif").write_bytes(b"")
    with pytest.raises(ImageError, match=r"^channel 2: "):
        planes_of(tmp_path)
