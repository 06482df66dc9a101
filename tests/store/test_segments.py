"""Segments are packed by hand, so Zarr itself is the judge of them."""

from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np
import pytest
import zarr

from texture_core.errors import DamagedStoreError
from texture_core.store import segments
from texture_core.store.backend import Files
from texture_core.store.overlay import Overlay
from texture_core.store.places import SegmentWriter
from texture_core.store.segments import PIXELS, Segment, segment_paths, write_segment

DTYPES = ["bool", "u1", "i1", "u2", ">u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", ">f4", "f8"]
ROWS = "features/family"


@pytest.fixture(autouse=True)
def small_chunks(monkeypatch):
    monkeypatch.setattr(segments, "_CHUNK_PIXELS", 64)


def noise(chance, dtype, *shape):
    """Any bits at all, and so not-a-numbers too."""
    if dtype == "bool":
        return chance.random(shape) < 0.5
    return np.frombuffer(chance.bytes(np.prod(shape) * np.dtype(dtype).itemsize), dtype).reshape(
        shape
    )


def read(files, column, name, starts, length=1):
    values, places = Segment(files, column, name).read(np.array(starts), length)
    return np.stack([values[place : place + length] for place in places])


@pytest.mark.parametrize("dtype", DTYPES)
@pytest.mark.parametrize("column", [PIXELS, ROWS])
def test_zarr_and_any_partial_read_give_what_was_written(tmp_path, column, dtype):
    files, chance = Files.at(str(tmp_path)), np.random.default_rng(DTYPES.index(dtype))
    for count in (1, 16, 64, 65, int(chance.integers(700, 1500))):
        width = () if column == PIXELS else (int(chance.integers(1, 9)),)
        values = noise(chance, dtype, count, *width)
        name = write_segment(files, column, values)
        stored = zarr.open_array(tmp_path / column / str(name), mode="r")[:]
        assert stored.dtype.name == values.dtype.name
        np.testing.assert_array_equal(stored, values)

        for length in (1, min(count, 70), count):
            starts = [*chance.integers(count - length + 1, size=2), count - length]
            for some in (starts, starts[:1], [0]):
                expected = [values[start : start + length] for start in some]
                np.testing.assert_array_equal(read(files, column, name, some, length), expected)


@dataclass(frozen=True)
class Counting(Overlay):
    whole_reads: list = field(default_factory=list)

    def read(self, path):
        self.whole_reads.append(path)
        return super().read(path)


@pytest.mark.parametrize("row", [0, 40, 129])
def test_a_changed_byte_is_caught_or_harmless_in_a_partial_read(tmp_path, row):
    files, values = Counting(str(tmp_path)), noise(np.random.default_rng(0), "u2", 130, 1)
    name = write_segment(files, ROWS, values)
    paths = segment_paths(ROWS, name)
    assert read(files, ROWS, name, [row]) == values[row]
    assert paths[0] not in files.whole_reads

    # Noise gives chunks of one length, so a changed offset can lead to a sound neighbour.
    chunk_bytes = files.read(paths[0])[8]
    for path in paths:
        sound = files.read(path)
        for at, byte in enumerate(sound):
            for changed in (byte ^ 1, byte ^ 0x80, byte + chunk_bytes, byte - chunk_bytes):
                files.write(path, sound[:at] + bytes([changed % 256]) + sound[at + 1 :])
                with suppress(DamagedStoreError):
                    assert read(files, ROWS, name, [row]) == values[row]
                with pytest.raises(DamagedStoreError):
                    Segment(files, ROWS, name).checked_shard()
        for length in range(len(sound)):
            files.write(path, sound[:length])
            with suppress(DamagedStoreError):
                assert read(files, ROWS, name, [row]) == values[row]
        files.write(path, sound)


def test_segments_written_meanwhile_keep_each_images_place(tmp_path, monkeypatch):
    monkeypatch.setattr("texture_core.store.places.SEGMENT_BYTES", 400)
    chance, writer = np.random.default_rng(0), SegmentWriter(Files.at(str(tmp_path)))
    images = [({}, noise(chance, "u1", size)) for size in chance.integers(1, 500, 40)]
    for places, pixels in images:
        writer.add(places, PIXELS, pixels)
        writer.add(places, ROWS, np.full(9, len(pixels), np.float32))
    writer.flush()

    def stored(places, column):
        segment, at = places[column]
        return zarr.open_array(tmp_path / column / str(segment), mode="r")[at:]

    for places, pixels in images:
        assert stored(places, PIXELS)[: len(pixels)].tolist() == pixels.tolist()
        assert stored(places, ROWS)[0, 0] == len(pixels)


def test_a_write_that_fails_meanwhile_is_raised(tmp_path, monkeypatch):
    monkeypatch.setattr("texture_core.store.places.SEGMENT_BYTES", 100)
    (tmp_path / PIXELS).touch()  # no folder can be made here
    writer = SegmentWriter(Files.at(str(tmp_path)))
    for _ in range(2):
        writer.add({}, PIXELS, np.zeros(60, np.uint8))
    with pytest.raises(FileExistsError):
        writer.flush()
