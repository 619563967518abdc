"""Each dataset has the geometry that defines it."""

import numpy as np
import pytest
from qbench_contrib_datasets import bars_and_stripes, hidden_manifold, two_curves

import qbench


def dimensions(x):
    return np.linalg.matrix_rank(x - x.mean(axis=0), tol=1e-7)


def test_bars_are_columns_and_stripes_are_rows():
    data = bars_and_stripes(side=3, noise=0)
    bars, stripes = data.x[data.y == "bars"], data.x[data.y == "stripes"]
    assert (bars == bars[:, :1]).all() and (stripes == stripes[:, :, :1]).all()
    assert len(np.unique(data.x, axis=0)) == 2 * 2**3 - 2


def test_the_noise_of_bars_and_stripes_is_a_standard_deviation():
    noise = bars_and_stripes(noise=0.3).x - bars_and_stripes(noise=0).x
    assert noise.std() == pytest.approx(0.3, rel=0.03)


def test_the_hidden_manifold_is_flat_beneath_its_tanh():
    assert dimensions(np.arctanh(hidden_manifold(features=8, manifold=3).x)) == 3


def test_the_hidden_manifold_decides_the_label():
    data = hidden_manifold(manifold=2)
    distances = np.linalg.norm(data.x[:, None] - data.x, axis=2)
    assert (data.y[distances.argsort(axis=1)[:, 1]] == data.y).mean() > 0.9


def test_two_curves_are_one_fourier_series_and_its_shifted_copy():
    data = two_curves(features=8, degree=2, offset=0.25, noise=0)
    assert dimensions(data.x) == 5
    assert dimensions(data.x - 0.25 * data.y[:, None]) == 4  # A sine and a cosine per degree.


@pytest.mark.parametrize("make", [bars_and_stripes, hidden_manifold, two_curves])
def test_each_is_balanced_and_seeded(make):
    assert np.unique(make().y, return_counts=True)[1].tolist() == [500, 500]
    assert np.array_equal(make(seed=1).x, make(seed=1).x)
    assert not np.array_equal(make(seed=1).x, make(seed=2).x)


def test_each_runs_by_name():
    specs = [f"{name}:samples=60" for name in ("bars-and-stripes", "hidden-manifold", "two-curves")]
    runs = qbench.run(dataset=specs, encoders="angle", seeds=1, epochs=1, out=None, quiet=True)
    assert set(runs.dataset) == set(specs)
