"""A model on an instrument that differs: `adjust` with a few reference values, and `augment`."""

import json

import numpy as np
import pytest

import calibrant as cb
from support import predicted, refused, rel_diff, said, warned

AXIS = 1000 + 2.0 * np.arange(80)
BANDS = (1040, 1075, 1120)
OTHER = {"shift": 2, "tilt": 0.3, "ripple": 0.02}


def measured(n, seed, shift=0.0, tilt=0.0, ripple=0.0, bands=BANDS, has_values=True):
    """With `ripple`, each spectrum has a random amount of a band that the first instrument lacks."""
    rng = np.random.default_rng(seed)
    amounts = rng.uniform(0.2, 1, (n, 3))
    x = 0.1 + amounts @ np.exp(-(((AXIS + shift - np.array(bands)[:, None]) / 18) ** 2))
    x += tilt * (AXIS - 1000) / 160 + rng.normal(0, 0.002, x.shape)
    x += ripple * rng.normal(size=(n, 1)) * np.exp(-(((AXIS - 1035) / 8) ** 2))
    y = 10 * amounts[:, 0] + rng.normal(0, 0.03, n) if has_values else np.full(n, np.nan)
    names = [f"lot{seed}{chr(97 + i // 26)}{chr(97 + i % 26)}" for i in range(n)]
    return cb.Spectra.from_arrays(x, AXIS, "nm", names, {"y": y})


def together(*parts):
    x = np.vstack([np.asarray(part) for part in parts])
    samples = np.concatenate([part.samples for part in parts])
    return cb.Spectra.from_arrays(
        x, AXIS, "nm", samples, {"y": np.concatenate([p.properties["y"] for p in parts])}
    )


def rmsep(model, spectra):
    return np.sqrt(np.mean((predicted(model, spectra) - spectra.properties["y"]) ** 2))


def flagged(model, spectra):
    return float(model.predict(spectra)["outlier"].mean())


@pytest.fixture(scope="module")
def model():
    return cb.run([{"savgol": {"window": 5}}, "pls"], measured(80, 0), target="y").model


@pytest.fixture(scope="module")
def adjusted(model):
    return cb.adjust(model, measured(12, 1, **OTHER))


@pytest.mark.parametrize("n", [12, 20])
def test_the_model_becomes_usable_and_its_errors_hold(model, n):
    new = measured(300, 99, **OTHER)
    y = new.properties["y"]
    best_bias_correction = np.std(predicted(model, new) - y)
    assert flagged(model, new) == 1
    draws = []
    for seed in range(1, 9):
        adjusted = cb.adjust(model, measured(n, seed, **OTHER))
        found, error = adjusted.predict(new).isel(target=0).to_pandas(), rmsep(adjusted, new)
        covered = np.mean((found["lower"] <= y) & (y <= found["upper"]))
        width, expected = np.median(found["upper"] - found["lower"]), adjusted.details["adjustment"]["after"]
        draws.append([error, found["outlier"].mean(), covered, width / error, expected.item() / error])
    error, outliers, covered, width, expected = np.mean(draws, axis=0)
    assert error < 0.7 * best_bias_correction
    assert outliers < 0.1
    assert covered > 0.92
    assert expected > 0.75
    if n == 20:  # with 12, leaving one out still makes the correction clearly worse, so the estimate is high
        assert width < 7
        assert expected < 1.5


def test_other_materials_and_the_old_instrument_are_flagged(model):
    foreign = measured(40, 3, bands=(1030, 1090, 1120), has_values=False, **OTHER)
    routine = measured(30, 4, has_values=False, **OTHER)
    with warned("unlike_reference_samples", n=40):
        adjusted = cb.adjust(model, together(measured(8, 1, **OTHER), foreign, routine))
    assert flagged(adjusted, foreign) == flagged(adjusted, measured(30, 5)) == 1
    assert flagged(adjusted, measured(200, 6, **OTHER)) < 0.05


def test_a_reference_sample_of_another_material_does_not_widen_the_limits(model):
    foreign = measured(30, 3, bands=(1040, 1095, 1120), **OTHER)
    adjusted = cb.adjust(model, together(measured(9, 1, **OTHER), foreign.isel(sample=[0])))
    assert flagged(adjusted, foreign) == 1


def test_spectra_without_reference_values_improve_the_limits(model):
    new = measured(300, 99, **OTHER)
    alone, helped = [], []
    for seed in range(1, 7):
        few = measured(5, seed, **OTHER)
        routine = measured(60, seed + 10, has_values=False, **OTHER)
        alone.append(flagged(cb.adjust(model, few), new))
        helped.append(flagged(cb.adjust(model, together(few, routine)), new))
    assert np.mean(helped) < min(np.mean(alone), 0.05)


