"""The labelling page in a real Chromium, against the command's own server."""

import csv
import re
import shutil

import numpy as np
import pytest
import tifffile
from playwright.sync_api import expect

from tests.support.browser import chromium, labelling, settle
from tests.support.project import CLASSES, Project, cli, texture

pytestmark = pytest.mark.usefixtures("in_process")
expect.set_options(timeout=20_000)

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture(scope="module")
def browser():
    with chromium() as started:
        yield started


@pytest.fixture
def open_tab(browser):
    """Its tabs share their storage. No script may fail, and nothing may be fetched from afar."""
    context, faults = browser.new_context(), []
    context.on("weberror", lambda fault: faults.append(fault.error.stack))
    context.on("console", lambda line: "Policy" in line.text and faults.append(line.text))
    context.on("request", lambda sent: "//127.0.0.1:" in sent.url or faults.append(sent.url))

    def opened(served):
        page = context.new_page()
        page.goto(served.address)
        settle(page)
        return page

    yield opened
    context.close()
    assert not faults


@pytest.fixture
def unlabelled(tmp_path):
    project = Project(tmp_path).with_images(24)
    project.configure(labels=None, images={"source": "images", "pattern": "{grain}/{n}.png"}).run()
    return project


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def go(page, title):
    page.get_by_role("navigation").get_by_role("button", name=title, exact=True).click()
    settle(page)


def name_class(page, name):
    press(page, "l")
    page.keyboard.insert_text(name)
    press(page, "Enter")


def focused(page):
    return page.evaluate("document.activeElement.title")


def ids(page, which=".card"):
    return page.eval_on_selector_all(which, "cards => cards.map(card => card.title)")


def edits_file(project):
    return project.folder / "job.labelling.csv"


def saved(project, *pages):
    """The file's labels, once these pages say that all is saved."""
    for page in pages:
        expect(page.locator("#saving")).to_have_text("All saved")
    with edits_file(project).open(encoding="utf-8-sig", newline="") as file:
        return {row["id"]: row["label"] for row in csv.DictReader(file) if row["id"]}


def test_labelling_from_nothing_by_keyboard_with_undo_and_a_reload(unlabelled, open_tab):
    with labelling(unlabelled.job) as served:
        page = open_tab(served)
        expect(page.locator("[aria-current]")).to_have_text("Clusters")
        press(page, "c", *"across", "Enter", *"down", "Enter", "Escape", "n")
        settle(page)
        batch = ids(page)
        for _ in batch:
            press(page, str(1 + CLASSES.index(focused(page).partition("/")[0])))
        settle(page)
        typed = saved(unlabelled, page)
        assert typed == {name: name.partition("/")[0] for name in batch}

        following = ids(page)
        assert following and not set(following) & set(batch)
        guesses = page.locator(".guess .clipped").all_inner_texts()
        press(page, "Shift+Y")
        assert saved(unlabelled, page) == typed | dict(zip(following, guesses, strict=True))

        page.reload()
        settle(page)
        press(page, "z")
        assert saved(unlabelled, page) == typed
        expect(page.locator("#about")).to_have_text(f"{len(batch)} of 48 images labelled")


@pytest.mark.slow
def test_a_suspect_is_corrected_and_another_confirmed(tmp_path, open_tab):
    project, wrong = Project(tmp_path).with_images(20), ["down/0.png", "down/1.png"]
    names = [f"{kind}/{k}.png" for kind in CLASSES for k in range(20)]
    project.label(*(f"{n},{'across' if n in wrong else n.partition('/')[0]}" for n in names)).run()
    table = (tmp_path / "labels.csv").read_bytes()
    with labelling(project.job) as served:
        page = open_tab(served)
        go(page, "Doubtful")
        assert sorted(ids(page)) == wrong
        corrected, confirmed = ids(page)
        press(page, "y", "k")
        assert saved(project, page) == {corrected: "down", confirmed: "across"}
        go(page, "Doubtful")
        expect(page.get_by_text("No label is in doubt.")).to_be_visible()
    assert project.run()["classes"] == {"across": 21, "down": 19}
    assert not cli("audit", project.job, "--json").json["suspects"]
    assert (tmp_path / "labels.csv").read_bytes() == table


@pytest.mark.slow
def test_changes_outlive_a_killed_server_and_a_closed_tab(unlabelled, open_tab):
    with labelling(unlabelled.job) as served:
        page, other = open_tab(served), open_tab(served)
        go(page, "All")
        first, second, third = ids(page)[:3]
        name_class(page, "kept")
        assert saved(unlabelled, page) == {first: "kept"}
        served.kill()
    press(page, "1")
    name_class(page, "new")
    expect(page.locator("#saving")).to_have_text("2 changes not saved")
    expect(page.get_by_role("alert")).to_contain_text("The server does not answer")
    assert ids(page, ".card:has(.unsaved)") == [second, third]
    assert saved(unlabelled) == {first: "kept"}
    with page.expect_download() as download:
        page.get_by_text("Download them").click()
    assert f'"{third}","new"' in download.value.path().read_text(encoding="utf-8")
    page.close()

    with labelling(unlabelled.job) as again:
        assert again.port == served.port and again.token != served.token
        assert saved(unlabelled, open_tab(again)) == {first: "kept", second: "kept", third: "new"}
        expect(other).to_have_url(again.address)
        expect(other.locator("#about")).to_contain_text("3 of 48")


