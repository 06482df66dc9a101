"""Volumes from `run` on: the store, models, search and pictures."""

import shutil
import tracemalloc

import nibabel
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from tests.support.families import Millilitres, Roughness
from tests.support.in_process import with_partitions_of, without_cluster
from tests.support.project import CLASSES, ROUGHNESS, Project, cli, counts, texture
from texture_core import TextureFeatures, load_model
from texture_core.errors import ImageError, UsageError
from texture_core.pipeline.worker.digests import content_digest, picture_digest
from texture_core.pipeline.worker.measuring import Measurer
from texture_core.reports.thumbnails import picture, pictures
from texture_core.store import segments
from texture_core.store.backend import Files
from texture_core.store.places import SegmentWriter

MILLILITRES = {"kind": "tests.support.families:Millilitres"}
SPACING = (3.0, 1.0, 0.5)
VOLUMES = {"source": "images", "volumes": True}


def voxels(label, seed):
    return np.stack([texture(label, 10 * seed + z) for z in range(7)]).astype(np.int16) - 100


def put(project, name, values, spacing=SPACING, folder="images"):
    path = project.folder / folder / name
    path.parent.mkdir(parents=True, exist_ok=True)
    affine = np.diag([-spacing[2], -spacing[1], spacing[0], 1])
    nibabel.save(nibabel.Nifti1Image(values.T, affine), path)
    return path


def with_volumes(folder, **tables):
    project = Project(folder).configure(**{"images": VOLUMES} | tables)
    for label in CLASSES:
        for seed in range(4):
            put(project, f"{label}/{seed}.nii", voxels(label, seed))
    return project


def built(project):
    with pytest.MonkeyPatch.context() as patch:
        without_cluster(patch)
        project.run()
    return project


@pytest.fixture(scope="module")
def scans(tmp_path_factory):
    return built(with_volumes(tmp_path_factory.mktemp("scans")))


@pytest.fixture(scope="module")
def lesions(tmp_path_factory):
    images = VOLUMES | {"masks": "masks", "objects": True}
    project = with_volumes(
        tmp_path_factory.mktemp("lesions"), images=images, features=[ROUGHNESS, MILLILITRES]
    ).configure(model={"classifier": "linear"})
    mask = np.zeros((7, 32, 32), np.uint8)
    mask[1:4, 2:12, 2:12], mask[5:7, 20:30, 14:30] = 1, 2
    for path in project.images.glob("*/*"):
        put(project, path.relative_to(project.images), mask, folder="masks")
    return built(project)


def test_the_store_gives_back_a_volume_with_its_spacing(scans):
    store = scans.open()
    assert_array_equal(store.pixels("down/1.nii"), voxels("down", 1))
    assert store.plane("down/1.nii").grid.spacing == SPACING
    assert_array_equal(store.slice("down/1.nii", 6).pixels, voxels("down", 1)[6])
    assert store.items().loc["down/1.nii", ["depth", "spacing_z"]].tolist() == [7, 3]
    with pytest.raises(UsageError, match="slices 0 to 6"):
        store.slice("down/1.nii", 7)


def test_every_interface_gives_the_stored_values(scans):
    store, array, path = scans.open(), voxels("down", 1), scans.images / "down/1.nii"
    stored = store.features().loc["down/1.nii"]
    assert_array_equal(Roughness()(array, spacing=SPACING), stored)
    for images in ([path], [array], [store.plane("down/1.nii")]):
        assert_array_equal(TextureFeatures(Roughness(), volumes=True).transform(images)[0], stored)
    for query in (path, array):
        assert store.search(query, 1).index[0] == "down/1.nii"
    assert (store.search("down/1.nii", 3)["label"] == "down").all()


def test_the_transformer_takes_each_arrays_spacing():
    both = np.stack([voxels("down", 1)] * 2)
    values = TextureFeatures(Millilitres()).fit_transform(both, spacings=[SPACING, (1, 1, 1)])
    assert_allclose(values[:, 0], [10.752, 7.168], 1e-6)


def test_a_model_takes_volumes_with_it(scans, tmp_path, in_process):
    cli("export", scans.job, "model", tmp_path / "model.npz")
    model, expected = load_model(tmp_path / "model.npz", trust=True), scans.open().predictions()
    fields = ["prediction", "confidence"]
    pd.testing.assert_frame_equal(model.predict(scans.images)[fields], expected[fields])
    assert model.predict(voxels("across", 9))["prediction"].tolist() == ["across"]
    with pytest.raises(ImageError, match="single plane, and the model was trained on volumes"):
        model.predict(texture("down", 0))

    other = Project(tmp_path).configure(
        labels=None, features=None, model={"from": "model.npz", "trust": True}
    )
    other.put("flat.png", texture("down", 0))
    assert "trained on volumes" in other.run(status=1)
    put(other, "new.nii", voxels("down", 9))
    other.run()
    assert other.open().predictions().loc["new.nii", "prediction"] == "down"


