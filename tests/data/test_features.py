import io

import numpy as np
import pandas as pd
import pytest

from qbench import Dataset, QbenchError
from qbench.data.features import FeatureMap, FeatureOptions, fit_features
from qbench.data.task import TaskOptions, build_task

RANDOM = np.random.default_rng(0)
TABLE = RANDOM.normal(size=(60, 4)) @ RANDOM.normal(size=(4, 4)) * [1, 10, 100, 1000]
IMAGES = RANDOM.integers(0, 256, (60, 6, 6), dtype=np.uint8)
Y = np.arange(60) % 2
EVERY_KIND = [
    FeatureOptions(),
    FeatureOptions(signed=True, shuffle=True),
    FeatureOptions(pca=3, normalise=True, scale=3.0),
    FeatureOptions(pca=2, signed=True),
]


def fitted(x, options=None, size=3, **task_options):
    task = build_task(Dataset(x, Y), TaskOptions(size=size, **task_options))
    return task, task.folds[0], fit_features(task, task.folds[0], options or FeatureOptions())


def features(x, **options):
    task, _, feature_map = fitted(x, FeatureOptions(**options))
    return feature_map.transform(task.x)


@pytest.mark.parametrize("x", [IMAGES, IMAGES.astype(float), IMAGES / 255])
def test_images_share_one_range_whatever_their_type(x):
    expected = IMAGES.reshape(60, 3, 2, 3, 2).mean(axis=(2, 4)).reshape(60, 9) / 255
    np.testing.assert_allclose(features(x, signed=True), expected, atol=1e-6)


@pytest.mark.parametrize("low, high", [(0, 1), (0, 16), (-1, 1), (0, 65535)])
def test_other_images_take_the_raw_training_range(low, high):
    bits = IMAGES > 128
    np.testing.assert_allclose(features(np.where(bits, high, low)), features(bits * 255), atol=1e-6)


def test_columns_take_the_training_range_and_are_clipped():
    task, fold, feature_map = fitted(TABLE)
    train = TABLE[fold.train]
    expected = (TABLE - train.min(axis=0)) / np.ptp(train, axis=0)
    assert expected.min() < 0 or expected.max() > 1
    np.testing.assert_allclose(feature_map.transform(task.x), expected.clip(0, 1))


def test_a_large_offset_costs_no_detail():
    np.testing.assert_allclose(features(TABLE + 1.7e9), features(TABLE), atol=1e-6)


def test_signed_columns_are_centred():
    task, fold, feature_map = fitted(TABLE, FeatureOptions(signed=True))
    train = feature_map.transform(task.x[fold.train])
    np.testing.assert_allclose(train.mean(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(np.abs(train).max(axis=0), 1)


def test_signed_scores_are_those_of_the_scaled_columns_in_proportion():
    task, fold, feature_map = fitted(TABLE, FeatureOptions(pca=3, signed=True))
    scaled = TABLE[fold.train] / np.ptp(TABLE[fold.train], axis=0)
    left, spread, _ = np.linalg.svd(scaled - scaled.mean(axis=0), full_matrices=False)
    expected = np.abs(left * spread)[:, :3]
    scores = feature_map.transform(task.x[fold.train])
    np.testing.assert_allclose(np.abs(scores), expected / expected.max(), atol=1e-9)


def test_unsigned_scores_fill_the_unit_interval():
    task, fold, feature_map = fitted(IMAGES, FeatureOptions(pca=4))
    scores = feature_map.transform(task.x[fold.train])
    np.testing.assert_allclose(
        [scores.min(axis=0), scores.max(axis=0)], [[0] * 4, [1] * 4], atol=1e-9
    )
    assert (feature_map.n_features, feature_map.shape) == (4, None)
    assert fitted(IMAGES)[2].shape == (3, 3)


@pytest.mark.parametrize("signed", [False, True])
def test_constant_columns_and_empty_components_are_zero(signed):
    x = np.c_[TABLE[:, 0], 2 * TABLE[:, 0], np.full(60, 0.1)]
    assert not features(x, signed=signed)[:, 2].any()
    assert not features(x, pca=3, signed=signed)[:, 1:].any()
    assert not features(np.zeros((60, 6, 6)), pca=2, signed=signed).any()


def test_normalising_comes_before_the_scale_and_spares_blank_rows():
    images = IMAGES.copy()
    images[0] = 0
    lengths = np.linalg.norm(features(images, normalise=True, scale=3.0), axis=1)
    np.testing.assert_allclose(lengths, [0] + [3] * 59)


@pytest.mark.parametrize("x", [IMAGES, TABLE[:, :2], TABLE[:, :3]])
def test_shuffling_is_one_permutation_for_all_samples(x):
    plain, shuffled = features(x).T.tolist(), features(x, shuffle=True).T.tolist()
    assert plain != shuffled and sorted(plain) == sorted(shuffled)


@pytest.mark.parametrize("options", EVERY_KIND)
@pytest.mark.parametrize("x", [TABLE, IMAGES / 16])
def test_only_the_training_split_is_fitted_on(x, options):
    _, fold, feature_map = fitted(x, options)
    changed = x.copy()
    changed[np.r_[fold.validation, fold.test]] *= 1000
    np.testing.assert_array_equal(
        fitted(changed, options)[2].transform_raw(x), feature_map.transform_raw(x)
    )


@pytest.mark.parametrize("options", EVERY_KIND)
@pytest.mark.parametrize("x", [TABLE, IMAGES])
def test_a_stored_map_gives_the_same_features_from_raw_input(x, options):
    task, _, feature_map = fitted(x, options, patch=5, resample="bilinear")
    file = io.BytesIO()
    np.savez(file, **feature_map.to_arrays())
    loaded = FeatureMap.from_arrays(np.load(io.BytesIO(file.getvalue()), allow_pickle=False))
    np.testing.assert_array_equal(loaded.transform_raw(x), feature_map.transform(task.x))
    assert loaded.shape == feature_map.shape


def test_raw_frames_are_matched_by_name():
    frame = pd.DataFrame(TABLE, columns=list("abcd")).assign(id=range(60))
    feature_map = FeatureMap.from_arrays(fitted(frame)[2].to_arrays())
    np.testing.assert_array_equal(feature_map.transform_raw(frame.iloc[:, ::-1]), features(TABLE))
    with pytest.raises(QbenchError, match="no column 'b'"):
        feature_map.transform_raw(frame.drop(columns="b"))


@pytest.mark.parametrize(
    "raw, message", [(IMAGES[0], r"\(N, 6, 6\)"), (IMAGES[:, :5], "6×6"), (IMAGES * np.nan, "NaN")]
)
def test_bad_raw_input_is_refused(raw, message):
    with pytest.raises(QbenchError, match=message):
        fitted(IMAGES)[2].transform_raw(raw)


@pytest.mark.parametrize(
    "options, message",
    [({"pca": 5}, "at most 4"), ({"pca": 0}, "at least 1"), ({"scale": np.nan}, "finite")],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(QbenchError, match=message):
        features(TABLE, **options)
