import numpy as np
import pytest
from sklearn import linear_model
from sklearn.decomposition import PCA
from sklearn.kernel_ridge import KernelRidge
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVR

import calibrant as cb
from calibrant_plugins.models.lasso_solver import path as lasso_path
from support import mixtures, noise, predicted, refused, rel_diff, spectra_of, warned


def test_pls_on_rank_three_spectra_is_least_squares_and_says_it_was_capped():
    x, y = mixtures(50, noise=0)
    y = y + 0.3 * noise(50)[1]
    with warned("parameter_capped", parameter="n_components", limit=3):
        model = cb.fit([{"pls": {"n_components": 10}}], spectra_of(x[:40], y[:40]), "y")
    design = np.c_[np.ones(50), x[:, [15, 27, 48]]]
    expected = design[40:] @ np.linalg.lstsq(design[:40], y[:40])[0]
    assert rel_diff(predicted(model, spectra_of(x[40:])), expected) < 1e-9


@pytest.mark.parametrize("dtype", [np.float32, np.int16, np.uint16])
def test_narrow_types_give_what_their_values_give(dtype):
    x, y = mixtures()
    narrow = (x * 1e4).astype(dtype)
    ours, wide = (spectra_of(values, y) for values in (narrow, narrow.astype(float)))
    assert (
        predicted(cb.fit(["snv", "pls"], ours, "y"), ours)
        == predicted(cb.fit(["snv", "pls"], wide, "y"), wide)
    ).all()


def test_pls_details_are_labelled_and_in_original_units(spectra):
    model = cb.fit([{"pls": {"scale": True, "max_components": 6}}], spectra, "y")
    pls = model.details["pls"]
    assert pls["rmsecv"].component.values.tolist() == [1, 2, 3, 4, 5, 6]
    assert pls["n_components"] == pls["rmsecv"].sel(target="y").idxmin()
    assert (
        rel_diff(spectra.data @ pls["coef"] + pls["intercept"], model.predict(spectra)["predicted"]) < 1e-12
    )


def test_mlr_is_least_squares_even_with_a_repeated_column():
    x, y = noise(20, 4)
    design = np.c_[np.ones(20), x]
    spectra = spectra_of(x[:, [0, 1, 2, 3, 3]], y)
    assert (
        rel_diff(predicted(cb.fit(["mlr"], spectra, "y"), spectra), design @ np.linalg.lstsq(design, y)[0])
        < 1e-10
    )


def test_mlr_refuses_as_many_wavelengths_as_samples():
    with refused("too_many_wavelengths", n_wavelengths=10, n_samples=10):
        cb.fit(["mlr"], spectra_of(*noise(10, 10)), "y")


PEERS = {
    "pcr": ({"n_components": 4}, make_pipeline(PCA(4), linear_model.LinearRegression())),
    "ridge": ({"alpha": 0.3}, linear_model.Ridge(0.3)),
    "lasso": ({"alpha": 0.02}, linear_model.Lasso(0.02, tol=1e-14, max_iter=10**6)),
    "kernel_ridge": ({"alpha": 0.1, "gamma": 0.02}, KernelRidge(0.1, kernel="rbf", gamma=0.02)),
    "svr": ({"C": 3, "epsilon": 0.2, "gamma": 0.02}, SVR(C=3, epsilon=0.2, gamma=0.02, tol=1e-8)),
}


@pytest.mark.parametrize("scale", [False, True])
@pytest.mark.parametrize("name", PEERS)
def test_given_hyperparameters_give_scikit_learn_s_model(name, scale):
    settings, peer = PEERS[name]
    x, y = noise(50, 12)
    x, y = x * np.linspace(0.5, 3, 12) + 4, x[:, 0] + 2 * y + 10
    model = cb.fit({name: settings | {"scale": scale}}, spectra_of(x[:40], y[:40]), "y")
    z = x / x[:40].std(axis=0, ddof=1) if scale else x
    expected = peer.fit(z[:40], y[:40] - y[:40].mean()).predict(z[40:]) + y[:40].mean()
    # libsvm stops at a tolerance of 1e-3.
    assert rel_diff(predicted(model, spectra_of(x[40:])), expected) < (1e-3 if name == "svr" else 1e-8)


@pytest.mark.parametrize("name", PEERS)
def test_tuning_finds_the_relation_in_any_units(name):
    x, y = mixtures(80)
    for gain, unit in [(1, 1), (1e-12, 1e9)]:
        model = cb.fit(name, spectra_of(x[:60] * gain, y[:60] * unit), "y")
        assert np.std(predicted(model, spectra_of(x[60:] * gain)) / unit - y[60:]) < 0.05 * y.std()


@pytest.mark.parametrize("name", ["svr", "kernel_ridge"])
def test_kernel_models_follow_a_curve(name):
    x, y = mixtures(120)
    curved = (y - 6) ** 2
    model = cb.fit(name, spectra_of(x[:100], curved[:100]), "y")
    assert np.std(predicted(model, spectra_of(x[100:])) - curved[100:]) < 0.15 * curved.std()


@pytest.mark.parametrize("name", ["pls", "pcr"])
def test_components_go_past_twenty_unless_a_limit_is_given(name):
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(150, 30))
    x, y = (
        scores * np.geomspace(1, 1e-3, 30) @ np.linalg.qr(rng.normal(size=(60, 30)))[0].T,
        scores.sum(axis=1),
    )
    free, limited = (cb.fit(step, spectra_of(x, y), "y") for step in (name, {name: {"max_components": 20}}))
    assert (free.details[name]["n_components"], limited.details[name]["n_components"]) == (30, 20)
    assert rel_diff(predicted(free, spectra_of(x)), y) < 1e-6
    searched = cb.fit([{"one_of": [name, "ridge"]}], spectra_of(x, y), "y").details["one_of"]
    assert searched["error"].sel(candidate=name) < 1e-6


@pytest.mark.parametrize(("name", "setting", "edge"), [("svr", "C", 1e3), ("lasso", "alpha", 1e-5)])
def test_a_setting_is_sought_past_the_first_grid(name, setting, edge):
    rng = np.random.default_rng(0)
    large, y = rng.normal(size=(2, 80))
    x = np.column_stack([large, large + {"svr": 1e-2, "lasso": 1e-6}[name] * (y + large)]) @ rng.normal(
        size=(2, 10)
    )
    model = cb.fit(name, spectra_of(x[:60], y[:60]), "y")
    assert np.sqrt(np.mean((predicted(model, spectra_of(x[60:])) - y[60:]) ** 2)) < 0.2
    assert (model.details[name][setting] > edge) == (name == "svr")


@pytest.mark.parametrize("shape", [(20, 60), (60, 20), (4, 3)])
def test_the_lasso_meets_its_optimality_conditions_on_collinear_spectra(shape):
    """No correlation with the residual exceeds the penalty, and those of the active wavelengths equal it."""
    x, y = mixtures(*shape, noise=1e-4)
    x = np.column_stack([x, x[:, 0], np.ones(len(x))])
    x, y = x - x.mean(axis=0), y - y.mean()
    penalties = np.abs(x.T @ y).max() * np.logspace(0.5, -7, 30)
    for penalty, coef in zip(penalties, lasso_path(x.T, y, penalties), strict=True):
        correlations = x.T @ (y - x @ coef) / penalty
        assert np.abs(correlations).max() < 1 + 1e-5
        assert correlations[coef != 0] == pytest.approx(np.sign(coef[coef != 0]), abs=1e-5)
