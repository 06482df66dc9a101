"""Tiles, the levels of pyramids and the fields of plates, through `read_images`."""

import shutil

import numpy as np
import pytest
import tifffile
import zarr
from PIL import Image
from scipy.ndimage import gaussian_filter

from texture_core import read_images
from texture_core.errors import ImageError
from texture_core.inputs.images.formats import regions
from texture_core.inputs.images.tiles import is_blank, level_of
from texture_core.store.backend import Files

RANDOM = np.random.default_rng(0)
RGB = RANDOM.integers(0, 256, (200, 300, 3), np.uint8)
STAINS = RANDOM.integers(0, 4096, (2, 3, 200, 300), np.uint16)
TILED = {"tile": (48, 80), "compression": "zlib"}


def assert_tiles_are_crops(path, scale=1, **options):
    """Compared with the same level decoded whole, which the limit forbids for the tiles."""
    wholes = list(read_images(path, **options))
    tiles = list(read_images(path, tile=64, max_pixels=64 * 64, **options))
    assert len(tiles) == len(wholes) * {1: 15, 2: 4}[scale]
    for tile in tiles:
        whole, (left, top, right, bottom) = (
            wholes[tile.index or 0],
            np.array(tile.part[3:7]) // scale,
        )
        np.testing.assert_array_equal(tile.pixels, whole.pixels[..., top:bottom, left:right])
    return wholes


def ome_zarr(path, values, levels=2):
    group = zarr.create_group(path)
    for k in range(levels):
        group.create_array(str(k), data=values[..., :: 2**k, :: 2**k], chunks=(1, 1, 70, 90))
    datasets = [{"path": str(k)} for k in range(levels)]
    group.attrs["ome"] = {"multiscales": [{"axes": list("tcyx"), "datasets": datasets}]}
    return path


@pytest.mark.parametrize(
    "layout",
    [
        {},
        TILED,
        {"tile": (48, 80)},
        {"tile": (48, 80), "compression": "jpeg"},
        {"rowsperstrip": 7, "compression": "lzw", "predictor": True},
        {"rowsperstrip": 16, "compression": "jpeg"},
        {"planarconfig": "separate"},
        {"planarconfig": "separate", **TILED},
    ],
)
def test_a_tiff_is_read_region_by_region(tmp_path, layout, monkeypatch):
    monkeypatch.setattr(regions, "_LEAST_COLUMNS", 20)
    monkeypatch.setattr(regions, "_KEPT_BYTES", 30_000)
    pixels = np.moveaxis(RGB, 2, 0) if "planarconfig" in layout else RGB
    tifffile.imwrite(tmp_path / "a.tif", pixels, photometric="rgb", **layout)
    assert_tiles_are_crops(tmp_path / "a.tif")


@pytest.mark.parametrize("order", "CF")
def test_an_array_is_read_region_by_region(tmp_path, order):
    np.save(tmp_path / "a.npy", np.asarray(STAINS[0], order=order))
    assert_tiles_are_crops(tmp_path / "a.npy")


@pytest.mark.parametrize("kind", ["ome", "shaped", "zarr"])
def test_a_pyramid_of_channels_is_read_at_any_level(tmp_path, kind):
    path = tmp_path / "a"
    if kind == "zarr":
        ome_zarr(path, STAINS)
    else:
        with tifffile.TiffWriter(path, ome=kind == "ome") as file:
            options = {"photometric": "minisblack", "metadata": {"axes": "TCYX"}, **TILED}
            file.write(STAINS, subifds=1, **options)
            file.write(STAINS[..., ::2, ::2], subfiletype=1, **options)
    assert_tiles_are_crops(path, channel=[2, 0])
    wholes = assert_tiles_are_crops(path, 2, channel=[2, 0], level=1)
    np.testing.assert_array_equal(wholes[1].pixels, STAINS[1, [2, 0], ::2, ::2])
    with pytest.raises(ImageError, match=r"no level 2.* 0 \(300 x 200\), 1 \(150 x 100\)"):
        next(read_images(path, channel=0, level=2))


