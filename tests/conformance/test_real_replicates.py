"""Replicates in public data sets: found where the source says there are some, and nowhere else."""

import numpy as np
import pytest

import calibrant as cb
from support import partition


def without(spectra, name):
    return cb.Spectra(spectra.data.drop_vars(name))


@pytest.fixture(scope="module")
def scanned(shared):
    """Spectra without the column of their true samples, and that column."""

    def load(name):
        if name.endswith(".dx"):  # each sample has an amount of its own
            spectra = cb.read(shared / "formats/jcamp_multi" / name)
            return spectra, spectra.properties["Anonymized1"]
        spectra = cb.read(shared / "data/bank" / name)
        return without(spectra, "specimen"), spectra.properties["specimen"]

    return load


SETS = [
    ("VIAVI.dx", "Anonymized1", "pls"),
    ("Si-Ware_Systems.dx", "Anonymized1", "pls"),
    ("sugarcane.csv", "crude_protein", "pls"),
    ("mixture_temperatures.csv", "water", "pls"),
    ("mayonnaise.csv", "oil", "plsda"),
    ("meat_mir.csv", "meat", "plsda"),
    ("wine_mir.csv", "grape", "plsda"),
]


@pytest.mark.parametrize(("name", "target", "model"), SETS)
def test_a_run_reports_what_it_would_with_the_true_samples_named(scanned, name, target, model):
    (spectra, truth), recipe = scanned(name), {"steps": [model], "target": target}
    found = cb.run(recipe, spectra)
    named = cb.run(recipe | {"group": "truth"}, spectra.with_properties({"truth": truth}))
    assert found.to_dict()["targets"] == named.to_dict()["targets"]
    assert found.to_dict()["targets"][target]["n_samples"] == len(set(truth))
    figure = "rmsecv" if model == "pls" else "accuracy_cv"
    parted, honest = (
        each.targets[target].metrics[figure] for each in (cb.run(recipe | {"group": False}, spectra), found)
    )
    print(f"\n{name}: {str(found.replicates).partition('. ')[0]}; {figure} {parted:.3g} parted, {honest:.3g}")


@pytest.mark.parametrize(("name", "target", "model"), SETS)
def test_they_are_found_under_running_numbers(scanned, name, target, model):
    spectra, truth = scanned(name)
    folds = cb.split(spectra.with_samples(np.arange(len(spectra))), "leave_one_out", target)
    assert {frozenset(fold.test) for fold in folds} == partition(truth)


@pytest.mark.parametrize(
    "name",
    ["corn_m5", "corn_mp5", "gasoline", "diesel", "tablets_1", "wheat_kernels", "cassava", "raman_tablets"]
    + [f"bank/{name}" for name in ("cgl_mixtures", "beer", "biscuit", "forages", "grass", "leaves")],
)
def test_none_are_invented(dataset, name):
    spectra = dataset(name)
    for target in [None, *spectra.properties]:
        found, parted = (cb.split(spectra, "kfold", target, group=group) for group in (None, False))
        assert [fold.test.tolist() for fold in found] == [fold.test.tolist() for fold in parted], target


@pytest.mark.parametrize(
    ("name", "target"), [("corn_mp5", "oil"), ("gasoline", "octane"), ("wheat_kernels", "protein")]
)
def test_none_are_invented_for_classes_or_rounded_values(dataset, name, target):
    spectra, y = dataset(name), dataset(name).properties[target]
    for values in (np.where(y > np.median(y), "high", "low"), np.round(4 * y / y.std())):
        for order in (np.arange(len(y)), np.argsort(y)):
            bare = cb.Spectra.from_arrays(
                spectra.data.values[order], spectra.axis.values, properties={"y": values[order]}
            )
            assert len(cb.split(bare, "leave_one_out", "y")) == len(y)


@pytest.mark.parametrize(("name", "target", "model"), SETS)
def test_they_are_found_in_a_set_that_was_given_twice(scanned, name, target, model):
    spectra, truth = scanned(name)
    twice = cb.as_data(cb.concat([spectra, spectra]), target)
    assert partition(twice.specimen) == partition(np.tile(truth, 2))
