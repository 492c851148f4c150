"""A workspace that the app of the release with model format 2 wrote."""

import shutil
from pathlib import Path

import openpyxl
import pytest

import calibrant as cb
from calibrant_plugins.lab import migration
from support import said, warned

FIXTURE = Path(__file__).parents[1] / "fixtures" / "workspace-1.zip"
DAYS = ("2026-01-05", "2026-01-06", "2026-01-06-2", "2026-01-07")


@pytest.fixture
def workspace(tmp_path):
    shutil.unpack_archive(FIXTURE, tmp_path / "workspace")
    return tmp_path / "workspace"


def test_it_opens_whole_and_keeps_its_files(workspace):
    before = {path: path.read_bytes() for path in workspace.rglob("*") if path.is_file()}
    lab = cb.Lab(workspace)
    assert all(path.read_bytes() == content for path, content in before.items())
    product = lab.products["mince"]
    assert (product.check, product.options) == ("QC", {"id_pattern": r"(.+)_\d+$", "resample": True})
    assert product.model_sha256 == cb.load(workspace / "routine/mince/model.calibrant").sha256

    reported = []
    for day in DAYS:
        _, *rows = (
            openpyxl.load_workbook(workspace / f"routine/mince/results/{day}/results.xlsx")
            .worksheets[0]
            .values
        )
        reported += [[day[:10], *row[:5]] for row in rows if row[1]]
    results = lab.results("mince")
    stored = results.assign(time=results["time"].dt.strftime("%Y-%m-%d"))
    assert (
        stored[["time", "sample", "n_scans", "fat", "fat_lower", "fat_upper"]].to_numpy().tolist() == reported
    )
    assert [path.name for path in lab.rejected("mince")] == ["broken.spc"]

    # The id 1 is on two days, so its value is given to neither.
    assert results.dropna(subset="fat_reference")["sample"].tolist() == [
        "7",
        "8",
        "L104",
        "L105",
        "L106",
        "R1",
        "R2",
    ]
    history = lab.history("mince")
    assert len(said(history["description"], "several_results")) == 1
    assert not said(history["description"], "sheet_differs")
    assert {path.name for path in (workspace / "references").rglob("*.*")} == {"late.xlsx", "tuesday.csv"}
    assert lab.verify().empty
    assert len(lab.monitor("mince").table) == len(results)
    assert cb.Lab(workspace).history().equals(history)


def test_an_interrupted_migration_continues(workspace, tmp_path, monkeypatch):
    whole = cb.Lab(shutil.copytree(workspace, tmp_path / "whole")).results()

    def interrupt(*arguments):
        raise KeyboardInterrupt

    for step in ("_compare_with_sheet", "add_references"):
        with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):  # noqa: PT012
            patch.setattr(migration, step, interrupt)
            cb.Lab(workspace)
    assert cb.Lab(workspace).results().equals(whole)


def test_a_routine_whose_model_is_damaged_is_named_and_tried_again(workspace):
    shutil.copytree(workspace / "routine/mince", workspace / "routine/beef")
    (workspace / "routine/beef/model.calibrant").write_bytes(b"damaged")
    with warned("routine_not_imported", name="beef"):
        assert list(cb.Lab(workspace).products) == ["mince"]
    shutil.copy(workspace / "routine/mince/model.calibrant", workspace / "routine/beef")
    assert len(cb.Lab(workspace).results("beef")) == len(cb.Lab(workspace).results("mince"))
