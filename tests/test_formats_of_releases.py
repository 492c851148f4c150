"""Model files, recipes and laboratories that a release saved still open, whole."""

import datetime
import io
import json
import re
import shutil
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibrant as cb
from calibrant.base.yamltext import parse_yaml

FOLDER = Path(__file__).parent / "fixtures"


def kept(suffix):
    return [str(path.relative_to(FOLDER)) for path in sorted(FOLDER.glob(f"*/*{suffix}"))]


def figures_in(reasons):
    """Which rows have a reason, and its numbers; the words may change between releases."""
    return [sorted(re.findall(r"\d+(?:\.\d+)?", each)) if each else None for each in np.ravel(reasons)]


@pytest.mark.parametrize("name", kept(".calibrant"))
def test_a_model_predicts_what_it_did(name, tecator):
    path = FOLDER / name
    model, then = cb.load(path), json.loads((path.parent / "predictions.json").read_text("utf-8"))[path.stem]
    now = model.predict(tecator.isel(sample=slice(-3, None)))
    assert set(now) == {*then["predictions"], "status", "reason"}
    for column, values in then["predictions"].items():
        if now[column].dtype.kind == "f":
            np.testing.assert_allclose(now[column], np.array(values, dtype=float), rtol=1e-6)
        elif column == "reason":
            assert figures_in(now[column].values) == figures_in(values)
        else:
            assert now[column].values.tolist() == values
    assert model.details.keys() == then["details"].keys()
    for label, names in then["details"].items():
        computed_on_loading = ["vip"] if label in ("pls", "plsda") else []
        assert set(model.details[label]) == {*names, *computed_on_loading}
    with zipfile.ZipFile(path) as archive:
        saved = json.loads(archive.read("model.json"))
    provenance = saved["model"]["origin"] if path.parent.name == "format-1" else saved["provenance"]
    assert model.provenance.recipe == provenance["recipe"]


def holds(now, then):
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("name", kept(".yaml"))
def test_a_recipe_keeps_every_setting(name):
    assert holds(
        parse_yaml(cb.Recipe.load(FOLDER / name).to_yaml()), parse_yaml((FOLDER / name).read_text("utf-8"))
    )


@pytest.mark.parametrize("name", kept(".calibrant"))
def test_a_model_is_the_same_once_saved_again(name, tecator, tmp_path):
    model = cb.load(FOLDER / name)
    model.save(tmp_path / "again")
    assert cb.load(tmp_path / "again").predict(tecator).identical(model.predict(tecator))


@pytest.mark.parametrize(
    ("steps", "version", "form"),
    [
        (["splice", "pls"], 2, "additive"),
        ([{"splice": None}, "pls"], 1, "additive"),
        ([{"one_of": [None, [{"splice": {"window": 4}}, "snv"]]}, "pls"], 2, "additive"),
        ([{"stack": {"chains": [["splice", "pls"]]}}], 2, "additive"),
        ([{"splice": {"form": "multiplicative"}}, "pls"], 2, "multiplicative"),
        (["splice", "pls"], 3, "null"),
    ],
)
def test_splice_stays_additive_in_an_older_recipe(steps, version, form):
    assert f"form: {form}" in cb.Recipe.load({"format_version": version, "steps": steps}).to_yaml()


def test_splice_stays_additive_in_an_older_model():
    model = cb.load(FOLDER / "format-2" / "spliced.calibrant")
    assert model.calibrations[0].chain.steps[0].form == "additive"
    assert model.coefficients().sizes["wavelength"] == 25


def test_a_laboratory_has_its_results_and_history_and_goes_on_measuring(tecator, tmp_path):
    shutil.unpack_archive(FOLDER / "workspace-2.zip", tmp_path)
    lab = cb.Lab(tmp_path)
    then = pd.read_csv(FOLDER / "workspace-2-results.csv")
    now = pd.read_csv(io.StringIO(lab.results().to_csv(index=False)))
    pd.testing.assert_frame_equal(now[then.columns], then)
    assert lab.history()["action"].tolist() == [
        *("add_product", "reject", "add_references", "change_product", "adjust"),
        *("withdraw", "correct", "combine", "withdraw", "undo"),
    ]
    assert [path.name for path in lab.rejected("mince")] == ["broken.spc"]
    assert lab.verify().empty
    [new] = lab.measure("mince", tecator[72:73]).itertuples()
    assert (new.result_id, new.model_version, new.specification) == (25, 2, "pass")


def keys_in(value, within=""):
    """Those that the format defines: not a step's own, nor the names of metrics, targets or packages."""
    if isinstance(value, list):
        return {key for item in value for key in keys_in(item, within)}
    if not isinstance(value, dict) or within in ("step", "fitted", "metrics", "versions", "message"):
        return set()
    return {*value, *(key for name, item in value.items() for key in keys_in(item, name))}


def test_a_model_file_has_the_keys_that_the_manual_defines_and_tells_of_its_calibration(tecator, tmp_path):
    result = cb.run(
        {"steps": [{"one_of": [None, "snv"]}, "pls"], "target": "fat"},
        cb.read(tecator, quantity="absorbance"),
    )
    some = tecator.isel(sample=slice(20))
    result.model.save(tmp_path / "own")
    cb.transfer(result.model, some, cb.Spectra(some.data * 1.01), "slope_bias").save(tmp_path / "moved")
    own, moved = (
        json.loads(zipfile.ZipFile(tmp_path / name).read("model.json")) for name in ("own", "moved")
    )
    manual = (FOLDER.parents[1] / "docs/model-file.md").read_text("utf-8")
    assert not [key for key in keys_in(moved) - {"$array"} if f"`{key}`" not in manual]
    [fat], table = own["calibrations"][0]["targets"], result.predictions
    assert fat["range"] == [0.9, 49.1]
    assert fat["metrics"]["rmsecv"] == pytest.approx(
        np.sqrt(np.mean((table["predicted_cv"] - table["reference"]) ** 2))
    )
    assert own["calibrations"][0]["input"]["quantity"]["name"] == "absorbance"
    assert abs(datetime.date.fromisoformat(own["provenance"]["date"]) - datetime.date.today()).days <= 1
