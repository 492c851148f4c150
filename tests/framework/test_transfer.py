import attrs
import numpy as np
import pytest

import calibrant as cb
from support import predicted, refused, rel_diff, said, spectra_of, warned, write_table

AXIS = 1000 + 2.0 * np.arange(80)


def measured(n, seed, axis=AXIS, shift=0.0, gain=1.0, tilt=0.0, noise=0.001, unit="nm"):
    """The same samples for the same `seed`, on an instrument of these faults."""
    amounts = np.random.default_rng(seed).uniform(0.2, 1, (n, 3))
    peaks = np.exp(-(((axis + shift - np.array([[1040], [1075], [1120]])) / 18) ** 2))
    x = gain * (0.1 + amounts @ peaks) + tilt * (axis - 1000) / 160
    x += np.random.default_rng([seed, int(1e3 * gain)]).normal(0, noise, x.shape)
    labels = {"y": 10 * amounts[:, 0], "z": amounts[:, 1], "kind": np.where(amounts[:, 0] > 0.6, "a", "b")}
    return cb.Spectra.from_arrays(
        x, axis if unit == "nm" else 1e7 / axis, unit, [f"s{seed}-{i}" for i in range(n)], labels
    )


OTHER = {"shift": 3, "gain": 1.2, "tilt": 0.3, "noise": 0.003}


@pytest.fixture(scope="module")
def model():
    return cb.run({"steps": [{"pls": {"n_components": 3}}], "target": "y"}, measured(100, 0)).model


def error(model, spectra):
    return np.sqrt(np.mean((predicted(model, spectra) - spectra.properties["y"]) ** 2))


@pytest.mark.parametrize(
    ("method", "limit"), [(None, 0.02), ("pds", 0.03), ("ds", 0.02), ("sst", 0.02), ("slope_bias", 0.3)]
)
def test_each_method_mends_the_error(model, method, limit):
    new = measured(200, 2, **OTHER)
    moved = cb.transfer(model, measured(25, 1), measured(25, 1, **OTHER), method)
    assert error(model, new) > 1
    assert error(moved, new) < limit
    figures = moved.details["transfer"].sel(target="y")
    assert float(figures["before"]) == pytest.approx(error(model, measured(25, 1, **OTHER)), rel=0.01)
    assert float(figures["expected"]) == pytest.approx(error(moved, new), rel=0.5)


def test_slope_and_bias_are_those_of_least_squares(model):
    ours, theirs, new = measured(25, 1), measured(25, 1, **OTHER), measured(9, 2, **OTHER)
    line = np.polyfit(predicted(model, theirs), predicted(model, ours), 1)
    moved = cb.transfer(model, ours, theirs, {"slope_bias": {"slope": True}})
    assert rel_diff(predicted(moved, new), np.polyval(line, predicted(model, new))) < 1e-10


@pytest.mark.parametrize("method", [None, "pds", "slope_bias"])
def test_intervals_and_limits_hold_on_the_new_instrument(method):
    covered, flagged = [], []
    for seed in range(0, 40, 5):
        model = cb.run({"steps": [{"pls": {"n_components": 3}}], "target": "y"}, measured(100, seed)).model
        seen = (measured(100, seed, **faults).isel(sample=slice(30)) for faults in ({}, OTHER))
        moved, new = cb.transfer(model, *seen, method), measured(300, seed + 2, **OTHER)
        found, y = moved.predict(new).isel(target=0), new.properties["y"]
        covered.append(np.mean((found["lower"] <= y) & (y <= found["upper"])))
        flagged.append(found["outlier"].mean())
    assert 0.92 < np.mean(covered) < 0.99
    assert np.mean(flagged) < 0.05
    assert moved.predict(measured(100, 2))["outlier"].mean() > 0.9  # the old instrument is now foreign
    assert cb.validate(moved, new).targets["y"].metrics["rmsep"] == pytest.approx(error(moved, new))


@pytest.mark.parametrize("unit", ["nm", "cm-1"])
def test_another_grid_through_a_file(model, tmp_path, unit):
    other = OTHER | {"axis": np.arange(981.0, 1180, 1.5), "unit": unit}
    shuffled = measured(25, 1, **other).isel(sample=np.random.default_rng(0).permutation(25))
    moved = cb.transfer(model, measured(25, 1), shuffled)
    moved.save(tmp_path / "m")
    new = measured(50, 2, **other)
    assert error(moved, new) < 0.02
    assert cb.load(tmp_path / "m").predict(new).identical(moved.predict(new))
    with refused("axes_differ"):
        moved.predict(measured(5, 2))


def test_a_moved_model_can_be_moved_again_and_exported(model):
    third = {"gain": 0.7, "tilt": -0.2, "axis": np.arange(990.0, 1170)}
    moved = cb.transfer(model, measured(25, 1), measured(25, 1, **OTHER), "pds")
    again, new = (
        cb.transfer(moved, measured(25, 3, **OTHER), measured(25, 3, **third)),
        measured(50, 2, **third),
    )
    assert error(again, new) < 0.04
    linear = again.coefficients()
    x = new.sel(wavelength=linear["wavelength"].values).data.values
    assert (
        rel_diff((x @ linear["coef"].values + linear["intercept"].values)[:, 0], predicted(again, new)) < 1e-9
    )


