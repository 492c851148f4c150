import numpy as np
import pytest

import calibrant as cb
from calibrant import kernels
from support import rel_diff


def details(case, spectra, name, seed=0, **settings):
    return cb.fit([{name: settings}], spectra, case["target"], seed, group=False).details[name]


def columns(selection):
    return np.flatnonzero(selection["selected"]).tolist()


@pytest.mark.cases("spa")
def test_spa(case, rows):
    params, expected, spectra = case["params"], case["expected"], rows()
    validation = "leave_one_out"
    if params["validation"] != "loo":
        spectra.data.coords["set"] = ("sample", np.isin(np.arange(len(spectra)), params["calibration"]) * 1)
        validation = {"by_column": {"column": "set", "train": 1, "test": 0}}
    settings = {key: params[key] for key in ("min_variables", "max_variables", "alpha")}
    spa = details(case, spectra, "spa", validation=validation, scale=params["autoscale"], **settings)
    axis = spectra.axis.values
    assert spa["chain"].values.tolist() == axis[expected["phase2"]].tolist()
    assert spa["added"].values.tolist() == axis[expected["by_relevance"]].tolist()
    assert columns(spa) == sorted(expected["selected"])
    assert rel_diff(spa["rmse"], expected["scree_rmse"]) < 1e-6
    assert rel_diff(spa["f_critical"], expected["f_critical"]) < 1e-6
    x, starts = spectra.data.values[params["calibration"]], np.array(expected["chain_starts"])
    chains = kernels.projection_chains(x, starts, params["max_variables"], scale=params["autoscale"])
    assert chains.tolist() == expected["chains"]


@pytest.mark.cases("uve_stability")
def test_uve_stability(case, rows):
    settings = {key: case["params"][key] for key in ("n_components", "n_noise", "noise_amplitude")}
    assert rel_diff(details(case, rows(), "uve", **settings)["score"], case["expected"]["stability"]) < 1e-5


def cars_settings(params):
    return {
        "n_iterations": params["n_iterations"],
        "max_components": params["max_components"],
        "scale": params["scale_x"],
        "cv": {"kfold": {"n_splits": params["n_folds"], "order": "sorted"}},
    }


@pytest.mark.cases("cars_deterministic")
def test_cars_without_sampling(case, rows):
    expected = case["expected"]
    cars = details(case, rows(), "cars", sampling=False, **cars_settings(case["params"]))
    assert cars["n_kept"].values.tolist() == expected["subset_sizes"]
    assert cars["score"].values.tolist() == expected["last_iteration_present"]
    assert rel_diff(cars["rmsecv"], expected["rmsecv"]) < 1e-8
    assert (cars["best_iteration"], cars["n_components"]) == (
        expected["best_iteration"],
        expected["n_components"],
    )
    assert columns(cars) == expected["selected"]


def assert_alike(ours, theirs):
    """Two samples over seeds that a rank test cannot tell apart at the 0.1% level."""
    from scipy.stats import mannwhitneyu

    ours, theirs = ([float(f"{float(value):.6g}") for value in values] for values in (ours, theirs["values"]))
    assert mannwhitneyu(ours, theirs).pvalue > 0.001, (sorted(ours), sorted(theirs))


@pytest.mark.cases("cars_distribution")
def test_cars_over_seeds(case, rows):
    params, expected = case["params"], case["expected"]
    spectra = rows().isel(sample=np.setdiff1d(np.arange(len(rows())), params.get("test", [])))
    runs = [
        details(case, spectra, "cars", seed, **cars_settings(params)) for seed in range(params["n_seeds"])
    ]
    assert_alike([run["selected"].sum() for run in runs], expected["n_selected"])
    assert_alike([run["rmsecv"].min() for run in runs], expected["rmsecv"])
    assert_alike([run["best_iteration"] for run in runs], expected["best_iteration"])
    assert_alike([run["n_components"] for run in runs], expected["n_components"])
    assert rel_diff(runs[0]["rmsecv"][0], expected["full_spectrum"]["rmsecv"]) < 1e-8
    sizes = np.mean([run["n_kept"] for run in runs], axis=0)
    np.testing.assert_allclose(sizes, expected["mean_subset_sizes"], rtol=0.06, atol=0.5)


@pytest.mark.cases("uve_distribution")
def test_uve_over_seeds(case, rows):
    expected, count = case["expected"], case["params"]["n_components"]
    runs = [details(case, rows(), "uve", seed, n_components=count) for seed in range(20)]
    assert_alike([run["selected"].sum() for run in runs], expected["n_selected"])
    assert_alike([run["threshold"] for run in runs], expected["cutoff"])
    frequency = np.mean([run["selected"] for run in runs], axis=0)
    assert np.abs(frequency - expected["kept_frequency"]).mean() < 0.05
    runs = [details(case, rows(), "uve", seed, n_components=count, quantile=0.99) for seed in range(20)]
    assert_alike([run["selected"].sum() for run in runs], expected["n_selected_quantile_099"])


@pytest.mark.cases("importance")
@pytest.mark.parametrize(("name", "tolerance"), [("vip", 1e-8), ("selectivity_ratio", 1e-6)])
def test_importance(case, rows, name, tolerance):
    params = case["params"]
    found = details(case, rows(), name, n_components=params["n_components"], scale=params["scale_x"])
    assert rel_diff(found["score"], case["expected"][name]) < tolerance


@pytest.mark.cases("moving_window_pls")
def test_moving_window(case, rows):
    params = case["params"]
    rmsec = details(case, rows(), "mwpls", window=params["window"], max_components=params["max_components"])[
        "rmsec"
    ]
    assert rel_diff(rmsec, case["expected"]["rmsec"]) < 1e-8
    assert rmsec["centre"][0] == rows().axis.values[case["expected"]["first_centre"]]


def assert_best_predict_alike(case, spectra, scores):
    step = {"pls": {"max_components": 10, "cv": {"kfold": {"n_splits": 5, "order": "sorted"}}}}
    for count, expected in case["expected"]["rmsecv_of_top"].items():
        subsets = [
            spectra.isel(wavelength=np.argsort(-score, kind="stable")[: int(count)]) for score in scores
        ]
        assert_alike(
            [cb.fit(step, each, case["target"]).details["pls"]["rmsecv"].min() for each in subsets], expected
        )


@pytest.mark.cases("mcuve_distribution")
def test_mcuve_over_seeds(case, rows):
    expected = case["expected"]
    scores = np.abs(
        [details(case, rows(), "mcuve", seed, n_components=10, n_keep=10)["score"] for seed in range(20)]
    )
    standard_error = np.array(expected["reliability_sd"]) * np.sqrt(2 / 20)
    assert np.abs((scores.mean(axis=0) - expected["reliability_mean"]) / standard_error).max() < 5
    assert_best_predict_alike(case, rows(), scores)


@pytest.mark.cases("random_frog_distribution")
def test_random_frog_over_seeds(case, rows):
    expected, settings = case["expected"], {"n_iterations": 1000, "initial_size": 10, "n_keep": 10}
    runs = [details(case, rows(), "random_frog", seed, **settings) for seed in range(20)]
    assert_alike([run["subset_size"].mean() for run in runs], expected["mean_subset_size"])
    assert_alike([run["chain_rmsecv"].median() for run in runs], expected["median_chain_rmsecv"])
    assert_best_predict_alike(case, rows(), [run["score"].values for run in runs])
