"""Whole runs on the published data sets."""

import pytest

import calibrant as cb


@pytest.mark.parametrize("seed", range(3))
def test_cars_finds_the_published_water_bands(dataset, seed):
    model = cb.fit(["cars", "pls"], dataset("corn_m5"), target="moisture", seed=seed)
    assert {1908.0, 2108.0} <= set(model.selected)


def test_the_example_is_the_published_tecator_set(dataset, tecator):
    assert (tecator.data.values == dataset("tecator").data.values).all()
    assert (tecator.data["fat"].values == dataset("tecator").data["fat"].values).all()
