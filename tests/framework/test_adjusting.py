"""`adjust` and `suggest`."""

import io
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import calibrant as cb
from support import mixtures, predicted, refused, rescanned, said, says, spectra_of, warned, write_table


@pytest.fixture(scope="module")
def model():
    return cb.run({"steps": ["pls"], "target": "y"}, spectra_of(*mixtures(80, noise=0.02))).model


def later(n, seed=1):
    return mixtures(n, seed=seed, noise=0.02)


def named(x, y=None, **properties):
    return spectra_of(
        x, y, samples=[f"new {chr(97 + i // 26)}{chr(97 + i % 26)}" for i in range(len(x))], **properties
    )


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def test_a_clear_bias_is_corrected_by_the_mean_residual(model, tmp_path):
    x, y = later(12)
    cb.adjust(model, named(x, y + 1)).save(tmp_path / "m")
    adjusted, residuals = cb.load(tmp_path / "m"), y + 1 - predicted(model, named(x))
    assert np.mean(predicted(adjusted, named(x)) - y - 1) == pytest.approx(0, abs=0.1 * residuals.std())
    new_x, new_y = later(200, 2)
    assert rms(predicted(adjusted, named(new_x)) - new_y - 1) < 1.1 * rms(
        predicted(model, named(new_x)) - new_y
    )
    found = adjusted.details["adjustment"].sel(target="y")
    assert found["before"] == pytest.approx(rms(residuals))
    left_out = [residuals[i] - np.delete(residuals, i).mean() for i in range(12)]
    assert found["cross_validated"] == pytest.approx(rms(left_out), rel=0.1)
    [change] = adjusted.provenance.history
    assert (change.action, change.parent_sha256) == ("adjust", model.sha256)
    assert says(change.words, "predictions_corrected")


def test_a_slope_is_shrunk_by_as_much_as_it_is_uncertain(model):
    def slopes(n, scatter):
        x, y = later(n)
        reference = 1.25 * y + 1 + np.random.default_rng(0).normal(0, scatter, n)
        found = cb.adjust(model, named(x, reference)).details["adjustment"]["slope"].item()
        return found, stats.linregress(predicted(model, named(x)), reference).slope

    found, least_squares = slopes(40, 0)
    assert found == pytest.approx(least_squares, abs=0.01)
    found, least_squares = slopes(6, 0.7)
    assert 0 <= (found - 1) / (least_squares - 1) < 0.9


def test_a_sound_model_is_seldom_changed(model):
    new, unchanged = named(later(5, 99)[0]), []
    for seed in range(1, 21):
        adjusted = cb.adjust(model, named(*later(15, seed)))
        unchanged.append((predicted(adjusted, new) == predicted(model, new)).all())
        assert unchanged[-1] != says(adjusted.provenance.history[-1].words, "predictions_corrected")
    assert sum(unchanged) >= 17


def test_the_intervals_follow_a_larger_scatter(model):
    def drifted(n, seed):
        x, y = later(n, seed)
        return x, y + 2 + np.random.default_rng(seed + 50).normal(0, 0.3, n)

    x, y = drifted(600, 99)
    with warned("scatter_increased", at="y"):
        models = [cb.adjust(model, named(*drifted(20, seed))) for seed in range(1, 6)]
    found = [each.predict(spectra_of(x)).isel(target=0) for each in models]
    assert 0.9 < np.mean([(each["lower"] <= y) & (y <= each["upper"]) for each in found]) < 0.99
    assert models[0].calibrations[0].metrics["y"]["rmsecv"] == pytest.approx(0.32, rel=0.3)


def test_a_mistyped_value_is_named_and_takes_no_part(model):
    x, y = later(10)
    typed = np.r_[10 * (y[0] + 1), y[1:] + 1]
    with warned("gross_residuals_excluded", samples="new aa"):
        adjusted = cb.adjust(model, named(x, typed))
    without = cb.adjust(model, named(x[1:], typed[1:]))
    np.testing.assert_allclose(predicted(adjusted, named(x)), predicted(without, named(x)), rtol=1e-3)
    assert adjusted.details["adjustment"]["n_samples"].item() == 9


