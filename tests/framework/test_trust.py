"""Outlier flags, and the validation of a saved model."""

import csv
import html
import io
import json

import attrs
import numpy as np
import pytest
from scipy import stats
from sklearn.decomposition import PCA

import calibrant as cb
from calibrant.results.explanations import INDEPENDENT
from support import mixtures, refused, said, says, spectra_of, warned, write_table


def run(steps, spectra, **keys):
    return cb.run({"steps": steps, "target": "y", **keys}, spectra)


@pytest.fixture(scope="module")
def result():
    return run(["pls"], spectra_of(*mixtures(59)))


def test_an_average_flags_a_fault_that_any_member_sees(tmp_path):
    regions = [{"crop": {"keep": [[1000, 1056]]}}, {"crop": {"keep": [[1062, 1118]]}}]
    result, x = (
        run([{"one_of": regions, "average": 2}, "pls"], spectra_of(*mixtures(80))),
        mixtures(200, seed=1)[0],
    )
    result.model.save(tmp_path / "m")
    model, limits = cb.load(tmp_path / "m"), result.targets["y"].limits
    moved = cb.transfer(model, spectra_of(x[:30]), spectra_of(x[:30]), "pds")
    assert model.predict(spectra_of(x))["outlier"].mean() < 0.06
    for channel in (10, 50):
        damaged = spectra_of(x + 0.05 * (np.arange(60) == channel))
        assert (model.predict(damaged)["q"] > limits["q"]).all()
        assert model.predict(damaged)["outlier"].all()
        assert moved.predict(damaged)["outlier"].all()


def test_t2_and_q_are_those_of_a_pca_of_the_calibration(result):
    x, new = mixtures(59)[0], mixtures(5, seed=1)[0]
    pca, found = PCA(10, svd_solver="full").fit(x), result.model.predict(spectra_of(new))
    scores = pca.transform(new)
    assert found["t2"].values[:, 0] == pytest.approx((scores**2 / pca.explained_variance_).sum(axis=1))
    assert found["q"].values[:, 0] == pytest.approx(((new - pca.inverse_transform(scores)) ** 2).sum(axis=1))


@attrs.frozen(kw_only=True)
class Mean(cb.Estimator):
    name = "mean"

    def fit(self, data, rng) -> cb.LinearModel:
        return cb.LinearModel(coef=np.zeros((data.x.shape[1], 1)), intercept=data.y.mean(axis=0))


@pytest.mark.parametrize("steps", [[{"correlation": {"n_keep": 2}}, "mlr"], [Mean()]])
def test_any_model_notices_a_band_that_it_does_not_use(steps):
    model, x = run(steps, spectra_of(*mixtures(60))).model, mixtures(200, seed=1)[0]
    assert model.predict(spectra_of(x))["outlier"].mean() < 0.08
    x[:, -3:] += 0.05
    with warned("many_outliers", n_outliers=200, n_spectra=200):
        assert model.predict(spectra_of(x))["outlier"].all()


def test_one_wild_calibration_spectrum_does_not_blind_the_limits():
    x, y = mixtures(60)
    x[7, 20:25] += 5
    new = mixtures(50, seed=1)[0] + 0.05 * (np.arange(60) > 55)
    assert run(["pls"], spectra_of(x, y)).model.predict(spectra_of(new))["outlier"].all()


@pytest.mark.parametrize(("scale", "offset"), [(1e-12, 0), (1, 1e6)])
def test_flags_do_not_depend_on_scale_or_offset(result, scale, offset):
    (x, y), new = mixtures(59), mixtures(100, seed=1, noise=0.0025)[0]
    moved = run(["pls"], spectra_of(x * scale + offset, y)).model.predict(spectra_of(new * scale + offset))
    assert 0 < moved["outlier"].sum() < 100
    assert (moved["outlier"] == result.model.predict(spectra_of(new))["outlier"]).all()


def test_spectra_without_noise_are_not_flagged_for_their_rounding():
    model = run(["pls"], spectra_of(*mixtures(60, noise=0))).model
    assert model.predict(spectra_of(mixtures(200, seed=1, noise=0)[0]))["outlier"].mean() < 0.05


