"""Ordinary changes to a data set in the browser, none of which may give a wrong or a lost result."""

import json
import os
import re
import shutil
import time
import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

from browsing import choose, downloaded, pick, press, report_of, shows
from support import mixtures, numbered, rescanned, write_table


@pytest.fixture(scope="module")
def app(start_app):
    return start_app()


@pytest.fixture
def page(app, visit, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return visit(app)


def new_data_set(app, page, path):
    page.goto(f"{app.root}/?new=1")
    choose(page, "new", Path(path))
    expect(page.get_by_role("heading", level=1)).to_have_text(Path(path).stem)


def calibrate(app, page, name):
    """Run SNV and PLS, and return the run's folder."""
    page.goto(f"{app.root}/calibrate?data={name}")
    page.get_by_role("radio", name="Custom steps").click()
    shows(page, "Add preprocessing")
    press(page, "Start calibrating")
    return finished_run(app, page)


def finished_run(app, page):
    expect(report_of(page)).to_be_visible()
    return app.folder / "runs" / page.get_by_role("heading", level=1).text_content()


def test_an_exclusion_stays_with_its_scan_when_a_table_is_added(app, page):
    x, y = mixtures(40)
    for name, rows in (("unnamed.csv", slice(20)), ("another.csv", slice(20, 40))):
        pd.DataFrame(x[rows], columns=1000 + 2 * np.arange(60)).assign(fat=y[rows]).to_csv(name, index=False)
    new_data_set(app, page, "unnamed.csv")
    press(page, "Exclude 3")
    page.get_by_label("Reason").fill("a bubble")
    page.keyboard.press("Enter")
    shows(page, "19 samples")
    choose(page, "spectra", Path("another.csv"))
    shows(page, "39 samples")
    used = pd.read_csv(calibrate(app, page, "unnamed") / "predictions.csv")["reference"]
    assert sorted(set(used.round(6))) == sorted(np.delete(y, 2).round(6))


def test_a_run_keeps_its_data_and_says_when_the_data_set_has_changed(app, page):
    x, y = mixtures(30)
    new_data_set(app, page, write_table(Path("kept.csv"), x, fat=y))
    before = set(app.folder.glob("runs/*"))
    first = calibrate(app, page, "kept")
    press(page, "Data")
    choose(page, "spectra", write_table(Path("kept.csv"), x[:20], fat=3 * y))
    press(page, "Replace")
    shows(page, "20 scans")
    second = calibrate(app, page, "kept")

    page.goto(f"{app.root}/result?folder=runs/{first.name}")
    shows(page, "The data set has changed since this run")
    press(page, "More")
    page.get_by_role("menuitem", name="Export the coefficients").click()
    shows(page, "is not linear in the raw spectra")
    assert not list(app.folder.glob("runs/*-export"))
    with zipfile.ZipFile(downloaded(page, "All figures", "SVG")) as figures:
        numbers = pd.read_csv(figures.open("figures/predicted-against-reference.csv"))
    assert np.isin(y.round(6), numbers.select_dtypes(float).to_numpy().round(6)).all()
    assert set(app.folder.glob("runs/*")) - before == {first, second}

    press(page, "Results")
    names = page.get_by_role("row", name="kept").get_by_role("link")
    title = page.locator("th.sortable", has_text="RMSECV")
    for key, order, runs in (
        ("Enter", "ascending", [first, second]),  # the second has three times the values
        ("Space", "descending", [second, first]),
    ):
        title.press(key, delay=300)  # held down, so that sorting on both press and release would show
        expect(title).to_have_attribute("aria-sort", order)
        expect(names).to_have_text([run.name for run in runs])
    press(page, f"Rename {first.name}")
    page.get_by_label("New name").fill("before: 30 scans")
    page.keyboard.press("Enter")
    for name in ("before: 30 scans", second.name):
        page.get_by_role("checkbox", name=f"Compare {name}", exact=True).click()
    press(page, "Compare")
    shows(page, "were calibrated on different data")

    shutil.copytree(second, third := app.folder / ".third")
    (third / f"{second.name}.yaml").unlink()
    (third / "third.yaml").write_text(
        (second / f"{second.name}.yaml").read_text("utf-8").replace("snv", "msc"), "utf-8"
    )
    third.rename(second.with_name("third"))
    for name in ("third", "before: 30 scans"):
        page.get_by_role("checkbox", name=f"Compare {name}", exact=True).click()
    press(page, "Compare")
    expect(report_of(page)).to_contain_text("has the lowest RMSECV")


def test_a_run_that_is_cancelled_while_its_figures_are_drawn_is_not_finished(app, page):
    x, y = mixtures(20)
    new_data_set(app, page, write_table(Path("cancelled.csv"), x, oil=y))
    press(page, "Next: calibrate")
    page.get_by_role("radio", name="Custom steps").click()
    shows(page, "Add preprocessing")
    page.get_by_text("More settings").click()
    pick(page, "Also save figures for publication", "TIFF")
    press(page, "Start calibrating")
    cancel = page.get_by_role("button", name="Cancel")
    expect(cancel).to_be_visible()
    [job] = [child for child in app.children() if "--figures" in child.cmdline()]
    while job.is_running() and not (app.folder / "runs/oil-snv-pls/model.calibrant").exists():
        time.sleep(0.05)
    job.suspend()  # so that the click cannot come too late
    cancel.click()
    shows(page, "stopped before it finished")
    press(page, "Results")
    expect(page.get_by_role("row", name="oil-snv-pls")).to_contain_text("stopped")


def test_going_back_from_a_failed_run_keeps_its_data_set(app, page):
    x, y = mixtures(20)
    new_data_set(app, page, write_table(Path("failing.csv"), x, ash=y))
    press(page, "Next: calibrate")
    pick(page, "Test set", "Kennard-Stone")
    page.get_by_label("Size of the calibration set").fill("500")
    press(page, "Start calibrating")
    shows(page, "This job failed")
    failed = page.url
    new_data_set(app, page, write_table(Path("later.csv"), x, fat=y))
    page.goto(failed)
    press(page, "Go back")
    expect(page.get_by_role("heading", level=1)).to_have_text("Calibrate failing")


def test_opus_files_are_read(app, page):
    source = Path(os.environ.get("CALIBRANT_REFERENCE_DIR", "absent/reference")).parent / "formats"
    if not source.exists():
        pytest.skip("the instrument files are not available")
    name = "opus/141009_001-01_0-6.0"
    new_data_set(app, page, source / name)
    shows(page, f"1 scan · {json.loads((source / 'expected.json').read_bytes())[name]['n_points']} points")
    shows(page, "Next, add a table with a column of sample ids")


def test_a_loop_excludes_its_scans_and_edits_reach_the_run(app, page):
    x, y = mixtures(30)
    x[[3, 7, 8]] += 5
    names = [f"S{number}" for number in range(30)]
    new_data_set(app, page, write_table(Path("edited.csv"), x, samples=[*names[:10], "S1O", *names[11:]]))
    values = pd.DataFrame({"sample": names, "fat": np.r_[99, y[1:]]})
    values.to_csv("lab.csv", index=False)
    choose(page, "laboratory", Path("lab.csv"))
    shows(page, "has no spectrum: S10")

    area = page.get_by_role("img", name="PCA scores by fat").locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    for corner, (right, down) in enumerate(
        [(0.6, 0.02), (0.98, 0.02), (0.98, 0.98), (0.6, 0.98), (0.6, 0.03)]
    ):
        page.mouse.move(box["x"] + right * box["width"], box["y"] + down * box["height"], steps=5)
        if not corner:
            page.mouse.down()
    page.mouse.up()
    expect(page.get_by_role("dialog", name="Exclude 3 scans?")).to_contain_text("S3, S7, S8")
    page.get_by_label("Reason").fill("an open lid")
    page.keyboard.press("Enter")
    shows(page, "All 3 scans")

    for name, label, text in (("S1O", "Sample id", "S10"), ("S0", "fat", f"{y[0]:.9f}".replace(".", ","))):
        page.get_by_label("Search").fill(name)
        press(page, f"Edit {name}")
        page.get_by_role("textbox", name=label).fill(text)
        page.keyboard.press("Enter")
        expect(page.get_by_role("button", name=f"Undo {name}")).to_be_visible()
    expect(page.get_by_text("has no spectrum")).to_have_count(0)
    used = pd.read_csv(calibrate(app, page, "edited") / "predictions.csv", index_col="sample")["reference"]
    assert used.to_dict() == pytest.approx(pd.Series(y, names).drop(["S3", "S7", "S8"]).to_dict())
    shows(page, "the id of S1O to S10")
    assert (app.folder / "data/edited/laboratory/lab.csv").read_bytes() == Path("lab.csv").read_bytes()


def test_a_sheet_a_column_and_a_pattern_are_picked_from_lists_with_a_preview(app, page):
    x, y = mixtures(8)
    scans = pd.DataFrame(rescanned(x, 2), columns=1000 + 2 * np.arange(60))
    scans.insert(0, "File", [f"0304-K{number // 2}-{'ab'[number % 2]}" for number in range(16)])
    scans.insert(0, "Sample", numbered(16))
    with pd.ExcelWriter("picked.xlsx") as workbook:
        scans[:4].to_excel(workbook, sheet_name="Trial", index=False)
        scans.assign(fat=y.repeat(2)).to_excel(workbook, sheet_name="March", index=False)
    new_data_set(app, page, "picked.xlsx")
    page.get_by_role("button", name="Reading options").first.click()
    preview = page.get_by_role("dialog").locator("tbody td:first-child")
    pick(page, "Sheet", "March")
    expect(page.get_by_role("dialog").locator("th", has_text="fat")).to_be_visible()
    pick(page, "Column of sample ids", "File")
    expect(preview.first).to_have_text("0304-K0-a")
    pick(page, "Sample id within the scan name", "0304-K0-a → K0")
    expect(preview).to_have_text(["K0", "K0", "K1", "K1"])
    press(page, "Apply")
    shows(page, "16 scans of 8 samples")
    press(page, "Data sets")
    page.get_by_role("menuitem", name="Rename this data set").click()
    page.get_by_label("New name").fill("Soy / March")
    page.keyboard.press("Enter")
    expect(page.get_by_role("heading", level=1)).to_have_text("Soy / March")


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
    with page.expect_request("**/upload?*"):  # the data set is deleted while the file is on its way
        page.route("**/upload?*", lambda route: (shutil.rmtree(app.folder / "data/older"), route.continue_()))
        choose(page, "spectra", Path("newer.csv"))
    expect(page.locator(".q-notification")).to_contain_text("It may have been deleted")
    shows(page, "This cannot be shown")
    assert not (app.folder / "data/older").exists()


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
    choose(page, "spectra", Path("S3.csv"))
    shows(page, "already exist: S3.csv")
    press(page, "Replace")
    expect(page.get_by_role("dialog")).to_have_count(0)
    shutil.copy("S3.csv", "batch")
    pd.DataFrame({"sample": names, "fat": np.full(12, 4.321) + np.arange(12)}).to_excel(
        "batch/lab.xlsx", index=False
    )
    choose(page, "spectra", Path("batch"))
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
    expect(page.get_by_role("alert")).to_have_count(1)
    press(page, "Code for a missing value: n.d.")
    expect(page.get_by_role("button", name="Undo Code for a missing value")).to_be_visible()
    expect(page.get_by_role("alert")).to_have_count(0)
    shows(page, "19 samples")
    page.get_by_role("button", name="Reading options").first.click()
    page.get_by_role("textbox", name="Wavelength axis").fill("900-1700")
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
        choose(page, "laboratory", Path(f"batch{first}.xlsx"))
        shows(page, f"{40 - first} samples have spectra but are not in")
    expect(page.get_by_text("have spectra but are not in")).to_have_count(1)
    page.get_by_text("All 20 samples").click()
    expect(page.get_by_text(re.compile("^S40, .*S59$"))).to_be_visible()