def test_a_damaged_spectrum_without_a_reference_value_is_ignored(model, adjusted):
    damaged = cb.Spectra(measured(1, 2, has_values=False).data * np.nan)
    again = cb.adjust(model, together(measured(12, 1, **OTHER), damaged))
    new = measured(20, 3, **OTHER)
    assert rel_diff(predicted(again, new), predicted(adjusted, new)) < 1e-12


def test_limits_that_suit_the_new_spectra_stay_as_they_are(model):
    new = measured(15, 1)
    adjusted = cb.adjust(model, new.with_properties({"y": new.properties["y"] + 1}))
    later = measured(50, 2)
    assert adjusted.predict(later)["q"].identical(model.predict(later)["q"])


def test_it_stays_linear_and_survives_a_file_and_an_image(adjusted, tmp_path):
    assert adjusted.details["adjustment"]["spectrum_sd"].item() > 0
    new = measured(20, 3, **OTHER)
    linear = adjusted.coefficients()
    by_hand = np.asarray(new) @ linear["coef"].values[:, 0] + linear["intercept"].item()
    assert rel_diff(by_hand, predicted(adjusted, new)) < 1e-9
    adjusted.save(tmp_path / "m")
    assert cb.load(tmp_path / "m").predict(new).identical(adjusted.predict(new))
    image = cb.Spectra(new.data).data.reset_coords(drop=True).rename(sample="x").expand_dims("y")
    assert rel_diff(adjusted.predict(image)["predicted"].values.ravel(), by_hand) < 1e-9


def test_rounded_calibration_spectra_are_recognised_after_the_limits_moved(adjusted):
    assert adjusted.recognise(cb.Spectra(measured(80, 0).data.round(4)).to_data()).all()


def test_adjusting_again_on_the_same_samples_does_not_lower_the_expected_error(adjusted):
    again = cb.adjust(adjusted, measured(12, 1, **OTHER))
    assert again.details["adjustment"]["after"].item() == adjusted.details["adjustment"]["after"].item()


def test_a_wrong_unit_is_refused_on_another_instrument_too(model):
    new = measured(12, 1, **OTHER)
    for factor in (0.01, 10):
        with refused("reference_values_unrelated"):
            cb.adjust(model, new.with_properties({"y": factor * new.properties["y"]}))


def test_every_command_gives_the_same_expected_error_and_none_calls_it_rmsecv(model, cli, tmp_path):
    model.save("m.calibrant")
    measured(12, 1, **OTHER).to_csv("few.csv")
    measured(30, 2, **OTHER).to_csv("later.csv")
    messages = cli("adjust", "m.calibrant", "few.csv", "--out", "n.calibrant").messages
    assert said(messages, "predictions_corrected")
    expected = cb.load("n.calibrant").details["adjustment"]["after"].item()
    facts = json.loads(cli("inspect", "n.calibrant", "--json").stdout)
    assert facts["targets"]["y"]["metrics"]["rmsecv"] == expected
    assert f"{expected:.2g}" in cb.load("n.calibrant").provenance.history[-1].words
    for command in ("validate", "monitor"):
        printed = cli(command, "n.calibrant", "later.csv", "--out", command).stdout
        assert f"{expected:.2g}" in printed
        assert "RMSECV" not in printed + (tmp_path / command / "report.html").read_text("utf-8")


def test_augment_resists_a_wavelength_shift_at_little_cost():
    def selective(n, seed, shift=0.0):
        """Two bands that differ little, so that a shift looks like a change of their amounts."""
        return measured(n, seed, shift, bands=(1070, 1076, 1120))

    plain, robust = (cb.fit(step, selective(60, 0), "y") for step in ("pls", {"augment": {"shift": 1}}))
    assert rmsep(robust, selective(100, 1, shift=1)) < 0.5 * rmsep(plain, selective(100, 1, shift=1))
    assert rmsep(robust, selective(100, 1)) < 0.5 * rmsep(plain, selective(100, 1, shift=1))


def test_augment_without_changes_is_the_plain_model():
    pls = {"pls": {"n_components": 3}}
    step = {"augment": {"chain": [pls], "shift": 0, "broadening": 0, "gain": 0}}
    plain, same = (cb.run([each], measured(40, 0), target="y") for each in (pls, step))
    assert rel_diff(predicted(same.model, measured(9, 1)), predicted(plain.model, measured(9, 1))) < 1e-9
    assert same.metrics["rmsecv"].item() == pytest.approx(plain.metrics["rmsecv"].item())


def test_the_title_and_the_methods_text_mention_the_augmentation(tmp_path):
    result = cb.run([{"augment": {"chain": ["snv", "pls"]}}], measured(40, 0), target="y")
    assert result.model.calibrations[0].chain.title == "SNV + PLS, with simulated instrument changes"
    result.save(tmp_path / "out")
    assert "and baseline, with this method: standard normal" in (tmp_path / "out/methods.md").read_text(
        "utf-8"
    )
