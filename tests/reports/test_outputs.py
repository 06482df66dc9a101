"""Exports and pages, of a store whose names and labels try to be formulas and markup."""

import csv

import numpy as np
import pandas as pd
import pytest
import zarr

from tests.support.browser import chromium
from tests.support.project import Project, cli, texture

FORMULA, MARKUP = "=1+1", "<img src=x onerror=alert(1)>"
NAMES = ["=cmd.png", "<script>alert(1)<.png", "001.png", 'a,"b".png']


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("awkward")).with_images()
    labels = {"across": FORMULA, "down": MARKUP}
    rows = [f"{folder}/{k}.png,{label},-{k}" for folder, label in labels.items() for k in range(6)]
    for k, name in enumerate(NAMES):
        project.put(name, texture("down", 20 + k))
    (project.images / "<b>broken.png").write_bytes(b"")
    project.put("copy.png", texture("down", 20))
    project.label(*rows, f"{NAMES[1]},{FORMULA},NA", header="path,label,group").run(status=3)
    return project


def exported(project, what, suffix):
    path = project.folder / f"{what}{suffix}"
    cli("export", project.job, what, path)
    return path


@pytest.mark.parametrize(
    "what", ["items", "features", "predictions", "errors", "suspects", "duplicates"]
)
def test_exports_equal_the_python_tables(awkward, what):
    expected = getattr(awkward.open(), what)()
    assert len(expected)
    pd.testing.assert_frame_equal(
        pd.read_parquet(exported(awkward, what, ".parquet")).set_index("id"), expected
    )
    with exported(awkward, what, ".csv").open(newline="") as file:
        header, *rows = csv.reader(file)
    assert header == ["id", *expected.columns]
    assert [row[0].removeprefix("'") for row in rows] == list(expected.index)
    assert not [cell for row in rows for cell in row if cell.startswith(("=", "@"))]


def test_csv_keeps_values_and_defuses_formulas(awkward):
    features = pd.read_csv(exported(awkward, "features", ".csv"), index_col="id")
    np.testing.assert_array_equal(features.astype(np.float32), awkward.open().features())
    table = pd.read_csv(exported(awkward, "predictions", ".csv"), dtype=str, keep_default_na=False)
    row = table.set_index("id").loc["across/1.png"]
    assert row[["prediction", "label", "group"]].tolist() == ["'=1+1", "'=1+1", "-1"]


def test_features_to_one_zarr_array(awkward):
    exported(awkward, "features", ".zarr")
    array, expected = (
        zarr.open_array(exported(awkward, "features", ".zarr")),
        awkward.open().features(),
    )
    np.testing.assert_array_equal(array, expected)
    assert (array.attrs["ids"], array.attrs["columns"]) == (list(expected.index), list(expected))


def test_an_export_replaces_nothing_that_matters(awkward):
    assert (
        "not an earlier export"
        in cli("export", awkward.job, "features", awkward.store, status=2).err
    )
    labels = awkward.folder / "labels.csv"
    assert "labels" in cli("export", awkward.job, "predictions", labels, status=2).err
    assert ".csv or .parquet" in cli("export", awkward.job, "items", "out.xlsx", status=2).err


def test_the_pages_open_in_a_browser_and_text_stays_text(awkward):
    report, sheet = awkward.folder / "report.html", awkward.folder / "sheet.html"
    cli("report", awkward.job, report)
    cli("search", awkward.job, NAMES[1], "--html", sheet)
    with chromium() as browser:
        page = browser.new_page()
        requests, dialogs = [], []
        page.on("request", lambda request: requests.append(request.url))
        page.on("dialog", lambda dialog: dialogs.append(dialog.dismiss()))

        for path in (sheet, report):
            page.goto(path.as_uri())
            widths = page.eval_on_selector_all("img", "all => all.map(img => img.naturalWidth)")
            assert widths and all(widths)
            assert NAMES[1] in page.inner_text("body") and MARKUP in page.inner_text("body")
            assert page.locator("script").count() == 0

        assert NAMES[1] in page.inner_text("#mistakes") and NAMES[1] in page.inner_text("#suspects")
        assert "<b>broken.png" in page.inner_text("#errors")
        assert page.locator("svg circle").count() == 17
        for words in ("balanced accuracy", "AUC", "Brightness is ignored", "Shrunk"):
            assert words in page.inner_text("body")
    assert not dialogs and requests == [sheet.as_uri(), report.as_uri()]