def test_predict_writes_the_flags_and_counts_them(result, cli, tmp_path):
    x = mixtures(6, seed=1)[0]
    x[2] *= 9
    result.model.save("m.calibrant")
    done = cli("predict", "m.calibrant", write_table(tmp_path / "new.csv", x))
    rows = list(csv.DictReader(io.StringIO(done.stdout)))
    assert list(rows[0]) == [
        "sample",
        "target",
        "predicted",
        "lower",
        "upper",
        "t2",
        "q",
        "outlier",
        "status",
        "reason",
        "model_sha256",
        "source_file",
    ]
    assert [row["status"] == "outlier" for row in rows] == [row["outlier"] == "true" for row in rows]
    assert [row["outlier"] for row in rows] == ["false", "false", "true", "false", "false", "false"]
    assert said(done.messages, "", n=6, outlier=1, out_of_range=1)


def test_validation_tests_follow_their_formulas(result):
    x, y = mixtures(30, seed=1)
    validation = cb.validate(result.model, spectra_of(x, y * 1.1))
    found, table = validation.to_dict()["targets"]["y"], validation.predictions
    errors, line = table["predicted"] - y * 1.1, stats.linregress(table["predicted"], y * 1.1)
    freedom = 59 - int(result.model.details["pls"]["n_components"]) - 1
    tests, rmsecv = found["tests"], result.targets["y"].metrics["rmsecv"]
    assert tests["bias"]["limit"] == pytest.approx(stats.t.ppf(0.975, 29) * errors.std() / 30**0.5)
    assert tests["slope"]["statistic"] == pytest.approx(abs(line.slope - 1) / line.stderr)
    assert tests["slope"]["limit"] == pytest.approx(stats.t.ppf(0.975, 28))
    assert tests["sep"]["limit"] == pytest.approx(rmsecv * stats.f.ppf(0.95, 29, freedom) ** 0.5)
    assert not any(test["passed"] for test in tests.values())
    assert found["metrics"]["rmsep"] == pytest.approx(np.mean(errors**2) ** 0.5)
    assert found["metrics"]["rmsecv"] == rmsecv


def test_validation_never_scores_calibration_spectra(result):
    (x, y), (new_x, new_y) = mixtures(59), mixtures(25, seed=1)
    mixed = cb.validate(result.model, spectra_of(np.vstack([x[:9], new_x]), np.r_[y[:9], new_y]))
    assert mixed.to_dict()["n_test"] == 25
    assert says(mixed.warnings[0], "calibration_samples_excluded", n=9)
    with refused("no_new_samples"):
        cb.validate(result.model, spectra_of(x, y))


def test_validation_of_classes_counts_an_unknown_one_as_wrong():
    x, y = mixtures(60)
    model = run(["plsda"], spectra_of(x, np.where(y > 6, "high", "low"))).model
    x, y = mixtures(200, seed=1)
    x, y = x[np.abs(y - 6) > 2][:10], np.where(y[np.abs(y - 6) > 2][:10] > 6, "high", "low").astype("U5")
    y[0] = "other"
    validation = cb.validate(model, spectra_of(x, y))
    assert validation.targets["y"].metrics["accuracy"] == pytest.approx(0.9)
    assert says(validation.warnings[0], "unknown_class", classes="other")


@pytest.mark.parametrize("is_validated", [True, False])
def test_the_validate_command(result, cli, tmp_path, is_validated):
    x, y = mixtures(25, seed=1)
    (result.model if is_validated else cb.fit("pls", spectra_of(*mixtures()), "y")).save("m.calibrant")
    done = cli("validate", "m.calibrant", write_table(tmp_path / "new.csv", x, Y=y), "--out", "out")
    saved = json.loads((tmp_path / "out/result.json").read_text("utf-8"))
    assert (saved["validation"], saved["n_test"]) == ("independent", 25)
    assert ("sep" in saved["targets"]["y"]["tests"]) == is_validated
    assert said(done.messages, "", statistic="RMSEP", target="y")
    assert "t · SEP / √n" in (tmp_path / "out/report.html").read_text("utf-8")
    assert INDEPENDENT in html.unescape((tmp_path / "out/report.html").read_text("utf-8"))
    unlabelled = write_table(tmp_path / "bare.csv", x)
    done = cli("validate", "m.calibrant", unlabelled, fails=True)
    assert said(done.messages, "no_reference_values", targets="y")


def test_a_validation_does_not_replace_the_report_of_a_run(result, tmp_path):
    result.save(tmp_path)
    with refused("folder_holds_result", kind="run"):
        cb.validate(result.model, spectra_of(*mixtures(25, seed=1))).save(tmp_path)
