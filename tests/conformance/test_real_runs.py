"""Whole runs on the published data sets."""

import attrs
import numpy as np
import pytest

import calibrant as cb


@pytest.mark.parametrize("seed", range(3))
def test_cars_finds_the_published_water_bands(dataset, seed):
    model = cb.fit(["cars", "pls"], dataset("corn_m5"), target="moisture", seed=seed)
    assert {1908.0, 2108.0} <= set(model.selected)


def test_the_example_is_the_published_tecator_set(dataset, tecator):
    assert (tecator.data.values == dataset("tecator").data.values).all()
    assert (tecator.data["fat"].values == dataset("tecator").data["fat"].values).all()


@pytest.mark.parametrize("selectors", [[], ["vip"]])
@pytest.mark.parametrize(("name", "target"), [("fruit_puree", "label"), ("raman_tablets", "type")])
def test_classes(dataset, name, target, selectors):
    recipe = cb.Recipe.load("ks-plsda")
    result = cb.run(attrs.evolve(recipe, steps=[*selectors, *recipe.steps]), dataset(name), target=target)
    commonest = np.unique(dataset(name).properties[target], return_counts=True)[1].max() / len(dataset(name))
    assert result.targets[target].metrics["accuracy_cv"] > commonest + 0.2


def test_seven_targets_with_gaps_share_one_split(dataset):
    diesel = dataset("diesel")
    result = cb.run(
        {"split": "kennard_stone", "steps": ["pls"], "target": list(diesel.properties)}, diesel
    ).to_dict()
    tested = np.isin(diesel.samples, result["test_samples"])
    assert len(result["targets"]) == 7
    for name, figures in result["targets"].items():
        known = np.isfinite(diesel.properties[name])
        assert (figures["n_calibration"], figures["n_test"]) == (
            (known & ~tested).sum(),
            (known & tested).sum(),
        )
