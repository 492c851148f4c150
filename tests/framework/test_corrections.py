"""The recipe key `corrections`."""

import numpy as np
import pandas as pd
import pytest

import calibrant as cb
from calibrant_plugins.commands.disclosure import disclosure
from support import mixtures, numbered, refused, spectra_of, warned, write_table


@pytest.fixture
def scans():
    return spectra_of(mixtures(4)[0], samples=["S1O", "S2", "S2", "S3"], fat=[np.nan, 2.0, 2.0, 3.5])


def test_an_id_is_corrected_before_reference_values_are_joined(scans):
    table = pd.DataFrame({"sample": ["S10", "S2", "S3"], "ash": [1, 2, 3]})
    with warned("values_corrected", n=1):
        read = cb.read(
            scans, references=table, corrections=[{"scan": "S1O", "column": "sample", "new": "S10"}]
        )
    assert read.samples.tolist() == ["S10", "S2", "S2", "S3"]
    assert read.properties["ash"].tolist() == [1, 2, 2, 3]
    assert scans.samples[0] == "S1O"


def test_cells_are_filled_changed_and_emptied_and_a_column_is_added(scans):
    corrections = [
        {"scan": "S1O", "column": "fat", "new": 1.25},
        {"scan": "S2 (scan 2 of 2)", "column": "fat", "old": 2, "new": "2.5"},
        {"scan": "S3", "column": "fat", "old": 3.5},
        {"scan": "S3", "column": "tray", "new": "007"},
    ]
    with warned("values_corrected", n=4):
        read = cb.read(scans, corrections=corrections)
    assert read.properties["fat"] == pytest.approx([1.25, 2, 2.5, np.nan], nan_ok=True)
    assert read.properties["tray"].tolist() == ["", "", "", "007"]


@pytest.mark.parametrize(("scan", "old"), [("S3", 3.4), ("S3", None), ("S2", 2), ("S9", 3.5)])
def test_another_old_value_or_an_unclear_scan_changes_nothing(scans, scan, old):
    with warned("corrections_not_made", n=1):
        read = cb.read(scans, corrections=[{"scan": scan, "column": "fat", "old": old, "new": 9}])
    assert 9 not in read.properties["fat"]


def test_a_file_that_was_put_right_needs_no_warning(scans):
    with cb.collect_warnings() as warnings:
        cb.read(scans, corrections=[{"scan": "S3", "column": "fat", "old": 35, "new": 3.5}])
    assert warnings == []


def test_row_numbers_do_not_become_ids():
    unnamed = cb.Spectra.from_arrays(mixtures(3)[0], np.arange(60.0))
    with warned("corrections_not_made"):
        read = cb.read(unnamed, corrections=[{"scan": unnamed.samples[0], "column": "sample", "new": "A"}])
    assert not read.has_ids


def test_an_id_cannot_be_emptied(scans):
    with refused("invalid_correction"):
        cb.read(scans, corrections=[{"scan": "S3", "column": "sample"}])


def test_a_run_and_its_renewal_use_the_corrected_value_and_spare_a_new_namesake(tmp_path):
    x, y = mixtures(40)
    y = y.round(3)
    old = write_table(tmp_path / "old.csv", x[:30], samples=numbered(30), fat=np.r_[99, y[1:30]])
    first = numbered(30)[0]
    correction = {"scan": first, "column": "fat", "old": 99, "new": y[0]}
    recipe = {"data": str(old), "target": "fat", "steps": ["pls"], "corrections": [correction]}
    with cb.collect_warnings():
        result = cb.run(recipe)
        assert result.predictions["reference"].tolist() == y[:30].tolist()
        assert "values_corrected" in [warning.code for warning in result.warnings]
        assert disclosure(result.model)["laboratory_values"] == "recoverable"
        new = write_table(tmp_path / "new.csv", x[30:], samples=numbered(10, "N"), fat=y[30:])
        assert cb.run(result.model, [old, new]).predictions["reference"].tolist() == y.tolist()
        reused = write_table(tmp_path / "reused.csv", x[30:], samples=numbered(10), fat=y[30:])
        assert cb.run(result.model, reused).predictions["reference"].tolist() == y[30:].tolist()
        with refused("recipes_differ"):
            cb.compare([recipe | {"corrections": []}, recipe | {"steps": ["snv", "pls"]}])


def test_a_mistyped_id_does_not_get_the_value_of_a_shorter_one():
    names = ["S1", "S1O", "S1O_2", "S2l", "S3k", "S3l"]
    table = pd.DataFrame({"sample": ["S1", "S2", "S3", "S10"], "fat": [1, 2, 3, 10]})
    with cb.collect_warnings():
        read = cb.read(spectra_of(mixtures(6)[0], samples=names), references=table)
    assert read.properties["fat"] == pytest.approx([1, np.nan, np.nan, np.nan, 3, 3], nan_ok=True)


def test_a_mistyped_id_is_not_averaged_or_excluded_with_a_shorter_one():
    x, y = mixtures(12)
    names = [f"S{number}{scan}" for number in range(11) for scan in "ab"] + ["S1O"]
    rows = np.arange(23) // 2
    scans = spectra_of(
        x[rows] + np.random.default_rng(0).normal(0, 1e-4, x[rows].shape), y[rows], samples=names
    )
    assert cb.sample_table(scans)["sample"].tolist()[-3:] == ["S10", "S10", "S1O"]
    kept = cb.run({"steps": ["pls"], "exclude": ["S1"]}, scans, target="y").predictions
    assert len(kept) == 21


@pytest.mark.parametrize("sides", ["LR", "IO", "lr"])
def test_letters_that_every_sample_has_mark_its_scans(sides):
    x, y = mixtures(12)
    rows = np.arange(24) // 2
    names = [f"S{number}{side}" for number in range(12) for side in sides]
    scans = spectra_of(x[rows] + np.random.default_rng(0).normal(0, 1e-4, x[rows].shape), samples=names)
    assert cb.sample_table(scans)["group"].tolist() == [f"S{number}" for number in rows]
    table = pd.DataFrame({"sample": [f"S{number}" for number in range(12)], "fat": y})
    assert cb.read(scans, references=table).properties["fat"] == pytest.approx(y[rows])


def test_a_recipe_may_give_the_old_number_as_the_file_writes_it(tmp_path):
    x, y = mixtures(20)
    write_table(tmp_path / "data.csv", x, samples=numbered(20), fat=np.r_[40, y[1:]])
    correction = f"{{scan: {numbered(1)[0]}, column: fat, old: 40.00, new: 4.50}}"
    recipe = f"data: data.csv\ntarget: fat\nsteps: [pls]\ncorrections: [{correction}]\n"
    (tmp_path / "recipe.yaml").write_text(recipe, "utf-8")
    with cb.collect_warnings():
        assert cb.run(tmp_path / "recipe.yaml").predictions["reference"].iloc[0] == 4.5
