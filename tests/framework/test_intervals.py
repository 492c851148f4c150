"""Prediction intervals, bounds, and the range of an error."""

import attrs
import numpy as np
import pytest
from scipy import stats

import calibrant as cb
from calibrant.diagnostics import error_range, metric
from calibrant.model.intervals import conformal_half_width
from calibrant.report import Bullets
from support import mixtures, refused, said, spectra_of


def run(steps, spectra, **keys):
    return cb.run({"steps": steps, "target": "y", "group": False, **keys}, spectra)


def covered(model, x, y):
    found = model.predict(spectra_of(x)).isel(target=0)
    return ((found["lower"] <= y) & (y <= found["upper"])).values


@pytest.mark.parametrize(("n", "rank"), [(19, 19), (20, 20), (40, 39), (59, 57), (60, 58), (100, 96)])
def test_the_half_width_has_the_conformal_rank(n, rank):
    """The rank is 0.95 (n + 1), rounded up. Further scans of a sample do not add to its vote."""
    errors = np.random.default_rng(n).normal(size=n)
    rescanned = np.r_[np.arange(n), np.full(30, np.abs(errors).argmax())]
    assert conformal_half_width(errors, np.arange(n)) == np.sort(np.abs(errors))[rank - 1]
    assert conformal_half_width(errors[rescanned], rescanned) == np.sort(np.abs(errors))[rank - 1]


def test_a_few_samples_still_give_an_interval_that_holds():
    x, y = mixtures(500, seed=99)
    models = [run(["pls"], spectra_of(*mixtures(12, seed=seed))).model for seed in range(50)]
    found = [model.predict(spectra_of(x)).isel(target=0) for model in models]
    assert np.mean([(each["lower"] <= y) & (y <= each["upper"]) for each in found]) > 0.93


def test_a_log_target_has_a_positive_interval_that_grows_with_it():
    x, y = mixtures(60, noise=0.02)
    found = run(["pls"], spectra_of(x, np.exp(y)), target_transform="log").model.predict(spectra_of(x))
    assert (found["lower"] > 0).all()
    assert (found["upper"] / found["predicted"]).values == pytest.approx(
        (found["predicted"] / found["lower"]).values
    )


def funnel(n, seed):
    """The laboratory's error is proportional to the amount."""
    x, y = mixtures(n, seed=seed)
    return x, y * (1 + 0.05 * np.random.default_rng(seed + 100).normal(size=n))


def test_intervals_follow_an_error_that_grows_with_the_level():
    x, y = funnel(4000, 99)
    models = [run(["pls"], spectra_of(*funnel(250, seed))).model for seed in range(4)]
    held = np.mean([covered(model, x, y) for model in models], axis=0)
    level = mixtures(4000, seed=99)[1]
    # An interval of one width would hold 83% of the top fifth, and be five times too wide at the bottom.
    assert 0.93 < held.mean() < 0.97
    assert held[level > np.quantile(level, 0.8)].mean() > 0.91
    found = models[0].predict(spectra_of(x)).isel(target=0)
    width = (found["upper"] - found["lower"]).values
    assert width[level > 9].mean() > 2 * width[level < 3].mean()


def test_intervals_widen_for_noisier_spectra():
    def uneven(n, seed):
        rng, (x, y) = np.random.default_rng(seed + 100), mixtures(n, seed=seed, noise=0)
        noise = 0.01 * np.exp(rng.normal(0, 0.7, n))
        return x + noise[:, None] * rng.normal(size=x.shape), y, noise

    x, y, noise = uneven(3000, 99)
    held = np.mean(
        [covered(run(["pls"], spectra_of(*uneven(200, seed)[:2])).model, x, y) for seed in range(4)], 0
    )
    assert 0.93 < held.mean() < 0.97
    assert held[noise > np.quantile(noise, 0.8)].mean() > 0.9


@attrs.frozen(kw_only=True, eq=False)
class Reading:
    def predict(self, data):
        return cb.Prediction(data.x[:, :1], sd=np.exp(data.x[:, 1:2]) / 100)


@attrs.frozen(kw_only=True)
class Knowing(cb.Estimator):
    """The first channel is the answer, and the second tells its error; the SD is far too small."""

    name = "knowing"

    def fit(self, data, rng) -> Reading:
        return Reading()