def test_scans_count_as_one_sample(model):
    x, y = later(4)
    scans = spectra_of(rescanned(x, 3), np.repeat(y + 1, 3), samples=np.repeat(list("abcd"), 3))
    with refused("too_few_samples", n=4):
        cb.adjust(model, scans)


@pytest.mark.parametrize("spoil", [lambda y: np.roll(y, 1), lambda y: 10 * y])
def test_values_of_other_samples_or_in_another_unit_are_refused(model, spoil):
    x, y = later(20)
    with refused("reference_values_unrelated"):
        cb.adjust(model, named(x, spoil(y)))


def test_a_few_mixed_up_values_are_refused_too(model):
    for seed in range(1, 11):
        x, y = later(8, seed)
        with refused("reference_values_unrelated"):
            cb.adjust(model, named(x, np.roll(y, 1)))


def test_values_at_a_bound_and_a_dead_scan_make_no_slope():
    model = cb.run({"steps": ["pls"], "target": "y", "bounds": [0, None]}, spectra_of(*mixtures(60))).model
    x, y = mixtures(40, seed=1)
    x[0] = 0.5
    found = cb.adjust(model, named(x, (y - 5).clip(0))).details["adjustment"].sel(target="y")
    assert (found["slope"], found["intercept"]) == (1, pytest.approx(-5, abs=0.02))


def test_the_calibrations_id_pattern_names_the_new_samples():
    def scans(n, seed):
        x, y = mixtures(n, seed=seed)
        return spectra_of(
            rescanned(x, 2),
            np.repeat(y + seed, 2),
            samples=[f"{'AB'[i % 2]}~s{seed}{i // 2}~" for i in range(2 * n)],
        )

    model = cb.run({"steps": ["pls"], "target": "y"}, cb.read(scans(30, 0), id_pattern="~(.+)~")).model
    assert sorted(cb.suggest(model, scans(8, 1), 8)) == [f"s1{i}" for i in range(8)]
    assert cb.adjust(model, scans(8, 1)).details["adjustment"]["n_samples"].item() == 8
    assert set(cb.validate(model, scans(8, 1)).predictions["sample"]) == {f"s1{i}" for i in range(8)}


def test_a_validation_leaves_out_the_samples_that_set_the_correction(model):
    x, y = later(30)
    spectra = named(x, y + 1)
    adjusted = cb.adjust(model, spectra.isel(sample=slice(10)))
    assert cb.validate(adjusted, spectra).to_dict()["n_test"] == 20
    again = cb.adjust(adjusted, spectra)
    assert again.details["adjustment"]["n_samples"].item() == 30
    assert [each.action for each in again.provenance.history] == ["adjust", "adjust"]


@pytest.mark.parametrize("joint", [False, True])
def test_each_target_is_adjusted_on_its_own_scale_and_survives_a_transfer(joint):
    (x, y), (new_x, new_y) = mixtures(60), mixtures(40, seed=1)
    recipe = {"steps": ["pls"], "target": ["y", "z"], "target_transform": "log", "joint": joint}
    model = cb.run(recipe, spectra_of(x, np.exp(y / 5), z=np.exp(y / 9))).model
    adjusted = cb.adjust(model, named(new_x[:15], 1.3 * np.exp(new_y[:15] / 5)))
    moved = cb.transfer(adjusted, named(new_x[15:]), named(1.1 * new_x[15:]), "slope_bias")
    ratio = adjusted.predict(named(new_x))["predicted"] / model.predict(named(new_x))["predicted"]
    np.testing.assert_allclose(ratio, np.tile([1.3, 1], (40, 1)), rtol=0.01)
    np.testing.assert_allclose(
        predicted(moved, named(1.1 * new_x)), predicted(adjusted, named(new_x)), rtol=1e-6
    )


def test_a_classifier_is_refused_and_a_plain_fit_is_adjusted():
    (x, y), (new_x, new_y) = mixtures(), mixtures(10, seed=1)
    with refused("needs_numeric_target"):
        cb.adjust(cb.fit("plsda", spectra_of(x, np.where(y > 6, "high", "low")), "y"), named(x))
    adjusted = cb.adjust(cb.fit("pls", spectra_of(x, y), "y"), named(new_x, new_y - 2))
    np.testing.assert_allclose(predicted(adjusted, named(x)), y - 2, atol=0.1)