def test_a_model_of_planes_refuses_volumes(project, in_process):
    project.run()
    model = load_model(project.job)
    with pytest.raises(UsageError, match="trained on planes"):
        model.predict(voxels("down", 0), volumes=True)
    with pytest.raises(UsageError, match="planes, not volumes"):
        model.predict([voxels("down", 0)], spacing=SPACING)
    project.configure(
        store="other.zarr", images=VOLUMES, features=None, model={"from": "store.zarr"}
    )
    assert "trained on planes" in project.run(status=2)


def test_another_spacing_computes_only_what_depends_on_it(tmp_path, in_process):
    project = with_volumes(tmp_path, model={"classifier": "linear"})
    project.run()
    put(project, "copy.nii", voxels("down", 0), (6, 1, 0.5))
    assert project.run()["extracted"] == 0

    with pytest.MonkeyPatch.context() as patch:
        patch.delattr(Measurer, "_read")  # a new family needs only the stored voxels
        project.configure(features=[ROUGHNESS, MILLILITRES]).run()
    pooled = set(project.store.glob("features/roughness*/*"))
    put(project, "copy.nii", voxels("down", 0), (9, 1, 0.5))
    put(project, "another.nii", voxels("down", 0), (12, 1, 0.5))
    assert counts(project.run(), "changed", "extracted", "predicted") == (1, 2, 2)
    assert set(project.store.glob("features/roughness*/*")) == pooled
    sizes = project.open().features().loc[["down/0.nii", "copy.nii", "another.nii"]]
    assert_allclose(sizes["millilitres_size"], 10.752 * np.array([1, 3, 4]), 1e-6)
    cli("gc", project.job, "--grace", 0)
    cli("verify", project.job)
    project.assert_as_fresh()


def test_a_copy_of_a_volume_stays_with_it(tmp_path, in_process):
    project = with_volumes(tmp_path)
    put(project, "down/copy.nii", 2 * voxels("down", 0) + 7, (5, 2, 2))
    project.run()
    store = project.open()
    assert store.item("down/0.nii")["picture"] == store.item("down/copy.nii")["picture"]


def test_a_lesion_has_a_place_across_the_slices(lesions):
    store = lesions.open()
    for table in (store.predictions(), store.changes(), store.search("down/0.nii@1", 20)):
        assert table.loc["down/1.nii@2", "z"] == pytest.approx(5.5, abs=0.5)
    found = load_model(lesions.job).predict(lesions.images / "down/1.nii")
    assert found["z"].tolist() == store.predictions()["z"].iloc[10:12].tolist()
    assert store.slice("down/1.nii@2").mask.sum() == 160


def test_what_has_no_meaning_for_a_volume_says_so(lesions, tmp_path):
    out = tmp_path / "out.png"
    assert "holds volumes" in cli("map", lesions.job, "down/1.nii", out, status=2).err
    assert "as a whole" in cli("explain", lesions.job, "down/1.nii@1", out, status=2).err
    with pytest.raises(UsageError, match="needs spacing"):
        lesions.open().search(voxels("down", 1))
    cli("report", lesions.job, tmp_path / "report.html")
    cli("audit", lesions.job)


def test_the_evidence_lies_in_one_of_the_pooled_slices(scans):
    evidence = load_model(scans.job).explain("down/1.nii")
    assert evidence.heat.shape == (32, 32) and evidence.heat.any()
    assert_array_equal(evidence.plane.pixels, voxels("down", 1)[evidence.z])


def test_a_thumbnail_has_true_proportions(scans):
    shown = [pictures(scans.open(), ["down/1.nii"], dicom=False, z=z) for z in (None, 3, 4)]
    usual, middle, other = (own["down/1.nii"] for own in shown)
    assert usual.shape == (192, 96, 3)
    assert (usual == middle).all() and (usual != other).any()


def test_soft_tissue_has_contrast_in_a_ct_thumbnail():
    pixels = np.repeat(np.int16([[-3024, -1000, -100, 60, 1500, 1500]] * 6), 32, axis=1)
    padding, air, fat, muscle, bone, _ = picture(pixels)[0, 16::32, 0].tolist()
    assert padding == air < 20 < fat < muscle - 80 < muscle < bone


