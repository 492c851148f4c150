import attrs
import numpy as np
import pytest
from scipy import stats

import calibrant as cb
from calibrant_plugins.models import PLS
from support import rel_diff

TOLERANCE = 1e-8
FOLDS = {"loo": "leave_one_out", "cv10": {"kfold": {"n_splits": 10, "order": "interleaved"}}}


def fit(case, spectra, **settings):
    step = PLS(scale=case["params"]["scale_x"], **settings)
    return cb.fit([step], spectra, case["target"], group=False, joint=True)


@pytest.mark.cases("pls1", "pls2")
def test_coefficients_and_predictions(case, rows):
    expected, params = case["expected"], case["params"]
    for suffix, count in {"": params["n_components"], "_20": 20}.items():
        model = fit(case, rows(), n_components=count)
        actual = {
            "coef": model.details["pls"]["coef"].T,
            "intercept": model.details["pls"]["intercept"],
            "fitted": model.predict(rows())["predicted"].T,
            "test_predicted": model.predict(rows(params["test_rows"]))["predicted"].T,
        }
        for key, values in actual.items():
            if key + suffix in expected:
                assert rel_diff(values, expected[key + suffix]) < TOLERANCE, key + suffix


@pytest.mark.cases("pls1", "pls2")
def test_error_of_each_component_count(case, rows):
    models = [fit(case, rows(), n_components=count) for count in range(1, 21)]
    for key, spectra in {"rmsec": rows(), "rmsep": rows(case["params"]["test_rows"])}.items():
        if key in case["expected"]:
            y = np.column_stack([spectra.data[name] for name in case["target"]])
            curve = [
                np.sqrt(((model.predict(spectra)["predicted"].values - y) ** 2).mean(0)) for model in models
            ]
            assert rel_diff(np.transpose(curve), case["expected"][key]) < TOLERANCE


@pytest.mark.cases("pls1", "pls2")
@pytest.mark.parametrize("folds", FOLDS)
def test_cross_validation(case, rows, folds):
    details = fit(case, rows(), cv=FOLDS[folds], rule="one_sigma").details["pls"]
    assert rel_diff(details["rmsecv"].T, case["expected"][f"rmsecv_{folds}"]) < TOLERANCE
    if case["method"] == "pls1":
        assert details["n_components"] == case["expected"][f"onesigma_{folds}"]


@pytest.mark.cases("pls1", "pls2")
def test_a_run_refits_as_r_does(case, rows):
    step = PLS(n_components=case["params"]["n_components"], scale=case["params"]["scale_x"])
    recipe = {"steps": [step], "validate": "leave_one_out", "group": False, "joint": True}
    result = cb.run(recipe, rows(), target=case["target"])
    held_out = [result.targets[name].cv.predicted for name in case["target"]]
    assert rel_diff(held_out, case["expected"]["loo_predicted"]) < TOLERANCE


@attrs.frozen(kw_only=True)
class Given(cb.Splitter):
    name = "given"
    test_sets: tuple[tuple[int, ...], ...]

    def split(self, data, rng):
        return [cb.Split(np.setdiff1d(np.arange(len(data)), test), test) for test in self.test_sets]


@pytest.mark.cases("monte_carlo_cv")
def test_monte_carlo_residuals_are_pooled(case, rows):
    params = case["params"]
    model = fit(
        case, rows(), max_components=params["max_components"], cv=Given(test_sets=params["test_sets"])
    )
    assert rel_diff(model.details["pls"]["rmsecv"][:, 0], case["expected"]["rmsecv"]) < TOLERANCE


@pytest.mark.cases("monte_carlo_cv")
def test_monte_carlo_outlier_detection(case, rows):
    params = case["params"]
    cv = Given(test_sets=params["test_sets"])
    found = cb.outliers(rows(), case["target"][0], cv=cv, pls_components=params["n_components"], group=False)
    for key in ("abs_mean_residual", "residual_sd"):
        assert rel_diff(found[key], case["expected"][key]) < TOLERANCE


@pytest.mark.cases("pca_distances")
def test_pca_distances(case, rows):
    params = case["params"]
    steps = ["autoscale"] if params["scale_x"] else []
    found = cb.outliers(rows(), steps=steps, n_components=params["n_components"], alpha=params["alpha"])
    for ours, theirs in {
        "t2": "t2",
        "q": "q",
        "q_limit": "q_limit_jm",
        "eigenvalues": "eigenvalues",
    }.items():
        assert rel_diff(found[ours], case["expected"][theirs]) < 1e-6, ours
    # The reference's F limit is for new samples. These are in the PCA (Tracy, Young and Mason 1992).
    n_rows, n, a = len(rows()), len(np.unique(rows().data.values, axis=0)), params["n_components"]
    beta = stats.beta.ppf(1 - params["alpha"], a / 2, (n - a - 1) / 2)
    assert found["t2_limit"] == pytest.approx((n_rows - 1) / n_rows * (n - 1) * beta)