def test_a_model_of_the_first_format_is_served(tecator):
    old, some = (
        cb.load(Path(__file__).parents[1] / "fixtures/format-1/plain.calibrant"),
        tecator.isel(sample=slice(-60, None)),
    )
    some = cb.Spectra(some.data + 1e-5).with_properties(
        {name: some.properties[name] + 9 for name in old.targets}
    )
    chosen = np.isin(some.samples, cb.suggest(old, some, 12))
    shift = predicted(cb.adjust(old, some.isel(sample=chosen)), some) - predicted(old, some)
    assert shift.mean() == pytest.approx(9, abs=3)


def with_a_new_kind():
    """Sixty ordinary spectra, of which the last twelve have a band that the calibration lacks."""
    x, band = mixtures(60, seed=1)[0], np.exp(-(((np.arange(60) - 38) / 4) ** 2))
    x[48:] += np.random.default_rng(0).uniform(0.1, 0.2, (12, 1)) * band
    return x


@pytest.fixture(scope="module")
def precise():
    return cb.run({"steps": ["pls"], "target": "y"}, spectra_of(*mixtures(80))).model


def test_a_new_kind_of_sample_is_suggested_and_faulty_scans_are_not(precise):
    x = with_a_new_kind()
    x[0, 20] += 1
    x[1] = 0.5
    x[2] *= 10
    x[3, 5] = np.nan
    x[4] += np.random.default_rng(0).normal(0, 0.1, 60)
    x[5, 30:] += 0.4
    spectra = named(x)
    with cb.collect_warnings() as warnings:
        rows = [spectra.samples.tolist().index(each) for each in cb.suggest(precise, spectra, n=10)]
    assert len(set(rows)) == 10
    assert min(rows[:5]) >= 48
    assert min(rows) > 5
    assert all(name in " ".join(warnings) for name in spectra.samples[:6])


def test_a_sample_is_suggested_once_and_never_if_the_model_has_it(precise):
    x = np.vstack([mixtures(80)[0][:5], rescanned(with_a_new_kind()[40:], 3)])
    names = [*"vwxyz", *(f"S{row // 3}_{row % 3}" for row in range(60))]
    chosen = cb.suggest(precise, spectra_of(x, samples=names), 20)
    assert sorted(each.split("_")[0] for each in chosen) == sorted(f"S{i}" for i in range(20))
    with refused("too_few_samples", n=21, n_usable=20):
        cb.suggest(precise, spectra_of(x, samples=names), 21)


def test_the_commands_go_from_a_list_for_the_laboratory_to_a_new_model(model, cli, tmp_path):
    x, y = later(40)
    model.save("m.calibrant")
    write_table(tmp_path / "new.csv", x)
    asked = pd.read_csv(io.StringIO(cli("suggest", "m.calibrant", "new.csv", "-n", 8).stdout))
    asked.assign(y=[y[int(name[1:])] + 1 for name in asked["sample"]]).to_csv("lab.csv", index=False)
    adjust = ("adjust", "m.calibrant", "new.csv", "--references", "lab.csv", "--out")
    assert said(cli(*adjust, "n.calibrant").messages, "", at="y", shift=ANY)
    assert rms(predicted(cb.load("n.calibrant"), "new.csv") - y - 1) < 0.25
    page = Path("n-adjustment.html").read_text("utf-8")
    assert cb.load("n.calibrant").sha256 in page
    assert '<div class="verdict good">' in page
    for own_input in ("m.calibrant", "lab.csv"):
        assert said(cli(*adjust, own_input, fails=True).messages, "would_overwrite_input", file=own_input)
    write_table(tmp_path / "shifted.csv", x, np.arange(60) + 400, y=y)
    for command in (["suggest"], ["adjust", "--out", "o.calibrant"]):
        assert said(cli(*command, "m.calibrant", "shifted.csv", fails=True).messages, "axes_differ")