def test_a_large_volume_is_never_held_twice(tmp_path, monkeypatch):
    monkeypatch.setattr(segments, "_MOST_HELD", 1 << 20)
    volume = np.random.default_rng(0).integers(1 << 16, size=(40, 512, 512), dtype=np.uint16)
    files, places = Files.at(str(tmp_path)), {}
    writer = SegmentWriter(files)
    writer.add({}, "pixels", volume[0, :8])
    tracemalloc.start()
    try:
        content_digest(volume), picture_digest(volume)
        writer.add(places, "pixels", volume)
        assert tracemalloc.get_traced_memory()[1] < volume.nbytes / 4
        segment = segments.Segment(files, "pixels", places["pixels"][0])
        values, _ = segment.read(np.array([0]), volume.size)
        assert tracemalloc.get_traced_memory()[1] < 1.25 * volume.nbytes
    finally:
        tracemalloc.stop()
    assert_array_equal(values, volume.reshape(-1))
    segment.checked_shard()


def test_a_slice_on_s3_is_fetched_without_its_volume(bucket, proxy, monkeypatch):
    monkeypatch.setattr(segments, "_MOST_HELD", 1 << 20)
    volume = np.random.default_rng(0).integers(1 << 16, size=20 << 18, dtype=np.uint16)
    files = Files.at(bucket)
    segment = segments.Segment(files, "pixels", segments.write_segment(files, "pixels", volume))
    assert_array_equal(segment.read(np.array([0]), volume.size)[0], volume)
    proxy.requests.clear()
    assert_array_equal(segment.read(np.array([5 << 18]), 1 << 18)[0], volume[5 << 18 : 6 << 18])
    assert 0 < sum(request.downloaded for request in proxy.requests) < volume.nbytes / 10


def with_cases(folder, scans, mask, masks="images"):
    """Six cases with equal masks. The names have the places ``{label}`` and ``{case}``."""
    project = Project(folder).configure(images=VOLUMES | {"masks": masks})
    for case in range(6):
        place = {"label": CLASSES[case % 2], "case": f"p{case}"}
        for k, scan in enumerate(scans):
            put(project, scan.format(**place), voxels(place["label"], 10 * case + k))
        put(project, mask.format(**place), np.ones((7, 32, 32), np.uint8), folder=masks)
    return project


def test_a_mask_problem_in_the_folder_of_one_case_drops_its_row(tmp_path, in_process):
    project = with_cases(tmp_path, ["{case}/image.nii"], "{case}/mask.nii").configure(labels=None)
    project.run()
    put(project, "p0/image.nii", voxels("down", 99))
    shutil.copy(project.images / "p0/mask.nii", project.images / "p0/seg.nii")
    (project.images / "p1/mask.nii").unlink()
    assert counts(project.run(status=3), "items", "removed", "failed") == (4, 2, 2)
    project.assert_as_fresh()


def test_only_a_lost_folder_of_several_masks_keeps_rows(tmp_path, in_process, monkeypatch):
    with_partitions_of(monkeypatch, 1)
    project = with_cases(tmp_path, ["{label}/{case}/a.nii"], "{label}/{case}/mask.nii", "masks")
    project.configure(labels=None).run()
    shutil.rmtree(tmp_path / "masks/across/p0")
    shutil.rmtree(tmp_path / "masks/down")
    put(project, "down/p1/a.nii", voxels("down", 99))
    summary = project.run(status=3)
    assert counts(summary, "items", "removed", "failed") == (4, 2, 4)
    kept = [name for name, cause in summary["failures"].items() if "earlier values" in cause]
    assert kept == ["down/p3/a.nii", "down/p5/a.nii"]


def test_the_scans_that_share_a_mask_are_a_group(tmp_path, in_process, monkeypatch):
    with_partitions_of(monkeypatch, 4)
    scans = ["{label}/{case}/{case}_t1.nii", "{label}/{case}/{case}_t2.nii"]
    project = with_cases(tmp_path, scans, "{label}/{case}/{case}_seg.nii")
    (project.images / "down/p1/p1_t2.nii").rename(tmp_path / "late.nii")
    assert counts(project.run()["evaluation"], "independent_groups", "ungrouped") == (6, 1)
    (tmp_path / "late.nii").rename(project.images / "down/p1/p1_t2.nii")
    assert counts(project.run()["evaluation"], "independent_groups", "ungrouped") == (6, 0)
    hits = project.open().search("down/p1/p1_t1.nii", 12, other_groups=True)
    assert len(hits) == 10 and "down/p1/p1_t2.nii" not in hits.index
    assert hits.loc["down/p3/p3_t1.nii", "group"] == "down/p3/p3_seg.nii"


def test_a_mask_for_much_of_the_collection_makes_no_group(tmp_path, in_process):
    project = with_cases(tmp_path, ["{label}/{case}.nii"], "{label}/mask.nii")
    assert counts(project.run()["evaluation"], "independent_groups", "ungrouped") == (6, 6)