@pytest.mark.parametrize("kind", ["svs", "flagged", "unflagged", "below", "described"])
def test_a_slide_has_its_levels_and_no_photograph(tmp_path, kind):
    plain = {"metadata": {} if kind == "described" else None}
    svs = {"description": "Aperio Image Library v1"} if kind == "svs" else {}
    with tifffile.TiffWriter(tmp_path / "a") as file:
        file.write(RGB, subifds=int(kind == "below"), **TILED, **plain, **svs)
        if svs:
            file.write(RGB[::4, ::4], **plain, **svs)
        flag = int(kind not in ("svs", "unflagged"))
        file.write(RGB[::2, ::2], subfiletype=flag, **TILED, **plain, **svs)
        if svs:
            file.write(RGB[:80, :80], subfiletype=1, description="Aperio\nlabel 80x80", **plain)
    assert len(assert_tiles_are_crops(tmp_path / "a")) == 1
    (whole,) = assert_tiles_are_crops(tmp_path / "a", 2, level=1)
    np.testing.assert_array_equal(np.moveaxis(whole.colour, 0, 2), RGB[::2, ::2])
    with pytest.raises(ImageError, match="no level 2"):
        next(read_images(tmp_path / "a", level=2))
    with pytest.raises(ImageError, match=r"set images\.tile"):
        next(read_images(tmp_path / "a", max_pixels=1000))


def test_other_formats_are_turned_upright_and_then_cut(tmp_path):
    exif = Image.Exif()
    exif[274] = 6
    Image.fromarray(RGB[..., 0]).save(tmp_path / "a.png", exif=exif)
    *_, last = read_images(tmp_path / "a.png", tile=64)
    assert last.part[1:7] == (128, 256, 128, 256, 192, 300)
    np.testing.assert_array_equal(last.pixels, np.rot90(RGB[..., 0], -1)[256:, 128:192])


@pytest.mark.parametrize(("step", "limit"), [(1, 10**6), (1, 64 * 64), (10, 10**6)])
def test_a_mask_of_any_scale_chooses_the_tiles(tmp_path, step, limit):
    mask = np.zeros((200, 300), np.uint8)
    mask[:70, :100], mask[:30, :100] = 1, 2
    tifffile.imwrite(tmp_path / "a.tif", RGB, **TILED)
    tifffile.imwrite(tmp_path / "mask.tif", mask[::step, ::step], **TILED)
    options = {"mask": tmp_path / "mask.tif", "tile": 64, "max_pixels": limit}
    tiles = {tile.part[1:3]: tile.mask for tile in read_images(tmp_path / "a.tif", **options)}
    assert list(tiles) == [(0, 0), (64, 0), (0, 64), (64, 64)]
    assert tiles[0, 0] is None
    np.testing.assert_array_equal(tiles[64, 64], mask[64:128, 64:128] > 0)

    tifffile.imwrite(tmp_path / "mask.tif", mask[:100], **TILED)
    with pytest.raises(ImageError, match="differs"):
        next(read_images(tmp_path / "a.tif", **options))


def camera(level, noise, dtype=np.uint8, signal=0):
    values = np.reshape(level, (-1, 1, 1)) + signal + RANDOM.normal(0, noise, (1, 256, 256))
    return values.clip(0, 255 if dtype == np.uint8 else None).astype(dtype)


FIBRES = gaussian_filter(RANDOM.normal(0, 70, (256, 256)), 3)
CELL = np.pad(np.ones((12, 12)), 122)
UNSCANNED = np.arange(256) < 100


@pytest.mark.parametrize(
    ("tile", "blank"),
    [
        (camera([244, 241, 243], 2), True),
        (camera([244, 241, 243], 2, signal=-200 * CELL), True),
        (np.where(UNSCANNED, 0, camera([244, 241, 243], 2)), True),
        (camera(3, 1.5), True),
        (camera(110, 6, np.uint16), True),
        (camera(0.02, 0.005, np.float32), True),
        (camera(77, 0), True),
        (camera([238, 232, 236], 1, signal=FIBRES), False),
        (camera([240, 218, 230], 2), False),
        (camera(110, 6, np.uint16, signal=15 * CELL), False),
        (np.concatenate([camera(110, 6, np.uint16, signal) for signal in (0, 50 * CELL)]), False),
        (camera(128, 2), False),
        (camera(20, 1) * (CELL > 0), False),
        (camera(3000, 40, np.uint16), False),
        (np.where(UNSCANNED, 0, camera(128, 0)), False),
        (np.where(CELL, 255, camera(3, 1.5)), False),
    ],
)
def test_glass_and_darkness_are_blank_but_pale_tissue_and_a_dim_cell_are_not(tile, blank):
    assert is_blank(tile, lambda: level_of(tile[..., 128:])) == blank


