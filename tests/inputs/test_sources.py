"""Listing and opening folders, S3 prefixes and stacks, a range at a time."""

import json
import os
import pickle
import random
import shutil
import subprocess
import sys

import boto3
import numpy as np
import pytest
import tifffile
import zarr
from zarr.codecs import Crc32cCodec

from texture_core import locations
from texture_core.errors import ImageError, TextureError, UsageError
from texture_core.inputs.item import Item
from texture_core.inputs.options import ReadOptions
from texture_core.inputs.sources import bucket as bucket_module
from texture_core.inputs.sources import disk, stack_run
from texture_core.inputs.sources.opening import open_source
from texture_core.inputs.sources.source import File
from texture_core.locations import s3

GUIDS = "0A1B2C3D-1111-2222-3333-444455556666", "F9E8D7C6-AAAA-BBBB-CCCC-DDDDEEEEFFFF"


def make(root, *names):
    """Files on a disk, or objects on S3."""
    if isinstance(root, str):
        client, (bucket, prefix) = boto3.client("s3"), locations.split_s3(root)
        for name in names:
            body = b"" if name.endswith("/") else b"content"
            client.put_object(Bucket=bucket, Key=f"{prefix}/{name}", Body=body)
        return
    for name in names:
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text("content")


def opened(location, masks=None, include=(), exclude=(), salt="", **options):
    source = open_source(
        str(location),
        masks=masks and str(masks),
        include=include,
        exclude=exclude,
        options=ReadOptions(**options),
        dicom_tag=None,
        salt=salt,
    )
    return pickle.loads(pickle.dumps(source))


def listing(*arguments, **options):
    return opened(*arguments, **options).list("", None, 10**9)


def files(*arguments, **options):
    return {file.name: file for file in listing(*arguments, **options).files}


def names(*arguments, **options):
    return list(files(*arguments, **options))


def asides(*arguments, **options):
    return {name: file.aside for name, file in files(*arguments, **options).items() if file.aside}


def paired(*arguments, **options):
    return {name: f.mask for name, f in files(*arguments, **options).items() if not f.aside}


def chain(source, start, stop, limit):
    while start is not None:
        part = source.list(start, stop, limit)
        end = part.rest or stop
        assert all(start <= f.name and (end is None or f.name < end) for f in part.files)
        assert part.rest is None or part.rest > start
        yield part
        start = part.rest


def counting(monkeypatch, module, name):
    calls, function = [], getattr(module, name)

    def counted(*arguments, **options):
        calls.append(arguments)
        return function(*arguments, **options)

    monkeypatch.setattr(module, name, counted)
    return calls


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
    for start, stop in [("mount/a.png", "mount/z.png"), ("d", "mount.png")]:
        part = opened(tmp_path).list(start, stop, 9)
        assert "target is missing" in part.fault_over("mount/deep/b.png")
        assert part.fault_over("mount.png") is None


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
    (before,) = listing(tmp_path).files
    array[3, 3] = 5
    assert before.name == "a/x.zarr"
    assert before.signature != listing(tmp_path).files[0].signature
    (tmp_path / "a/x.zarr/c/0/0").unlink()
    (alone,) = listing(tmp_path / "a/x.zarr").files
    assert (alone.name, alone.chunks, alone.layout) == ("x.zarr", before.chunks - 1, before.layout)


def test_one_file_can_be_the_source_or_the_mask_of_all(tmp_path):
    make(tmp_path, "a/movie.tif", "a/other.tif", "dish.png")
    assert names(tmp_path / "a/movie.tif") == ["movie.tif"]
    assert opened(tmp_path / "a/movie.tif").list("n", None, 9).files == []
    assert set(paired(tmp_path / "a", tmp_path / "dish.png").values()) == {"dish.png"}


