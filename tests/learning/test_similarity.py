import numpy as np
import pytest
from scipy.spatial.distance import cdist, pdist

from texture_core.learning.examples import Block
from texture_core.learning.search.similarity import Projection, near_duplicates, nearest

BLOCKS = (Block("narrow", 30, pca=2), Block("wide", 400))


def features_of(count, seed=0):
    mixing = np.random.default_rng(99).normal(size=(40, 430))
    random = np.random.default_rng(seed)
    return (random.normal(size=(count, 40)) @ mixing + random.normal(size=(count, 430))).astype(
        "f4"
    )


def test_embedding_keeps_the_distances_of_the_scaled_features():
    sample, fresh = features_of(500), features_of(60, seed=1)
    scaled = fresh / sample.std(axis=0) / np.sqrt(2 * np.repeat([30, 400], [30, 400]))
    vectors = Projection.fit(sample, BLOCKS).embed(fresh)
    assert vectors.shape == (60, 256) and vectors.dtype == np.float16
    np.testing.assert_allclose(pdist(vectors), pdist(scaled), rtol=0.03)


@pytest.mark.parametrize("blocks", [BLOCKS, (Block("few", 12),), (Block("part", 43),) * 10])
@pytest.mark.parametrize("count", [2, 5, 300])
def test_an_image_finds_itself_whatever_the_sample_or_batch(count, blocks):
    features = features_of(600)[:, : sum(block.width for block in blocks)]
    projection = Projection.fit(features[:count], blocks)
    query = Projection.from_bytes(projection.to_bytes()).embed(features[555:556])
    rows, distances = nearest(projection.embed(features), query, 2)
    assert rows[0] == 555 and distances[0] == 0 < distances[1]


def test_a_single_image_or_a_wild_one_embeds_to_finite_values():
    features = features_of(20)
    assert np.isfinite(Projection.fit(features[:1], BLOCKS).embed(features)).all()
    assert np.isfinite(Projection.fit(features, BLOCKS).embed(features * 1e30)).all()


@pytest.mark.parametrize("count", [0, 7, 5000])
def test_nearest_matches_brute_force(count):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(1500, 20)).astype(np.float16)
    allowed, query = random.random(1500) < 0.5, random.normal(size=20)
    exact = cdist([query], vectors)[0]
    expected = [row for row in np.argsort(exact) if allowed[row]][:count]
    rows, distances = nearest(vectors, query, count, allowed)
    assert rows.tolist() == expected
    np.testing.assert_allclose(distances, exact[expected], rtol=1e-6)


def test_every_half_precision_value_is_read_exactly_and_ties_go_to_the_lower_row():
    values = np.arange(2**16, dtype=np.uint16).view(np.float16)
    values = values[np.isfinite(values)]
    rows, distances = nearest(values[:, None], np.array([2.0**-24]), len(values))
    np.testing.assert_allclose(distances, np.abs(values[rows].astype(float) - 2.0**-24), rtol=1e-6)
    assert rows[:4].tolist() == [1, 0, 2, 31744]


@pytest.mark.parametrize("count", [300, 6000])
def test_copies_are_grouped_and_dense_look_alikes_are_not(count):
    random = np.random.default_rng(0)
    vectors = random.normal(size=(count, 24))
    vectors[100:200] = vectors[100] + 0.1 * random.normal(size=(100, 24))
    vectors[-50:] = vectors[:50] + 0.05 * random.normal(size=(50, 24))
    vectors[60:70] = vectors[60]
    vectors[70:90] = vectors[70] + 0.002 * random.normal(size=(20, 24))
    expected = [[row, count - 50 + row] for row in range(50)] + [[*range(60, 70)], [*range(70, 90)]]
    assert [group.tolist() for group in near_duplicates(vectors.astype(np.float16))] == expected


def test_copies_are_found_even_where_a_narrow_block_is_upset():
    features = features_of(200)
    features[1, 30:] = features[0, 30:] + 0.3 * np.random.default_rng(1).normal(size=400)
    groups = near_duplicates(Projection.fit(features, BLOCKS).embed(features))
    assert [group.tolist() for group in groups] == [[0, 1]]


def test_a_match_in_a_signature_block_or_in_the_widest_block_makes_a_copy():
    features = features_of(200)
    features[1, :100], features[3, 100:] = features[0, :100], features[2, 100:]
    fitted = Projection.fit(features, (Block("coarse", 100, signature=48), Block("wide", 330)))
    projection = Projection.from_bytes(fitted.to_bytes())
    groups = near_duplicates(projection.embed(features), projection.signatures)
    assert [group.tolist() for group in groups] == [[0, 1], [2, 3]]


@pytest.mark.parametrize("count", [0, 1, 2, 3])
def test_a_few_distinct_images_have_no_duplicates(count):
    assert near_duplicates(np.eye(count, 4, dtype=np.float16)) == []
