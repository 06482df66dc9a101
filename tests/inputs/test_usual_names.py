"""The patterns that `init` proposes, and the collections that it leaves alone."""

import itertools
import string
import uuid

import pytest

from texture_core.inputs.sources.name_pattern import NamePattern, natural_order
from texture_core.inputs.sources.usual_names import guess_pattern

WELLS = ("A01", "A02", "B01", "B02")
DYES = ("DAPI", "GFP")


def named(form, **values):
    """Every combination of the values. One that is not given is 1 or 2."""
    fields = dict.fromkeys(f for _, f, _, _ in string.Formatter().parse(form) if f and f != "guid")
    choices = [values.get(field, WELLS if field == "well" else (1, 2)) for field in fields]
    return [
        form.format(
            guid=str(uuid.UUID(int=k * 7**44 % 2**128)).upper(),
            **dict(zip(fields, one, strict=True)),
        )
        for k, one in enumerate(itertools.product(*choices))
    ]


def guess(paths, columns=()):
    def channels_of(pattern):
        images = {}
        for image, channel in filter(None, map(pattern.place, paths)):
            images.setdefault(image, set()).add(channel)
        return [tuple(natural_order(channels)) for channels in images.values()]

    return guess_pattern(sorted(paths), channels_of, columns)


PLATE = {"r": "ABCDEFGH", "k": range(1, 13)}
PROPOSED = {
    "{well}_s{site}_w{channel}.tif": [*named("{well}_s{s}_w{c}.tif"), "overview.png"],
    "{prefix}_{well}_s{site}_w{channel}.tif": named("P1_{well}_s{s}_w{c}.tif"),
    "{prefix}_{well}_s{site}_w{channel}.png": named("x_{r}0{k}_s{s}_w{c}.png", r="ab"),
    "{well}_F{field}_ch{channel}.tif": named("{well}_F{f}_ch{c}.tif"),
    "{prefix}-{well:4}-ch{channel}.tif": named("my-x-{r}-0{k}-ch{c}.tif", r="AB"),
    "{well}_w{channel}.png": named("{well}_w{c}.png"),
    "{well}_s{site}.tif": named("{well}_s{s}.tif"),
    "{well}_d{channel}.tif": named("{well}_d{c}.tif", c=(0, 1)),
    "{well}.png": named("{r}{k:02}.png", **PLATE),
    "{prefix}_{well}_s{site}_w{channel:1}*.tif": named("My_exp_{well}_s{s}_w{c}{guid}.tif"),
    "{plate}_{well}_w{channel}_s{site}.TIF": named("p{p}_{well}_w{c}_s{s}.TIF"),
    "{plate}/TimePoint_{time}/{well}_w{channel}.tif": named("P{p}/TimePoint_{t}/{well}_w{c}.tif"),
    "{well}f{field}p{z}-ch{channel}sk{time}fk1fl1.tiff": named(
        "Images/r0{r}c0{k}f01p01-ch{c}sk1fk1fl1.tiff"
    ),
    "{well}f{field}.tif": named("r0{r}c0{k}f01.tif"),
    "{prefix}_{well}_T{time}F{field}L{line}A*Z{z}C{channel}.tif": named(
        "Assay_{well}_T0001F001L01A0{c}Z01C0{c}.tif"
    ),
    "{well}(fld {field} wv {channel}).tif": named("A - {k}(fld {f} wv {c} - {c}).tif", c=DYES),
    "{prefix}_{well}f{field}d{channel}.TIF": named("scan_R_p00_0_{well}f00d{c}.TIF", c=(0, 4)),
    "{well}_{step}_*_{field}_{channel}_{time}.tif": [
        f"A{k}_02_{c + 1}_1_{dye}_001.tif" for k in (1, 2) for c, dye in enumerate(DYES)
    ],
    "Channel{channel}-{number}-{well:4}.tif": named("Channel{c}-0{k}-{r}-0{k}.tif", r="AB"),
    "{sample}_ch{channel}.tif": named("my_cells {n}_ch0{c}.tif", c=(0, 1)),
    "{sample}_CH{channel}.png": named("x{n}_CH{c}.png", c=(1, 4)),
    "{sample}_w{channel}.tif": named("img{n}_w{c}.tif"),
    "{sample}_w{channel}_s{site}_t{time}.TIF": named("e_w{c}_s{s}_t{t}.TIF", c=("1DAPI", "2GFP")),
    "C{channel}-{part}.tif": named("C{c}-cells{n}.tif"),
    "{sample}_{channel}.png": named("{d}/a_{n}_{c}.png", d=("wt", "ko"), c=("DAPI", "LaminB")),
    "{channel}_{number}.tif": named("{c}_{n}.tif", c=DYES),
    "{channel}/{well}.tif": named("{c}/{well}.tif", c=DYES),
    "ch{channel}/{sample}.tif": named("ch{c}/{n}.tif"),
}


@pytest.mark.parametrize("pattern", PROPOSED)
def test_the_usual_names(pattern):
    assert guess(PROPOSED[pattern]) == (pattern, True)
    parsed, name = NamePattern(pattern), PROPOSED[pattern][0]
    well = parsed.metadata(parsed.place(name)[0] if parsed.joins else name).get("well", "A01")
    assert well in ("A01", "a01", "A1", "A - 1", "A-01", "r01c01")


MANY = range(1, 21)
ORDINARY = {
    "numbers": named("img_{n:03}.png", n=MANY),
    "classes": named("c{c}_{n}.tif", n=MANY),
    "patients": named("P{n:02}_s{s}.png", n=MANY),
    "patients and controls": named("{r}{n:02}_s{s}.png", r="CP", n=MANY),
    "sexes": named("{r}{n:02}.png", r="FM", n=MANY),
    "grades": named("{r}{n:02}.png", r="ABC", n=MANY),
    "brodatz": named("D{n}.tif", n=range(1, 113)),
    "days": named("mouse{n}_d{d}.tif", d=(0, 1, 2)),
    "days of a well": named("{well}_d{d}.tif", d=(0, 3, 7)),
    "weeks": named("mouse{n}_w{w}.jpg"),
    "later weeks": named("mouse{n}_w{w}.tif", w=(2, 4, 8)),
    "cell lines": named("{line}_{n}.tif", line=("WT", "GFP")),
    "stains as classes": named("{c}/{n}.tif", c=("hoechst", "giantin", "lamp2")),
    "dyes on different cells": named("DAPI_1{n}.tif") + named("GFP_2{n}.tif"),
    "views": named("p{n}_{view}.dcm", view=("CC", "MLO")),
    "one channel": named("a{n}_ch1.tif"),
    "uids": named("1.2.840.{n}", n=MANY),
}


@pytest.mark.parametrize("kind", ORDINARY)
def test_an_ordinary_collection_is_no_plate(kind):
    found = guess(ORDINARY[kind])
    assert found is None or not found.is_sure


def test_a_table_tells_that_names_are_wells():
    names = named("{well}.tif")
    assert guess(names) is None
    assert guess(names, ["well", "dose"]).pattern == "{well}.tif"
    assert guess(names, ["row", "column"]).pattern == "{well}.tif"