@pytest.mark.slow
def test_a_change_waits_while_the_file_is_spoilt(unlabelled, open_tab):
    with labelling(unlabelled.job) as served:
        page = open_tab(served)
        go(page, "All")
        name_class(page, "kept")
        saved(unlabelled, page)
        sound = edits_file(unlabelled).read_bytes()
        edits_file(unlabelled).write_text("not,our,columns\n1,2,3\n")
        press(page, "1")
        expect(page.locator("#saving")).to_have_text("1 change not saved")
        expect(page.get_by_role("alert")).to_contain_text(edits_file(unlabelled).name)
        edits_file(unlabelled).write_bytes(sound)
        assert saved(unlabelled, page) == dict.fromkeys(ids(page)[:2], "kept")
        expect(page.get_by_role("alert")).to_be_hidden()


@pytest.mark.slow
def test_two_tabs_see_each_other_and_undo_only_their_own(unlabelled, open_tab):
    with labelling(unlabelled.job) as served:
        one, two = open_tab(served), open_tab(served)
        go(one, "All"), go(two, "All")
        names = ids(one)
        one.locator(".card").nth(0).drag_to(one.locator(".card").nth(1))
        one.locator(".card").nth(2).click()
        one.locator(".card").nth(4).click(modifiers=["Shift"])
        name_class(one, "first")
        press(two, "End", "Shift+ArrowLeft", "Shift+ArrowLeft", "Shift+ArrowRight")
        name_class(two, "last")
        last = dict.fromkeys(names[-2:], "last")
        assert saved(unlabelled, one, two) == dict.fromkeys(names[:5], "first") | last
        for page in (one, two):
            expect(page.locator(".card .given")).to_have_count(7)
        press(one, "z")
        assert saved(unlabelled, one) == last
        expect(two.locator(".card .given")).to_have_count(2)


@pytest.mark.slow
def test_the_button_makes_the_store_and_runs_while_labelling_goes_on(tmp_path, open_tab):
    project = Project(tmp_path).with_images(12).configure(labels=None, images={"source": "none"})
    with labelling(project.job) as served:
        page = open_tab(served)
        page.locator("#empty").get_by_role("button", name="Run the job").click()
        expect(page.locator("#job.failed")).to_contain_text("none")

        project.configure(images={"source": "images"})
        press(page, "Shift+R")
        page.get_by_role("button", name="Stop the run").click()
        expect(page.locator("#job-state")).to_have_text("The run was stopped.")
        press(page, "Shift+R")
        expect(page.locator(".cluster").first).to_be_visible(timeout=90_000)
        go(page, "All")
        for name in ids(page)[:16]:
            name_class(page, name.partition("/")[0])
        project.put("down/new.png", texture("down", 99))
        press(page, "Shift+R")
        expect(page.locator("#job.running")).to_be_visible()
        press(page, *"2222")
        assert len(saved(project, page)) == 20 and page.locator("#job.running").is_visible()
        expect(page.locator("#job.done")).to_contain_text("trained", timeout=90_000)
        expect(page.locator("#about")).to_have_text("20 of 25 images labelled")
    assert project.run()["classes"] == {"across": 12, "down": 8}


@pytest.mark.slow
def test_classes_filters_and_views_keep_names_as_text(unlabelled, open_tab):
    odd = f"down/{MARKUP} &#%+.png"
    unlabelled.put(odd, texture("down", 77))
    unlabelled.run()
    with labelling(unlabelled.job) as served:
        page = open_tab(served)
        go(page, "All")
        press(page, "f", *"grain", "Enter")
        expect(page.locator("#picker-heading")).to_have_text("Keep to grain")
        press(page, *"down", "Enter")
        expect(page.locator(".card")).to_have_count(25)
        press(page, "a")
        name_class(page, "old")
        page.get_by_role("button", name="Rename old").click()
        page.keyboard.insert_text(MARKUP)
        press(page, "Enter")
        assert set(saved(unlabelled, page).values()) == {MARKUP} and odd in saved(unlabelled)
        expect(page.locator(".card .given").first).to_have_text(MARKUP)

        page.get_by_role("button", name=re.compile("Remove the filter")).click()
        expect(page.locator(".card")).to_have_count(49)
        for number in range(11):
            name_class(page, f"class {number:02}")
        press(page, "0")
        assert list(saved(unlabelled, page).values())[-2:] == ["class 10", "class 08"]
        for title in ("Next", "Predicted", "Least sure", "Unfamiliar", "Labelled", "Map"):
            go(page, title)
            assert title == "Predicted" or ids(page), title
            assert not page.locator(".missing").count()
        chosen = focused(page)
        press(page, "s")
        settle(page)
        assert ids(page)[0] == chosen
        press(page, "?")
        expect(page.get_by_role("dialog", name="Keys")).to_be_visible()


@pytest.mark.slow
def test_the_large_view_tells_neighbouring_values_of_sixteen_bits_apart(tmp_path, open_tab):
    project = Project(tmp_path)
    pixels = np.random.default_rng(0).integers(60_000, size=(32, 32), dtype=np.uint16)
    pixels[0, :3] = 30_000, 30_001, 30_003
    tifffile.imwrite(project.images / "a.tif", pixels)
    project.configure(labels=None, images={"source": "images", "keep_pixels": False}).run()
    with labelling(project.job) as served:
        page = open_tab(served)
        press(page, "Enter")
        page.get_by_role("spinbutton", name="Black").fill("30000")
        page.get_by_role("spinbutton", name="White").fill("30003")
        row = page.evaluate("[...picture.getContext('2d').getImageData(0, 0, 3, 1).data]")
        assert row[::4] == [0, 85, 255]
        page.get_by_label("Use for all images").check()
        expect(page.locator(".card img")).to_have_attribute("src", re.compile("30000%2C30003"))

        shutil.rmtree(project.images)
        page.reload()
        expect(page.locator("#unseen")).to_contain_text("keeps no pixels")
