"""Intervals and outlier flags on the published data sets."""

import numpy as np
import pytest

import calibrant as cb


@pytest.mark.parametrize(
    ("name", "target", "size"),
    [
        ("corn_m5", "protein", 0.75),
        ("gasoline", "octane", 0.75),
        ("tecator", "fat", 0.75),
        ("tablets_1", "assay", 155),
    ],
)
def test_intervals_cover_and_ordinary_samples_pass(dataset, name, target, size):
    recipe = {"split": {"random": {"train_size": size}}, "steps": ["pls"], "target": target}
    tables = [
        cb.run(recipe, dataset(name), seed=seed).predictions.query("set == 'test'") for seed in range(20)
    ]
    covered = np.mean([table["reference"].between(table["lower"], table["upper"]).mean() for table in tables])
    flagged = np.mean([table["outlier"].mean() for table in tables])
    print(f"{name}: {covered:.1%} covered, {flagged:.1%} flagged")
    assert 0.91 <= covered <= 0.99
    assert flagged <= 0.08


@pytest.mark.parametrize("steps", [["pls"], ["cars", "pls"], ["snv", "cars", "pls"]])
def test_another_instrument_is_flagged(dataset, steps):
    model = cb.run({"split": "spxy", "steps": steps, "target": "moisture"}, dataset("corn_m5")).model
    assert model.predict(dataset("corn_mp5"))["outlier"].mean() >= 0.95
