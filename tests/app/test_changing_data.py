"""Ordinary changes to a data set in the browser, none of which may give a wrong or a lost result."""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import choose, press, report_of, shows
from support import mixtures, rescanned, write_table


@pytest.fixture(scope="module")
def app(start_app):
    return start_app()


@pytest.fixture
def page(app, visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return visit(app)


def new_data_set(app, page, path):
    page.goto(f"{app.root}/?new=1")
    page.wait_for_function("window.did_handshake")
    choose(page, "new", Path(path).absolute())
    expect(page.get_by_role("heading", level=1)).to_have_text(Path(path).stem)


def calibrate(app, page, name):
    """Run SNV and PLS, and return the run's folder."""
    page.goto(f"{app.root}/calibrate?data={name}")
    page.get_by_role("radio", name="Custom steps").click()
    shows(page, "Add preprocessing")
    press(page, "Start calibrating")
    return finished_run(app, page)


def finished_run(app, page):
    expect(report_of(page).locator("section").first).to_be_visible()
    return app.folder / "runs" / page.get_by_role("heading", level=1).text_content()


def test_an_exclusion_stays_with_its_scan_when_a_table_is_added(app, page):
    x, y = mixtures(40)
    for name, rows in (("unnamed.csv", slice(20)), ("another.csv", slice(20, 40))):
        pd.DataFrame(x[rows], columns=1000 + 2 * np.arange(60)).assign(fat=y[rows]).to_csv(name, index=False)
    new_data_set(app, page, "unnamed.csv")
    page.get_by_role("row").filter(has=page.get_by_role("cell", name="3", exact=True)).get_by_role(
        "button"
    ).click()
    page.get_by_label("Reason").fill("a bubble")
    page.keyboard.press("Enter")
    shows(page, "19 samples")
    choose(page, "spectra", Path("another.csv").absolute())
    shows(page, "39 samples")
    used = pd.read_csv(calibrate(app, page, "unnamed") / "predictions.csv")["reference"]
    assert sorted(set(used.round(6))) == sorted(np.delete(y, 2).round(6))


def test_a_run_keeps_its_data_and_says_when_the_data_set_has_changed(app, page):
    x, y = mixtures(30)
    new_data_set(app, page, write_table(Path("kept.csv"), x, fat=y))
    first = calibrate(app, page, "kept")
    press(page, "Data")
    choose(page, "spectra", write_table(Path("kept.csv"), x[:20], fat=3 * y).absolute())
    press(page, "Replace")
    shows(page, "20 scans")
    second = calibrate(app, page, "kept")

    page.goto(f"{app.root}/result?folder=runs/{first.name}")
    shows(page, "The data set has changed since this run")
    press(page, "More")
    page.get_by_role("menuitem", name="Export the coefficients").click()
    shows(page, "is not linear in the raw spectra")
    assert not list(app.folder.glob("runs/*-export"))
    press(page, "More")
    page.get_by_role("menuitem", name="Run again with figures").click()
    expect(page.get_by_role("heading", level=1)).to_contain_text("figures")
    again = finished_run(app, page)
    assert (again / "predictions.csv").read_bytes() == (first / "predictions.csv").read_bytes()

    press(page, "Results")
    for run in (first, second):
        page.get_by_role("checkbox", name=f"Compare {run.name}", exact=True).click()
    press(page, "Compare")
    shows(page, "were calibrated on different data")
    for run in (second, again):
        page.get_by_role("checkbox", name=f"Compare {run.name}", exact=True).click()
    press(page, "Compare")
    assert json.loads((finished_run(app, page) / "result.json").read_bytes())


def test_the_top_bar_keeps_the_data_set_in_view_and_a_deleted_one_stays_deleted(app, page):
    x, y = mixtures(20)
    for name in ("older", "newer"):
        new_data_set(app, page, write_table(Path(f"{name}.csv"), x, fat=y))
    page.goto(f"{app.root}/?data=older")
    for screens in (["Calibrate"], ["Results", "Calibrate"]):
        for screen in screens:
            page.get_by_role("navigation").get_by_role("link", name=screen).click()
        expect(page.get_by_role("heading", level=1)).to_have_text("Calibrate older")
    press(page, "Data")
    shows(page, "Drop more spectra here")
    shutil.rmtree(app.folder / "data/older")
    shows(page, "It may have been deleted")


def test_a_rescan_and_a_corrected_workbook_are_offered_as_replacements(app, page):
    x, y = mixtures(12)
    names = [f"S{number}" for number in range(12)]

    def save_scan(path, values):
        pd.DataFrame({"Wavelength (nm)": 1000 + 2 * np.arange(60), "Absorbance": values}).to_csv(
            path, index=False
        )

    Path("batch").mkdir()
    for name, values in zip(names, x, strict=True):
        save_scan(f"batch/{name}.csv", values)
    pd.DataFrame({"sample": names, "fat": y}).to_excel("batch/lab.xlsx", index=False)
    new_data_set(app, page, "batch")
    shows(page, "Detected automatically")
    stored = app.folder / "data/batch"

    save_scan("S3.csv", x[3] + 0.001)
    choose(page, "spectra", Path("S3.csv").absolute())
    shows(page, "already exist: S3.csv")
    press(page, "Replace")
    expect(page.get_by_role("dialog")).to_have_count(0)
    shutil.copy("S3.csv", "batch")
    pd.DataFrame({"sample": names, "fat": np.full(12, 4.321) + np.arange(12)}).to_excel(
        "batch/lab.xlsx", index=False
    )
    choose(page, "spectra", Path("batch").absolute())
    shows(page, "already exist: lab.xlsx.")
    press(page, "Replace")
    shows(page, "4.321")
    assert [path.read_bytes() for path in stored.rglob("S3*")] == [Path("S3.csv").read_bytes()]
    assert len(list(stored.rglob("*.xlsx"))) == 1


def test_custom_steps_are_replaced_only_after_a_question(app, page):
    x, y = mixtures(20)
    new_data_set(app, page, write_table(Path("chain.csv"), x, fat=y))
    press(page, "Next: calibrate")
    page.get_by_role("radio", name="Custom steps").click()
    press(page, "Remove SNV")
    page.get_by_role("radio", name="A standard recipe").click()
    press(page, "Edit its steps")
    shows(page, "Replace your steps?")
    press(page, "Cancel")
    assert "cars" not in (app.folder / "data/chain/app.yaml").read_text("utf-8")


def test_what_would_stop_a_run_is_said_on_data_with_a_button(app, page):
    x, y = mixtures(20)
    x[4, 7] = np.nan
    write_table(Path("untidy.csv"), x, fat=["n.d.", *y[1:]])
    new_data_set(app, page, "untidy.csv")
    shows(page, "These scans have missing values: s04")
    press(page, "Exclude them")
    press(page, "missing: n.d.")
    shows(page, "19 samples")
    expect(page.get_by_role("alert")).to_have_count(0)
    page.get_by_role("button", name="Reading options").first.click()
    page.get_by_role("textbox", name="axis").fill("900-1700")
    page.wait_for_timeout(600)  # the field reports its text after a pause
    press(page, "Apply")
    shows(page, "from 900 to 1700")
    assert len(pd.read_csv(calibrate(app, page, "untidy") / "predictions.csv")["sample"].unique()) == 18


def test_samples_without_a_value_are_counted_once_over_all_workbooks(app, page):
    x, y = mixtures(60)
    names = [f"S{number}" for number in range(60)]
    scans = [f"{name}_{scan}" for name in names for scan in (1, 2, 3)]
    new_data_set(
        app,
        page,
        write_table(Path("thrice.csv"), rescanned(x, 3), samples=scans, time=["2025-03-03 08:00"] * 180),
    )
    shows(page, "Next, add a table with a column of sample ids")
    expect(page.get_by_text("Next: calibrate")).to_have_count(0)
    for first in (0, 20):
        table = pd.DataFrame({"sample": names, "fat": y})[first : first + 20]
        table.to_excel(f"batch{first}.xlsx", index=False)
        choose(page, "laboratory", Path(f"batch{first}.xlsx").absolute())
        shows(page, f"{40 - first} samples have spectra but are not in")
    expect(page.get_by_text("have spectra but are not in")).to_have_count(1)
    page.get_by_text("All 20 samples").click()
    expect(page.get_by_text(re.compile("^S40, .*S59$"))).to_be_visible()