def test_a_missing_source_or_masks_are_refused_when_they_are_opened(tmp_path):
    make(tmp_path, "images/a.png", "blank/folder/.DS_Store")
    with pytest.raises(TextureError, match=r"cannot list images\.source"):
        opened(tmp_path / "absent")
    with pytest.raises(TextureError, match=r"cannot list images\.masks"):
        opened(tmp_path / "images", tmp_path / "absent")
    with pytest.raises(TextureError, match=r"no files in images\.masks"):
        opened(tmp_path / "images", tmp_path / "blank")
    source = opened(tmp_path / "images")
    (tmp_path / "images").rename(tmp_path / "moved")
    with pytest.raises(TextureError, match=r"cannot list images\.source"):
        source.list("", None, 9)


def test_masks_match_whatever_the_suffix_and_may_lie_inside_the_source(tmp_path):
    make(tmp_path, "a.dcm", "1.2.3", "1.2.4", "b.ome.tif", "two.png", "none.png", "z.png")
    masks = ("a.png", "a.json", "1.2.3.png", "1.2.4", "b.png", "two.tif", "two.bmp", "none/1.png")
    make(tmp_path / "masks", *masks, "z.zarr/zarr.json", "z.zarr/c/0/0")
    matched = {"a.dcm": "a.png", "1.2.3": "1.2.3.png", "1.2.4": "1.2.4", "b.ome.tif": "b.png"}
    matched |= {"z.png": "z.zarr", "two.png": "", "none.png": ""}
    assert paired(tmp_path, tmp_path / "masks") == matched
    found = files(tmp_path, tmp_path / "masks")
    assert "two.bmp, two.tif" in found["two.png"].problem
    assert found["z.png"].chunks == 2


def test_an_unreadable_mask_affects_only_its_image(tmp_path):
    make(tmp_path, "images/a.png", "images/b.png", "images/far/deep/c.png", "masks/a.png")
    for name in ("b.tif", "stray.png", "far"):
        (tmp_path / "masks" / name).symlink_to(tmp_path / "absent")
    assert sorted(listing(tmp_path / "images", tmp_path / "masks").unreadable) == [
        "b.png",
        "far/deep/c.png",
    ]


@pytest.mark.parametrize(
    ("image", "mask"),
    [
        *(
            ("a/x (1).png", f"a/x (1){mark}.tif")
            for mark in ("_mask", "-mask", "_MASKS", "_cp_masks", "_seg", "_mask_1", ".mask")
        ),
        ("1.2.840.17", "1.2.840.17_mask.png"),
        ("x.ome.tif", "x_Simple Segmentation.tif"),
        ("x.tif", "x_nuclei_mask.tif"),
        ("7_image.png", "7_mask.png"),
        ("img_7.png", "mask_7.png"),
        ("images/cat/1.jpg", "masks/cat/1.png"),
        ("set/train/Images/1.png", "set/train/Masks/1_mask.png"),
        ("train_images/1.png", "train_masks/1.png"),
        ("train/1.jpg", "train_masks/1_mask.png"),
        ("cat/1.png", "cat/masks/1.png"),
    ],
)
def test_a_mask_among_the_images_is_set_aside_and_used_on_request(tmp_path, image, mask):
    make(tmp_path, image, mask)
    assert asides(tmp_path) == asides(tmp_path, tmp_path) == {mask: "mask"}
    assert paired(tmp_path) == {image: ""}
    assert paired(tmp_path, tmp_path) == {image: mask}


def test_names_that_only_resemble_masks_and_thumbnails_are_images(tmp_path):
    make(tmp_path, "mask/1.png", "no_mask/1.png", "1.png", "1_no_mask.png", "masks/9.png")
    make(tmp_path, "face/1.png", "face_mask/1.png", "b_mask.png", "b.json", "c/1.png", "c_seg.png")
    make(tmp_path, "left_thumb.png", "left_index.png", "left1.png", "thumbs/9.png")
    assert asides(tmp_path) == {}


