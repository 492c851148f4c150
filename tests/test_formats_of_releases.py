"""Model files and recipes that a release saved still open, whole."""

import json
import zipfile
from pathlib import Path

import numpy as np
import pytest

import calibrant as cb
from calibrant.base.yamltext import parse_yaml

FOLDER = Path(__file__).parent / "fixtures"


def kept(suffix):
    return [str(path.relative_to(FOLDER)) for path in sorted(FOLDER.glob(f"*/*{suffix}"))]


@pytest.mark.parametrize("name", kept(".calibrant"))
def test_a_model_predicts_what_it_did(name, tecator):
    path = FOLDER / name
    model, then = cb.load(path), json.loads((path.parent / "predictions.json").read_text())[path.stem]
    now = model.predict(tecator.isel(sample=slice(-3, None)))
    assert sorted(now) == sorted(then["predictions"])
    for column, values in then["predictions"].items():
        if now[column].dtype.kind == "f":
            np.testing.assert_allclose(now[column], np.array(values, dtype=float), rtol=1e-6)
        else:
            assert now[column].values.tolist() == values
    assert {label: sorted(each) for label, each in model.details.items()} == then["details"]
    with zipfile.ZipFile(path) as archive:
        assert model.origin.recipe == json.loads(archive.read("model.json"))["model"]["origin"]["recipe"]


def holds(now, then):
    if isinstance(then, dict):
        return all(holds(now[key], value) for key, value in then.items())
    if isinstance(then, list):
        return len(now) == len(then) and all(map(holds, now, then))
    return now == then


@pytest.mark.parametrize("name", kept(".yaml"))
def test_a_recipe_keeps_every_setting(name):
    assert holds(parse_yaml(cb.Recipe.load(FOLDER / name).to_yaml()), parse_yaml((FOLDER / name).read_text()))