@pytest.mark.parametrize(
    "recipe",
    [
        {"steps": [{"plsda": {"n_components": 3}}], "target": "kind"},
        {"steps": ["pls"], "target": ["y", "z"], "target_transform": "log"},
    ],
)
def test_classes_and_several_targets(recipe):
    model = cb.run(recipe, measured(60, 0)).model
    moved = cb.transfer(model, measured(25, 1), measured(25, 1, **OTHER), "sst")
    ours, theirs = (
        moved.predict(measured(50, 2, **OTHER))["predicted"],
        model.predict(measured(50, 2))["predicted"],
    )
    assert (
        (ours == theirs).mean() > 0.95 if ours.dtype.kind == "U" else np.abs(ours / theirs - 1).mean() < 0.1
    )
    assert moved.details["transfer"]["target"].values.tolist() == list(model.targets)


@pytest.mark.parametrize(
    ("source", "destination", "code", "expected"),
    [
        (measured(12, 1), measured(11, 1), "unpaired_standards", {"samples": "s1-11", "unpaired": "source"}),
        (measured(12, 1, **OTHER), measured(12, 1), "instruments_swapped", {}),
        (measured(3, 1), measured(3, 1), "too_few_standards", {"n": 3}),
        (
            measured(12, 1),
            measured(12, 1, axis=AXIS[5:]),
            "range_not_covered",
            {"at": "destination", "wavelengths": "1000 nm"},
        ),
        (measured(12, 1, axis=AXIS + 1), measured(12, 1), "axes_differ", {"at": "source"}),
    ],
)
def test_unusable_standards(model, source, destination, code, expected):
    with refused(code, **expected):
        cb.transfer(model, source, destination)


def test_a_third_party_method_may_map_spectra_and_predictions(model, register):
    @attrs.frozen
    class Both:
        def transform(self, data):
            return data.with_x(data.x / 2)

        def correct(self, outputs):
            return outputs + 1

    @register
    @attrs.frozen(kw_only=True)
    class Halve(cb.Transfer):
        name = "halve"

        def fit(self, standards, rng) -> Both:
            return Both()

    ours = measured(12, 1)
    doubled = spectra_of(2 * ours.data.values, samples=ours.samples)
    assert (
        rel_diff(predicted(cb.transfer(model, ours, doubled, "halve"), doubled), predicted(model, ours) + 1)
        < 1e-12
    )


def test_the_command(model, cli, tmp_path):
    model.save("m.calibrant")
    for name, faults in {"a.csv": {}, "b.csv": OTHER}.items():
        write_table(tmp_path / name, measured(25, 1, **faults).data.values)
    command = ["transfer", "m.calibrant", "--source", "a.csv", "--destination", "b.csv", "--out"]
    printed = cli(*command, "n.calibrant").stdout
    assert f"{cb.load('n.calibrant').details['transfer']['after'].item():.2g}" in printed
    measured(30, 2, **OTHER).to_csv("new.csv")
    assert "RMSEP" in cli("validate", "n.calibrant", "new.csv").stdout
    assert "transfers" in cli("inspect", "n.calibrant").stdout
    assert said(cli(*command, "m.calibrant", fails=True).messages, "would_overwrite_input")


@pytest.mark.parametrize(
    ("order", "code", "expected"),
    [
        (np.roll(np.arange(25), 1), "standards_disagree", {}),
        ([1, 0, *range(2, 25)], "outlying_standards", {"samples": "s1-0, s1-1"}),
    ],
)
def test_mislabelled_standards_get_a_warning(model, order, code, expected):
    ours = measured(25, 1)
    with warned(code, **expected):
        cb.transfer(model, ours, measured(25, 1, gain=1.1).with_samples(ours.samples[order]), "slope_bias")


def test_few_or_narrow_standards_raise_the_expected_error_and_its_range(model):
    def allowance(rows):
        ours, theirs = (measured(200, 1, **faults).isel(sample=rows) for faults in ({}, OTHER))
        moved = cb.transfer(model, ours, theirs, {"slope_bias": {"slope": False}})
        metrics = moved.calibrations[0].metrics["y"]
        return metrics["rmsecv"] / moved.details["transfer"]["after"].item(), metrics[
            "rmsecv_high"
        ] / metrics["rmsecv_low"]

    x = measured(200, 1).data.values
    many, few = allowance(np.arange(40)), allowance(np.arange(6))
    narrow = allowance(np.argsort(np.linalg.norm(x - x[0], axis=1))[:10])
    assert many[0] < 1.3 < few[0]
    assert narrow[0] > 1.5 * allowance(np.arange(10))[0]
    assert few[1] > 2 * many[1] > 3


def test_a_poor_transfer_of_correct_standards_does_not_blame_their_ids():
    calibration = measured(100, 0)
    weak = calibration.properties["y"] + np.random.default_rng(0).normal(0, 1, 100)
    model = cb.run(
        [{"pls": {"n_components": 12}}], calibration.with_properties({"y": weak}), target="y"
    ).model
    with cb.collect_warnings() as warnings:
        cb.transfer(
            model, measured(20, 1), measured(20, 1, noise=0.02, gain=1.01), {"slope_bias": {"slope": False}}
        )
    assert [warning.code for warning in warnings] == ["transfer_insufficient"]