def test_masks_are_images_where_include_names_them(tmp_path):
    make(tmp_path, "a.png", "a_mask.png", "images/b.png", "masks/b.png")
    both = ["a_mask.png", "masks/b.png"]
    assert asides(tmp_path, include=["*.png", "*_mask.png", "masks/"]) == {}
    assert list(asides(tmp_path, include=["*.png"], exclude=["a.png"])) == both
    assert list(asides(tmp_path, tmp_path, include=["a*", "images/", "masks/"])) == both


def test_a_marked_mask_is_paired_only_where_that_is_unambiguous(tmp_path):
    make(tmp_path / "images", "1.png", "2.png", "3.png", "4.png", "5.png", "5_left.png")
    marked = ("1_mask.png", "11_mask.png", "2.tif", "2_mask.png", "3_mask.png", "3_mask_1.png")
    make(tmp_path / "masks", *marked, "4_cp_masks.png", "4_seg.npy", "5_left_mask.png")
    found = files(tmp_path / "images", tmp_path / "masks")
    masks = ["1_mask.png", "2.tif", "", "4_cp_masks.png", "", "5_left_mask.png"]
    assert [file.mask for file in found.values()] == masks
    assert found["3.png"].problem == "has several masks: 3_mask.png, 3_mask_1.png"


@pytest.mark.parametrize(
    ("image", "thumbnail"),
    [
        ("a.tif", "a_thumb.jpg"),
        ("a.qptiff", "a_thumb.jpg"),
        ("a.scn", "a_thumb.jpg"),
        ("p_A01_w1.TIF", "p_A01_w1_Thumb.TIF"),
        (f"p_A01_s1_w1{GUIDS[0]}.tif", f"p_A01_s1_w1_thumb{GUIDS[1]}.tif"),
        ("a.png", "thumbnail_a.png"),
        ("cat/a.png", "cat/thumbs/a.jpg"),
        ("images/cat/a.png", "thumbnails/cat/a.png"),
    ],
)
def test_a_thumbnail_is_set_aside_only_beside_its_image(tmp_path, image, thumbnail):
    make(tmp_path, thumbnail, f"p_A01_s1_w12{GUIDS[0]}.tif")
    alone = files(tmp_path)[thumbnail]
    make(tmp_path, image)
    assert (alone.aside, asides(tmp_path)) == ("", {thumbnail: "thumbnail"})
    assert files(tmp_path)[thumbnail].signature != alone.signature


def test_swapped_folders_are_seen_though_their_files_have_equal_times(tmp_path, monkeypatch):
    def at_one_time(path, stat=os.stat, **options):
        times = {"st_mtime_ns": 1, "st_ctime_ns": 1}
        return os.stat_result(tuple(stat(path, **options)), times)

    make(tmp_path, "a/1.png", "b/1.png")
    monkeypatch.setattr(os, "stat", at_one_time)
    before = files(tmp_path)
    assert files(tmp_path) == before != files(tmp_path, salt="other")
    for old, new in ("ac", "ba", "cb"):
        (tmp_path / old).rename(tmp_path / new)
    assert all(file.signature != before[name].signature for name, file in files(tmp_path).items())


def test_a_changed_mask_changes_its_image_alone(tmp_path):
    make(tmp_path, "a.png", "a_mask.png", "b.png", "b_mask.png")
    before = files(tmp_path, tmp_path)
    (tmp_path / "a_mask.png").write_text("redrawn")
    after = files(tmp_path, tmp_path)
    assert [name for name in after if after[name] != before[name]] == ["a.png", "a_mask.png"]


