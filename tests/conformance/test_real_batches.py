"""Batch effects in public data sets: found in cassava's years, and not in batches that were made up."""

import numpy as np
import pytest

import calibrant as cb

SETS = {
    "tecator": "fat",
    "corn_m5": "oil",
    "gasoline": "octane",
    "wheat_kernels": "protein",
    "bank/grass": "nitrogen",
    "bank/beer": "extract",
}


def has_effect(spectra, target, lot):
    result = cb.run("pls", spectra.with_properties({"lot": lot}), target=target)
    return result.to_dict()["targets"][target]["batches"]["verdict"] == "effect"


def test_cassavas_error_is_that_of_another_year(dataset):
    spectra = dataset("cassava")
    year, metrics = spectra.properties["year"], cb.run("pls", spectra, target="tbc").targets["tbc"].metrics
    errors = []
    for own in (year == each for each in np.unique(year)):
        by_year = {"pls": {"cv": "leave_one_out"}}
        model = cb.fit([by_year], spectra.isel(sample=~own), "tbc", group="year")
        predicted = model.predict(spectra.isel(sample=own))["predicted"]
        errors += list(predicted.values[:, 0] - spectra.properties["tbc"][own])
    assert metrics["rmsecv"] == pytest.approx(np.sqrt(np.mean(np.square(errors))))
    assert metrics["rmsecv_within_batches"] < 0.8 * metrics["rmsecv"]
    print(f"\ncassava: {metrics['rmsecv']:.2f} by year, {metrics['rmsecv_within_batches']:.2f} within")


def test_batches_that_were_made_up_seldom_show_an_effect(dataset):
    rng, at_random, by_design = np.random.default_rng(0), [], []
    for name, target in SETS.items():
        spectra = dataset(name)
        for count in (3, 5, 12) * 3:
            some = spectra.isel(sample=rng.permutation(len(spectra))[:60])
            at_random.append(has_effect(some, target, rng.integers(count, size=60)))
        rank = spectra.properties[target].argsort().argsort()
        by_design += [has_effect(spectra, target, rank * count // len(rank)) for count in (3, 4, 5, 10)]
    print(f"\nat random {sum(at_random)} of {len(at_random)}; by design {sum(by_design)} of {len(by_design)}")
    assert np.mean(at_random) <= 0.05
    assert np.mean(by_design) <= 0.05
