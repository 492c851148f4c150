"""Results that must not depend on the order of the rows, the seed or the unit of the target."""

import attrs
import numpy as np
import pytest
from scipy.spatial.distance import cdist

import calibrant as cb
from calibrant_plugins.models.svr_solver import solve
from calibrant_plugins.splitters import tuning_folds
from support import mixtures, predicted, rel_diff, spectra_of


@pytest.mark.parametrize("steps", ["pls", "pcr", "ridge", "svr", [{"one_of": [None, "snv"]}, "pls"], "plsda"])
def test_tuning_ignores_the_order_of_the_rows_and_the_seed(steps):
    x, y = mixtures(35, noise=0.05)
    y = np.where(y > 6, "high", "low") if steps == "plsda" else y.round()  # with many ties
    new = spectra_of(mixtures(10, seed=1, noise=0.05)[0])
    outputs = []
    for seed in range(3):
        rows = np.random.default_rng(seed).permutation(35)
        found = cb.fit(steps, spectra_of(x[rows], y[rows]), "y", seed, group=False).predict(new)
        outputs.append(found.get("score", found["predicted"]).values)
    assert max(rel_diff(each, outputs[0]) for each in outputs) < 1e-6


def test_svr_ignores_the_unit_of_the_target(tecator):
    old, new = tecator.isel(sample=slice(50)), tecator.isel(sample=slice(50, 70))
    ours, tiny = (
        predicted(cb.fit("svr", old.with_properties({"y": old.properties["fat"] * unit}), "y"), new) / unit
        for unit in (1, 1e-6)
    )
    assert rel_diff(tiny, ours) < 1e-5


@pytest.mark.parametrize("margin", [0, 0.05, 10])
@pytest.mark.parametrize(("gamma", "cost"), [(1, 0.01), (0.1, 10), (1e-5, 1e7)])
def test_the_svr_solver_closes_the_gap_between_the_primal_and_the_dual_objective(gamma, cost, margin):
    x, y = mixtures(50, noise=0.02)
    x[1] = x[0]  # the kernel matrix is singular
    y = (y - y.mean()) / y.std()
    kernel = np.exp(-gamma * cdist(x, x, "sqeuclidean"))
    dual, intercept = solve(kernel, y, cost, margin, 1e-12)
    assert abs(dual.sum()) < 1e-9 * cost
    assert np.abs(dual).max() <= cost * (1 + 1e-9)
    size = dual @ kernel @ dual / 2
    primal = size + cost * (np.abs(kernel @ dual + intercept - y) - margin).clip(0).sum()
    assert primal == pytest.approx(y @ dual - margin * np.abs(dual).sum() - size, rel=1e-5, abs=1e-12 * cost)


def test_tuning_folds_are_whole_batches_unless_there_are_too_few_or_one_has_a_class_alone():
    x, y = mixtures(40)

    def batches_per_fold(y, n_batches):
        data = attrs.evolve(
            cb.as_data(spectra_of(x, y), "y", False), batch=np.arange(40) // (40 // n_batches)
        )
        folds = cb.splits(tuning_folds(), data, np.random.default_rng(0))
        return [len(set(data.batch[fold.test]) - set(data.batch[fold.train])) for fold in folds]

    assert batches_per_fold(y, 4) == [1] * 4
    assert batches_per_fold(y, 20) == [2] * 10
    assert batches_per_fold(y, 2) == [0] * 10
    assert batches_per_fold(np.tile(["a", "b"], 20), 4) == [1] * 4
    assert batches_per_fold(np.repeat(["a", "b", "b", "b"], 10), 4) == [0] * 10


def test_a_run_with_a_batch_effect_chooses_by_the_error_between_batches():
    x, y = mixtures(100)
    lot = np.arange(100) % 5
    x += 0.01 * np.random.default_rng(1).normal(size=(5, 60)).cumsum(axis=1)[lot]
    result = cb.run([{"one_of": [None, "detrend"]}, "pls"], spectra_of(x, y, lot=lot.astype(str)), target="y")
    inner = result.model.details["one_of"]["error"].min()
    assert inner > 3 * result.targets["y"].metrics["rmsecv_within_batches"]


def test_a_fallback_counts_on_few_samples_and_not_against_clear_evidence():
    def weight(n, chain, fallback):
        step = {"stack": {"chains": [chain], "fallback": fallback}}
        return cb.fit([step], spectra_of(*mixtures(n, noise=0.02)), "y").details["stack"]["weight"].values[-1]

    assert weight(15, ["ridge"], ["pls"]) > 0.5
    assert weight(400, ["ridge"], ["pls"]) < 0.1
    assert weight(15, ["pls"], [{"pls": {"n_components": 1}}]) == 0


def test_drop_noise_keeps_a_range_whose_residual_is_smooth():
    rng, axis = np.random.default_rng(0), np.arange(400)
    x = rng.random((16, 2)) @ np.array([np.ones(400), axis / 400]) + rng.normal(0, 1e-3, (16, 400))
    bands = np.exp(-(((axis - np.linspace(300, 380, 12)[:, None]) / 8) ** 2))
    x += rng.normal(0, 0.5, (16, 12)) @ bands
    x[:, :30] += rng.normal(0, 0.5, (16, 30))
    kept = cb.fit_chain(["drop_noise"], spectra_of(x).to_data()).stages[0].fitted.kept
    assert kept[40:].all()
    assert not kept[:25].any()