def test_mounts_are_named_in_each_range_under_them(tmp_path, monkeypatch):
    make(tmp_path, "source/a/bound/1.png", "source/a/bound/2.png", "nas/share/3.png", "near/4.png")
    (tmp_path / "source/far").symlink_to(tmp_path / "nas/share")
    (tmp_path / "source/near").symlink_to(tmp_path / "near")
    table = {str(tmp_path / place) for place in ("source/a/bound", "nas")}
    monkeypatch.setattr(disk.DiskTree, "_mount_points", table)
    source = opened(tmp_path / "source")
    assert source.list("", None, 9).mounts == ["a/bound/", "far/"]
    assert source.list("a/bound/2.png", "b", 9).mounts == ["a/bound/"]
    (tmp_path / "nas/share/3.png").unlink()
    assert [source.is_empty(name) for name in ("a/bound/", "far/", "gone/")] == [False, True, True]


def random_names(chance):
    """Names that sort awkwardly: "a" < "a b" < "a.png" < "a/" < "a0" < "a_mask.png"."""
    stems = ["a", "a b", "a-1", "a.b", "a0", "é", "z", "images", "masks"]
    endings = [".png", ".png", "_mask.png", "_thumb.png", ".zarr.png", "-mask.tif", ".txt"]
    found = set()
    for _ in range(30):
        path = "/".join(chance.choices(stems, k=chance.randint(1, 3)))
        if (kind := chance.random()) < 0.25:
            marker = chance.choice(["zarr.json", ".zarray", "texture-core.json"])
            found |= {f"{path}.zarr/{name}" for name in (marker, "c/0/0", "c/0/1", "c/1/0")}
        found |= {path + ending for ending in chance.sample(endings, 1 + (kind < 0.6))}
    return sorted(found)


def assert_any_cuts_give_the_whole(source, chance, rounds):
    whole = source.list("", None, 10**9)
    listed = [file.name for file in whole.files]
    assert listed == sorted(set(listed))
    for round in range(rounds):
        # Some bounds are the names of files that have been deleted since.
        pool = listed + [name[:-2] for name in listed]
        cuts = listed if round == 0 else sorted(set(chance.sample(pool, round - 1)))
        limit = chance.choice([1, 2, 5, 1000])
        ranges = zip(["", *cuts], [*cuts, None], strict=True)
        parts = [part for start, stop in ranges for part in chain(source, start, stop, limit)]
        assert [file for part in parts for file in part.files] == whole.files
        assert {k: v for part in parts for k, v in part.unreadable.items()} == whole.unreadable
        assert all(len(part.files) <= limit + 3 for part in parts)
    return whole


@pytest.mark.parametrize("seed", range(8))
def test_any_cuts_give_the_whole_listing_on_a_disk(tmp_path, seed):
    chance = random.Random(seed)
    make(tmp_path / "source", *random_names(chance))
    make(tmp_path / "masks", *random_names(chance))
    (tmp_path / "source/a.zarr-lost").symlink_to(tmp_path / "absent")
    for masks in (None, tmp_path / "source", tmp_path / "masks"):
        assert_any_cuts_give_the_whole(opened(tmp_path / "source", masks), chance, 5)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(2))
def test_any_cuts_give_the_whole_listing_on_s3(tmp_path, bucket, monkeypatch, seed):
    monkeypatch.setattr(bucket_module, "_PAGE_KEYS", (3, 1000)[seed])
    chance = random.Random(seed)
    keys = random_names(chance)
    make(tmp_path, *keys)
    make(bucket, *keys, "a/", "empty/", "z/._a.png", "__MACOSX/a.png")
    whole = assert_any_cuts_give_the_whole(opened(bucket, bucket), chance, 3)
    local = listing(tmp_path, tmp_path).files
    stamps = {"signature": 0, "own_signature": 0, "layout": 0}  # these depend on the storage
    assert [f._replace(**stamps) for f in whole.files] == [f._replace(**stamps) for f in local]


@pytest.fixture
def listed_keys(monkeypatch):
    """Stands in for S3 with keys that MinIO refuses or that would take long to write."""
    keys, requests = [], []

    def list_s3(location, start_after=""):
        requests.append(start_after)
        return ((key, 1, "tag") for key in keys if key > start_after)

    monkeypatch.setattr(locations, "list_s3", list_s3)
    return keys, requests


