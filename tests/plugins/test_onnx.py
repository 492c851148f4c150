"""ONNX files, run by onnxruntime, against `predict`."""

import json
import sys
from pathlib import Path

import attrs
import numpy as np
import onnxruntime
import pytest

import calibrant as cb
from support import UNDER_WINE, refused

FIXTURES = Path(__file__).parents[1] / "fixtures" / "format-1"
PLS = {"pls": {"n_components": 5}}
SLOPE = {"savgol": {"deriv": 1}}
FEW = {"spa": {"max_variables": 6}}
CROP = {"crop": {"keep": [[870, 920], [950, 1030]]}}


@pytest.fixture(scope="module")
def meat(tecator):
    return tecator.isel(sample=slice(50))


def session_of(model):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    return onnxruntime.InferenceSession(cb.export(model, format="onnx"), options, ["CPUExecutionProvider"])


def run(session, x):
    return session.run(None, {"spectra": x})[0]


def assert_same(model, spectra, variable="predicted"):
    x, session = spectra.data.sel(wavelength=model.axis.values).to_numpy(), session_of(model)
    with cb.collect_warnings():
        np.testing.assert_allclose(run(session, x), model.predict(spectra)[variable], rtol=0, atol=1e-8)
    return session


def changed(spectra, x, wavelength=None, **options):
    wavelength = spectra.axis.values if wavelength is None else wavelength
    return cb.Spectra.from_arrays(x, wavelength, "nm", spectra.samples, spectra.properties, **options)


def average(*chains):
    return {"average": {"chains": list(chains)}}


@pytest.mark.parametrize(
    "steps",
    [
        [PLS],
        [SLOPE, "snv", "autoscale", PLS],
        ["detrend", "msc", SLOPE, "ridge"],
        ["emsc", "center", "snv", PLS],
        *([CROP, SLOPE, {"normalize": {"norm": norm}}, PLS] for norm in ("l1", "l2", "max", "area")),
        [{"resample": {"step": 3}}, "snv", CROP, "msc", PLS],
        ["snv", FEW, {"restore": {"ranges": [[900, 930]]}}, "msc", PLS],
        [FEW, average([{"restore": {"ranges": [[900, 930]]}}, "snv", PLS], ["mlr"])],
        [SLOPE, average([CROP, "snv", PLS], [average(["msc", PLS], [PLS])], ["pcr"])],
        [{"one_of": [["snv", PLS], [CROP, "msc", PLS], [PLS]], "average": 2}],
        [{"search": {"chain": [{"one_of": ["snv", "msc"]}, PLS]}}],
    ],
    ids=str,
)
def test_chains_predict_as_the_model_does(steps, meat, tecator):
    assert_same(cb.fit(steps, meat, "fat"), tecator)


@pytest.mark.parametrize("scale", [1, 100])
@pytest.mark.parametrize(
    "steps",
    [
        ["absorbance", PLS],
        ["normalize", "savgol", "absorbance", "snv", PLS],
        [{"crop": {"keep": [930, 930]}}, "absorbance", "mlr"],
    ],
)
def test_absorbance(steps, scale, meat):
    light = changed(
        meat,
        scale * 10 ** -meat.data.to_numpy(),
        quantity=f"reflectance {'percent' if scale > 1 else 'fraction'}",
    )
    assert_same(cb.fit(steps, light, "fat"), light)


@pytest.mark.parametrize("transform", [None, "log", "log1p", "sqrt"])
@pytest.mark.parametrize("joint", [False, True])
def test_targets_come_in_their_units_and_bounds(transform, joint, meat, tecator):
    lean = meat.isel(sample=meat.properties["fat"] < 20)
    options = {
        "target_transform": transform,
        "joint": joint,
        "bounds": {"fat": (None, 20), "water": (55, 80)},
    }
    session = assert_same(cb.fit(["snv", PLS], lean, ["fat", "water"], **options), tecator)
    assert run(session, tecator.data.to_numpy())[:, 0].max() == 20


def test_a_classifier_gives_scores_and_names_its_classes(meat):
    kinds = {"kind": np.where(meat.properties["fat"] > 15, "fätt", "lean")}
    spectra = cb.Spectra.from_arrays(meat.data.to_numpy(), meat.axis.values, "nm", meat.samples, kinds)
    model = cb.fit(["snv", "plsda"], spectra, "kind")
    metadata = assert_same(model, spectra, "score").get_modelmeta().custom_metadata_map
    assert json.loads(metadata["classes"]) == {"kind": ["fätt", "lean"]}
    assert json.loads(metadata["columns"]) == ["fätt", "lean"]


@pytest.mark.parametrize(
    "method",
    [{"ds": {"penalty": 1e-4}}, {"sst": {"n_components": 3}}, {"pds": {"window": 3, "penalty": 1e-4}}],
)
def test_transfers_travel(method, meat):
    x, axis = meat.data.to_numpy(), meat.axis.values
    second = changed(meat, 1.1 * (x[:, 1:] + x[:, :-1]) / 2 + 0.1, axis[1:] - 1)
    third = cb.Spectra(second.data * 0.9 + 0.2)
    with cb.collect_warnings():
        model = cb.transfer(cb.fit([CROP, "snv", PLS], meat, "fat"), meat, second, method, resample=True)
        model = cb.transfer(model, second, third, {"slope_bias": {"slope": True}})
    assert_same(model, third)