@pytest.mark.parametrize("is_telling", [True, False])
def test_a_models_own_sd_shapes_the_interval_if_it_tells_the_error(is_telling):
    rng = np.random.default_rng(0)
    x = np.column_stack(
        [100 * rng.normal(size=3400), rng.uniform(-1.2, 1.2, 3400), 50 * rng.normal(size=(3400, 6))]
    )
    sd = np.exp(x[:, 1]) if is_telling else np.ones(len(x))
    y = x[:, 0] + sd * rng.normal(size=len(x))
    found = run([Knowing()], spectra_of(x[:400], y[:400])).model.predict(spectra_of(x[400:])).isel(target=0)
    multiple = (found["upper"] - found["predicted"]).values / sd[400:]
    for part in (x[400:, 1] < -0.8, x[400:, 1] > 0.8):
        assert np.median(multiple[part]) == pytest.approx(stats.norm.ppf(0.975), rel=0.2)


def test_intervals_follow_the_units_of_the_target_and_survive_a_file(tmp_path):
    (x, y), new = funnel(60, 0), spectra_of(mixtures(20, seed=1)[0])
    run(["pls"], spectra_of(x * 1e-6 + 3, 1000 * y - 50)).model.save(tmp_path / "m")
    moved = cb.load(tmp_path / "m").predict(spectra_of(new.data.values * 1e-6 + 3))
    plain = run(["pls"], spectra_of(x, y)).model.predict(new)
    np.testing.assert_allclose(moved["upper"], 1000 * plain["upper"] - 50, rtol=1e-4)


def test_a_perfect_model_and_a_wild_spectrum_get_finite_intervals():
    x, y = mixtures(30, noise=0)
    found = run(["pls"], spectra_of(x, y)).model.predict(spectra_of(np.vstack([x[:2], x[:1] * 1e30])))
    assert np.isfinite(found["upper"]).all()
    np.testing.assert_allclose(found["upper"][:2, 0], y[:2], atol=1e-6)


def notes(result):
    parts = [part for section in result.sections() for part in section.parts]
    return [item for part in parts if isinstance(part, Bullets) for item in part.items]