def test_a_key_that_cannot_be_fetched_is_unreadable_alone(listed_keys):
    odd = ["/root.png", "a/../up.png", "a//b.png", "a/bell\a.png"]
    listed_keys[0].extend(sorted([*odd, "a/c.png", "a//", "d.png"]))
    whole = assert_any_cuts_give_the_whole(opened("s3://b/p"), random.Random(0), 3)
    assert [file.name for file in whole.files] == ["a/c.png", "d.png"]
    assert sorted(whole.unreadable) == odd


@pytest.mark.parametrize("form", ["flat/{0:06}.png", "{1:05}/{0:06}.png"])
def test_a_range_on_s3_costs_its_own_pages_and_a_few_more(listed_keys, form):
    keys, requests = listed_keys
    keys.extend(form.format(k, k // 7) for k in range(50_000))
    source = opened("s3://b/p")
    requests.clear()
    assert len(source.list(keys[20_000], keys[25_000], 16384).files) == 5000
    assert len(requests) <= 12


def test_a_large_folder_is_scanned_once_an_attempt(tmp_path, monkeypatch):
    monkeypatch.setattr("texture_core.inputs.sources.sorted_names._WORTH_KEEPING", 100)
    for folder in ("images", "masks"):
        make(tmp_path / folder, *(f"{k}.png" for k in range(300)))
    scans = counting(monkeypatch, disk, "_scan")
    source = opened(tmp_path / "images", tmp_path / "masks")
    assert not scans
    assert sum(len(part.files) for part in chain(source, "", None, 50)) == 300
    assert len(scans) == 2
    make(tmp_path, "images/new.png")
    assert "new.png" in names(tmp_path / "images")


def test_folders_outside_a_range_are_not_scanned(tmp_path, monkeypatch):
    make(tmp_path, *(f"{folder}/{k}.png" for folder in "abcde" for k in range(2)))
    scans = counting(monkeypatch, disk, "_scan")
    assert len(opened(tmp_path).list("b/1.png", "c/1.png", 9).files) == 2
    assert [os.path.relpath(place, tmp_path) for (place,) in scans] == [".", "b", "c"]


def test_listing_a_folder_imports_neither_pandas_nor_zarr(tmp_path):
    make(tmp_path, "a/x.zarr/zarr.json", "a/1.png")
    code = (
        "import pickle, sys; pickle.load(sys.stdin.buffer).list('', None, 9);"
        "import texture_core.inputs.sources.opening;"
        "assert not {'pandas', 'zarr'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], input=pickle.dumps(opened(tmp_path)), check=True)


def test_a_file_is_opened_with_its_mask_and_only_an_image_needs_one(tmp_path):
    pages = np.arange(2 * 64, dtype=np.uint8).reshape(2, 8, 8)
    for name, pixels in {"a": pages, "a_mask": np.eye(8, dtype=np.uint8), "b": pages[0]}.items():
        tifffile.imwrite(tmp_path / f"{name}.tif", pixels)
    make(tmp_path, "notes.txt")
    source, found = opened(tmp_path, tmp_path), files(tmp_path, tmp_path)
    with source.open(found["a.tif"]) as image:
        assert (image.count, image.item(1), image.read(1).mask.sum()) == (2, Item("a.tif", 1), 8)
    with source.open(found["notes.txt"]) as notes:
        assert notes.count == 0
    with pytest.raises(ImageError, match="has no mask"), source.open(found["b.tif"]):
        pass
    with opened(tmp_path).open(File("b.tif", 0, 0)) as image:
        assert image.item(0) == Item("b.tif")
        np.testing.assert_array_equal(image.read(0).pixels, pages[0])


def test_landmarks_are_equal_on_a_faithful_copy(tmp_path):
    make(tmp_path, "source/a.zarr/zarr.json", *(f"source/{k}/1.png" for k in "bcdefg"))
    before = opened(tmp_path / "source").landmarks()
    (tmp_path / "source").rename(tmp_path / "original")
    shutil.copytree(tmp_path / "original", tmp_path / "source")
    assert len(before) == 3
    assert opened(tmp_path / "source").landmarks() == before


def stack_of(count):
    return (1 + np.arange(count * 16) % 251).astype(np.uint8).reshape(count, 4, 4)


def read_all(source, file):
    with source.open(file) as run:
        return [run.read(k, run.count) for k in range(run.count)]


@pytest.mark.parametrize(
    ("layout", "firsts"),
    [
        ({"chunks": (1000, 2, 4), "zarr_format": 2}, [0, 1000, 2000]),
        ({"chunks": (2100, 4, 4)}, [0, 1024, 2048, 2100]),
        ({"chunks": (500, 4, 4), "shards": (1500, 4, 4)}, [0, 1024, 1500]),
    ],
)
def test_a_stack_is_listed_in_runs_that_appending_leaves_alone(tmp_path, layout, firsts):
    planes = stack_of(2500)
    array = zarr.create_array(tmp_path, data=planes, **layout)
    source = opened(tmp_path)
    runs = assert_any_cuts_give_the_whole(source, random.Random(0), 4).files
    assert [run.name for run in runs] == [f"{first:012}" for first in firsts]
    assert [item for run in runs for item in source.expected(run)] == list(map(Item, range(2500)))
    read = [plane.pixels for run in runs for plane in read_all(source, run)]
    np.testing.assert_array_equal(read, planes)
    array.append(planes[:10])
    after = listing(tmp_path).files
    assert (after[:-1], after[-1].items) == (runs[:-1], runs[-1].items + 10)


def test_a_range_of_a_long_stack_looks_only_at_its_own_chunks(tmp_path, monkeypatch):
    array = zarr.create_array(tmp_path, shape=(10**7, 4, 4), chunks=(5000, 4, 4), dtype="u1")
    array[9_000_001] = 7
    source, stats = opened(tmp_path), counting(monkeypatch, disk, "stat_on_disk")
    opens = counting(monkeypatch, zarr, "open")
    part = source.list(f"{9_000_000:012}", None, 10_000)
    assert (part.rest, len(stats)) == (f"{9_010_000:012}", 2)
    assert [run.chunks for run in part.files] == [1] * 5 + [0] * 5
    with source.open(File(part.files[0].name, 0, 0, items=2)) as run:
        assert (run.item(1), run.read(1).pixels.max()) == (Item(9_000_001), 7)
    assert not opens


def test_a_stack_of_masks_is_signed_and_read_with_its_images(tmp_path):
    planes, images, masks = stack_of(12), tmp_path / "stack.zarr", tmp_path / "masks.zarr"
    zarr.create_array(images, data=planes, chunks=(4, 4, 4))
    array = zarr.create_array(masks, data=1 + planes % 2, chunks=(5, 4, 4))
    source, before = opened(images, masks, mask_value=2), listing(images, masks).files
    read = [plane.mask for run in before for plane in read_all(source, run)]
    np.testing.assert_array_equal(read, planes % 2)
    with pytest.raises(ImageError, match=r"images\.mask_value"):
        read_all(opened(images, masks), before[0])
    array[0] = 0
    after = listing(images, masks).files
    assert [old == new for old, new in zip(before, after, strict=True)] == [False, False, True]
    array.resize((11, 4, 4))
    with pytest.raises(UsageError, match="has shape"):
        opened(images, masks)
    with pytest.raises(UsageError, match="do not apply"):
        opened(images, include=["*.png"])


def test_a_damaged_or_vanished_chunk_of_a_stack_is_never_read_as_blank(tmp_path):
    planes = stack_of(6)
    planes[:2, :2] = 0  # Zarr does not store a blank chunk, and that is no fault
    zarr.create_array(tmp_path, data=planes, chunks=(2, 2, 4), compressors=[Crc32cCodec()])
    source = opened(tmp_path)
    sparse, lost, damaged = source.list("", None, 9).files
    (tmp_path / "c/1/0/0").unlink()
    (tmp_path / "c/2/0/0").write_bytes(b"")
    assert len(read_all(source, sparse)) == 2
    with pytest.raises(OSError, match="vanished"):
        read_all(source, lost)
    with pytest.raises(ImageError, match="damaged"):
        read_all(source, damaged)
    now = listing(tmp_path).files[1]
    assert (now.chunks, now.layout) == (lost.chunks - 1, lost.layout)


def test_a_deep_chunk_is_decoded_once_for_its_runs_unless_it_changes(tmp_path, monkeypatch):
    planes = stack_of(4000)
    array = zarr.create_array(tmp_path, data=planes, chunks=planes.shape)
    source, decoded = opened(tmp_path), counting(monkeypatch, stack_run, "checking_chunks")
    runs = source.list("", None, 9999).files
    read = [plane.pixels for run in runs for plane in read_all(source, run)]
    np.testing.assert_array_equal(read, planes)
    assert len(decoded) == 1
    array[3999] = 0
    assert not read_all(source, runs[-1])[-1].pixels.any()


def test_a_chunk_behind_a_broken_link_is_not_taken_for_a_blank_one(tmp_path):
    zarr.create_array(tmp_path, data=stack_of(4), chunks=(2, 4, 4))
    shutil.rmtree(tmp_path / "c/1")
    (tmp_path / "c/1").symlink_to(tmp_path / "absent")
    with pytest.raises(TextureError, match="c/1/0/0 in the stack: a symbolic link"):
        listing(tmp_path)


def test_a_stack_whose_chunks_are_nested_without_saying_so(tmp_path):
    planes, nested = stack_of(4), {"name": "v2", "separator": "/"}
    array = zarr.create_array(
        tmp_path, data=planes, chunks=(2, 4, 4), zarr_format=2, chunk_key_encoding=nested
    )
    metadata = json.loads((tmp_path / ".zarray").read_text())
    del metadata["dimension_separator"]
    (tmp_path / ".zarray").write_text(json.dumps(metadata))
    first, second = listing(tmp_path).files
    read = [plane.pixels for plane in read_all(opened(tmp_path), second)]
    np.testing.assert_array_equal(read, planes[2:])
    array[0] = 9
    assert [run in (first, second) for run in listing(tmp_path).files] == [False, True]


def test_layouts_keep_the_values_that_released_stores_hold(tmp_path):
    zarr.create_array(tmp_path, data=stack_of(4), chunks=(2, 2, 4))
    assert [(run.chunks, run.layout) for run in listing(tmp_path).files] == [(2, 874389195)] * 2


@pytest.mark.slow
def test_a_stack_a_zarr_image_and_one_file_on_s3(tmp_path, bucket):
    planes = stack_of(24)
    zarr.create_array(tmp_path / "stack.zarr", data=planes, chunks=(2, 4, 4))
    zarr.create_array(tmp_path / "one.zarr", data=planes[0])
    tifffile.imwrite(tmp_path / "one.tif", planes[0])
    for path in filter(os.path.isfile, tmp_path.rglob("*")):
        s3.write(f"{bucket}/{path.relative_to(tmp_path)}", path.read_bytes())
    for name, count in {"stack.zarr": 24, "one.zarr": 1, "one.tif": 1}.items():
        source = opened(f"{bucket}/{name}")
        found = [file for part in chain(source, "", None, 5) for file in part.files]
        assert [file.chunks for file in found] == [f.chunks for f in listing(tmp_path / name).files]
        read = [plane.pixels for file in found for plane in read_all(source, file)]
        np.testing.assert_array_equal(read, planes[:count])
        assert source.landmarks()