@pytest.mark.parametrize("steps", [["pls"], [average(["snv", "pls"], ["msc", "pls"])], ["snv", "augment"]])
def test_an_adjustment_that_depends_on_the_spectrum_travels(steps, tecator):
    model = cb.run(
        [{"crop": {"keep": [860, 1040]}}, *steps], tecator.isel(sample=slice(60)), target="fat"
    ).model
    new = tecator.isel(sample=slice(100, 130))
    new = changed(new, new.data.values + 0.01 * np.sin(np.arange(100) / 5)).with_properties(new.properties)
    adjusted = cb.adjust(model, new)
    assert adjusted.details["adjustment"]["spectrum_sd"].item() > 0
    assert_same(adjusted, new)


def test_a_cropped_model_takes_its_own_wavelengths_or_all_and_no_others(meat):
    model, x = cb.fit([CROP, "snv", PLS], meat, "fat"), meat.data.to_numpy().copy()
    session = assert_same(model, meat)
    x[:, 0] = np.nan
    np.testing.assert_allclose(run(session, x), model.predict(meat)["predicted"], rtol=0, atol=1e-8)
    if not UNDER_WINE:  # its C++ library ends the process when onnxruntime raises any error
        with pytest.raises(Exception, match="Reshape"):
            run(session, x[:, 1:])
    metadata = session.get_modelmeta().custom_metadata_map
    assert json.loads(metadata["wavelengths"]) == [*range(870, 921, 2), *range(950, 1031, 2)]
    assert json.loads(metadata["uncropped_wavelengths"]) == [*range(850, 1049, 2)]


@pytest.mark.parametrize(("step", "value"), [("snv", 0.3), ("msc", 0.3), ("normalize", 0), ("absorbance", 0)])
def test_a_spectrum_that_predict_refuses_gives_nan(step, value, meat):
    light = changed(meat, 10 ** -meat.data.to_numpy())
    x = light.data.to_numpy()[:2].copy()
    x[0, slice(1 if step == "absorbance" else None)] = value
    found = run(session_of(cb.fit([step, PLS], light, "fat", bounds=(0, 100))), x)
    assert np.isnan(found[:, 0]).tolist() == [True, False]


def test_the_multiplicative_splice(meat):
    x = 10 ** -meat.data.to_numpy() * np.where(meat.axis.values > 900, 1.2, 1)
    x[0, meat.axis.values < 920] *= 1e-4  # too dark at the first join to give a ratio
    spectra = changed(meat, x, quantity="reflectance")
    steps = [{"splice": {"joins": [900, 1000]}}, {"pls": {"n_components": 5}}]
    assert_same(cb.fit(steps, spectra, "fat"), spectra)


def test_filters_on_a_long_axis_take_little_room():
    x = np.random.default_rng(0).standard_normal((12, 2000)).cumsum(axis=1)
    spectra = cb.Spectra.from_arrays(x, np.arange(2000.0) + 400, "nm", None, {"y": x[:, 5]})
    model = cb.fit([SLOPE, "detrend", "snv", PLS], spectra, "y")
    assert len(cb.export(model, format="onnx")) < 800_000  # one dense matrix takes 32 MB
    assert_same(model, spectra)


@attrs.frozen(kw_only=True)
class Running(cb.Rowwise):
    """A running sum, of the values or of their magnitudes."""

    name = "running"
    absolute: bool = False

    def transform(self, data):
        return data.with_x(np.cumsum(np.abs(data.x) if self.absolute else data.x, axis=1))


@attrs.frozen(kw_only=True, eq=False)
class Pooled:
    members: tuple[cb.FittedChain, ...]
    how: str

    def predict(self, data):
        return getattr(np, self.how)([each.predict(data).values for each in self.members], axis=0)


@attrs.frozen(kw_only=True)
class Pool(cb.Estimator):
    """The mean or the median of three chains."""

    name = "pool"
    how: str

    def fit(self, data, rng) -> Pooled:
        members = (cb.fit_chain([step, PLS], data, rng) for step in ("snv", "msc", "center"))
        return Pooled(members=tuple(members), how=self.how)


def test_a_plugins_linear_step_and_mean_are_let_through(meat):
    assert_same(cb.fit([Running(), "snv", Pool(how="mean")], meat, "fat"), meat)


@pytest.mark.parametrize(
    ("steps", "name"),
    [
        (["baseline", "snv", PLS], "baseline"),
        (["snv", Running(absolute=True), PLS], "running"),
        ([average([PLS], ["snv", {"kernel_ridge": {"guard": True}}])], "kernel_ridge"),
        ([Pool(how="median")], "pool"),
    ],
)
def test_any_other_step_is_refused_by_name(steps, name, meat):
    with refused("step_not_exportable", step=name):
        cb.export(cb.fit(steps, meat, "fat"), format="onnx")


@pytest.mark.parametrize("name", ["plain", "selected", "moved-pds", "moved-sst", "moved-slope_bias"])
def test_models_of_format_1(name, tecator):
    assert_same(cb.load(FIXTURES / f"{name}.calibrant"), tecator)


def test_the_command_labels_the_file_and_names_a_missing_extra(cli, meat, monkeypatch):
    cb.fit(["snv", PLS], meat, "fat").save("m")
    cli("export", "m", "--out", "m.onnx")
    session = onnxruntime.InferenceSession("m.onnx", providers=["CPUExecutionProvider"])
    [given], metadata = session.get_inputs(), session.get_modelmeta().custom_metadata_map
    assert (given.type, given.shape) == ("tensor(double)", ["n", 100])
    assert (metadata["targets"], metadata["model_sha256"]) == ('["fat"]', cb.load("m").sha256)
    assert {"unit", "quantity", "date"} <= set(metadata)
    monkeypatch.setitem(sys.modules, "onnx", None)
    assert "calibrant[onnx]" in cli("export", "m", "--out", "n.onnx", fails=True).stderr
    assert not Path("n.onnx").exists()