@pytest.mark.parametrize(
    ("dtype", "ground", "squares"),
    [
        ("u1", (255, 0), (150, 40)),
        ("u1", (0, 0), (150, 40)),
        ("u1", (238, 6), (200, 25)),
        ("u1", (3, 1), (20, 3)),
        ("u2", (60000, 500), (30000, 9000)),
        ("u2", (100, 5), (300, 15)),
        ("u2", (0, 0), (200, 14)),
        ("f4", (0.95, 0.01), (0.5, 0.2)),
        ("f4", (0.01, 0.003), (0.06, 0.01)),
    ],
)
def test_squares_are_kept_and_their_ground_is_not(tmp_path, dtype, ground, squares):
    """Each is a mean and the spread of its noise."""
    values = RANDOM.normal(*ground, (256, 320))
    values[64:192, 128:192] = RANDOM.normal(*squares, (128, 64))
    values = values.clip(0, 255 if dtype == "u1" else 65535)
    tifffile.imwrite(tmp_path / "a.tif", values.astype(dtype))
    tiles = read_images(tmp_path / "a.tif", tile=64)
    assert [(tile.part.x, tile.part.y) for tile in tiles] == [(128, 64), (128, 128)]


def test_a_dark_slide_may_be_gray_in_places(tmp_path):
    values = RANDOM.normal(4, 1, (128, 192, 1)).clip(0).astype(np.uint8).repeat(3, axis=2)
    values[:64, :64] = RGB[:64, :64]
    tifffile.imwrite(tmp_path / "a.tif", values)
    assert len(list(read_images(tmp_path / "a.tif", tile=64))) == 1


@pytest.mark.usefixtures("in_process")
def test_a_damaged_well_costs_only_its_own_fields(project):
    plate, wells = project.folder / "plate.zarr", ["A/1", "A/2", "B/10"]
    layout = {"wells": [{"path": well} for well in wells]}
    zarr.create_group(plate, attributes={"ome": {"plate": layout}})
    for k, well in enumerate(wells):
        fields = {"images": [{"path": "0"}, {"path": "1"}]}
        zarr.create_group(plate / well, attributes={"ome": {"well": fields}})
        for field in (0, 1):
            ome_zarr(plate / well / str(field), STAINS[field, k][None, None, :40, :40], levels=1)
    assert len({plane.image for plane in read_images(plate)}) == 6
    shutil.rmtree(plate / "A/2")
    (plate / "A/1/1/0/c/0/0/0/0").write_bytes(b"noise")

    project.configure(images={"source": "plate.zarr"}, labels=None).run(status=3)
    items, errors = project.open().items(), project.open().errors()
    assert items[["well", "field"]].agg("/".join, axis=1).to_dict() == {
        "plate.zarr#0": "A01/0",
        "plate.zarr#4": "B10/0",
        "plate.zarr#5": "B10/1",
    }
    assert errors["cause"].str[:8].tolist() == ["well A01", "well A02", "well A02"]


def test_a_slide_on_s3_is_not_fetched_whole(tmp_path, bucket, proxy):
    pixels = np.tile(RGB, (40, 4, 1))
    tifffile.imwrite(tmp_path / "a.tif", pixels, tile=(256, 256))
    Files.at(bucket).write("a.tif", (tmp_path / "a.tif").read_bytes())
    tile = next(read_images(f"{bucket}/a.tif", tile=256))
    np.testing.assert_array_equal(np.moveaxis(tile.colour, 0, 2), pixels[:256, :256])
    assert proxy.downloaded() < pixels.nbytes / 2