def test_bounds_hold_for_predictions_intervals_and_errors(tmp_path):
    x, y = mixtures(60, noise=0.05)
    spectra, new = spectra_of(x, (y - 3).clip(0, 6)), spectra_of(mixtures(200, seed=1, noise=0.05)[0])
    free, bound = run(["pls"], spectra), run(["pls"], spectra, bounds=[0, 6])
    bound.save(tmp_path)
    theirs, ours = free.model.predict(new), cb.load(tmp_path / "model.calibrant").predict(new)
    assert theirs["predicted"].min() < 0 < 6 < theirs["predicted"].max()
    for name in ("predicted", "lower", "upper"):
        np.testing.assert_allclose(ours[name], theirs[name].clip(0, 6))
    errors = free.predictions["predicted_cv"].clip(0, 6) - free.predictions["reference"]
    assert bound.targets["y"].metrics["rmsecv"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert cb.Recipe.load(tmp_path / "recipe.yaml").bounds == (0, 6)
    checked = cb.validate(bound.model, spectra_of(new.data.values, np.arange(200.0)))
    errors = ours["predicted"].values[:, 0] - np.arange(200)
    assert checked.targets["y"].metrics["rmsep"] == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert said(notes(free), "negative_intervals", target="y")
    assert not said(notes(bound), "negative_intervals")


@pytest.mark.parametrize("joint", [False, True])
def test_each_target_may_have_its_own_bounds(joint):
    x, y = mixtures()
    spectra, new = spectra_of(x, y, z=-y), spectra_of(x[:3] * 5)
    found = cb.fit("pls", spectra, ["y", "z"], bounds={"Y": [None, 11]}, joint=joint).predict(new)[
        "predicted"
    ]
    assert (found.sel(target="y") == 11).all()
    assert (found.sel(target="z") < -11).all()


@pytest.mark.parametrize(
    ("bounds", "code", "expected"),
    [
        ([5, 1], "bounds_reversed", {}),
        ([3, None], "outside_bounds", {"target": "y"}),
        ({"w": [0, 1]}, "unknown_name", {"name": "'w'"}),
        ([0], "wrong_type", {}),
    ],
)
def test_bounds_that_cannot_be_are_refused(spectra, bounds, code, expected):
    with refused(code, at="bounds", **expected):
        run(["pls"], spectra, bounds=bounds)


def test_the_range_holds_the_error_on_new_samples_when_errors_have_long_tails():
    def drawn(n, seed):
        x, y = mixtures(n, 20, seed)
        return x, y + 0.2 * np.random.default_rng(seed + 100).standard_t(4, n)

    (x, y), held, widths = drawn(20_000, 999), [], []
    for seed in range(40):
        result = run([{"pls": {"n_components": 3}}], spectra_of(*drawn(100, seed)))
        low, high = (result.targets["y"].metrics[f"rmsecv_{end}"] for end in ("low", "high"))
        linear = result.model.coefficients()
        held.append(
            low
            <= np.sqrt(np.mean((x @ linear["coef"].values[:, 0] + linear["intercept"].item() - y) ** 2))
            <= high
        )
        widths.append(high / low)
    assert np.mean(held) >= 0.85
    assert np.median(widths) < 2


def test_the_range_holds_when_new_samples_lie_far_beyond_the_calibration():
    def drawn(n, seed):
        """A concentration with a long tail, and a detector that saturates."""
        rng = np.random.default_rng(seed)
        y = rng.lognormal(0, 0.8, n)
        return np.outer(y / (1 + y / 60), np.hanning(12)) + rng.normal(0, 0.2, (n, 12)), y

    (x, y), held = drawn(20_000, 999), []
    for seed in range(60):
        result = run([{"pls": {"n_components": 1}}], spectra_of(*drawn(60, seed)))
        linear, metrics = result.model.coefficients(), result.targets["y"].metrics
        error = np.sqrt(np.mean((x @ linear["coef"].values[:, 0] + linear["intercept"].item() - y) ** 2))
        held.append(metrics["rmsecv_low"] <= error <= metrics["rmsecv_high"])
    assert np.mean(held) >= 0.85


@pytest.mark.parametrize("bias", [0, 0.5, 1, 3, 100])
def test_the_range_of_a_biased_error_holds_and_is_no_wider_than_its_scatter_allows(bias):
    rng, held = np.random.default_rng(0), []
    data = spectra_of(*mixtures(30)).to_data("y")
    for _ in range(300):
        predicted = cb.Prediction(values=data.y + bias + rng.normal(size=data.y.shape))
        found = error_range(cb.HeldOut.of(data, np.arange(30), predicted))
        held.append(found.low <= np.hypot(bias, 1) <= found.high)
        assert found.high - found.low < 2
    assert np.mean(held) >= 0.88


def test_copies_and_further_folds_do_not_narrow_the_range():
    x, y = mixtures(40, noise=0.05)
    steps, rows = [{"pls": {"n_components": 3}}], np.repeat(np.arange(40), 3)
    once = run(steps, spectra_of(x, y), validate="leave_one_out").targets["y"].metrics
    thrice = (
        run(steps, spectra_of(x[rows], y[rows]), validate="leave_one_out", group=None).targets["y"].metrics
    )
    repeated = run(steps, spectra_of(x, y), validate="monte_carlo").targets["y"].metrics
    assert (thrice["rmsecv_low"], thrice["rmsecv_high"]) == pytest.approx(
        (once["rmsecv_low"], once["rmsecv_high"])
    )
    assert repeated["rmsecv_high"] / repeated["rmsecv"] == pytest.approx(once["rmsecv_high"] / once["rmsecv"])


@pytest.mark.parametrize(
    ("values", "words"),
    [
        ((2.6963, 2.1512, 3.4871), "2.7 (2.2 to 3.5)"),
        ((0.031749, 0.02419, 0.0402), "0.032 (0.024 to 0.040)"),
        ((0.9971, 0.81, 1.38), "1.0 (0.8 to 1.4)"),
        ((1234.5, 987, 1710), "1200 (1000 to 1700)"),
        ((0.5234, 0.5101, 0.5388), "0.523 (0.510 to 0.539)"),
        ((3.21e-12, 2.5e-12, 4.44e-12), "3.2e-12 (2.5e-12 to 4.4e-12)"),
        ((0.0, 0.0, 0.0), "0 (0 to 0)"),
    ],
)
def test_an_error_is_printed_to_the_digits_that_its_range_supports(values, words):
    assert metric(dict(zip(["rmsecv", "rmsecv_low", "rmsecv_high"], values, strict=True)), "rmsecv") == words


def test_each_warning_is_printed_once(cli):
    messages = cli("run", "spxy-cars-pls", "tecator", "--target", "fat").messages
    assert len(said(messages, "selection_not_better")) == len(said(messages, "sample_table")) == 1
    x, y = mixtures(8)
    result = cb.run(
        {"steps": [{"pls": {"n_components": 30}}], "target": ["y", "z"]}, spectra_of(x, y, z=y**2)
    )
    [capped] = said(result.cautions, "parameter_capped", parameter="n_components")
    assert capped.places == ("y, z", "pls")
    assert repr(result).count(capped.with_places(())) == 1
