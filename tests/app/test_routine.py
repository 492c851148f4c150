"""Routine analysis in the browser: products, the watched folder, a change of day, and the record."""

import datetime
import os
import re
import shutil
import signal
import struct
import subprocess
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from playwright.sync_api import expect

import calibrant as cb
from browsing import choose, downloaded, open_tab, press, report_of, shows
from support import mixtures, numbered, refused, rescanned, spectra_of, write_table

X, Y = mixtures(80)
# Lets a test move the app to another time zone, and so to another day.
CLOCK = """
import os, signal, time

def next_day(*_):
    os.environ["TZ"] = "EAST-12"
    time.tzset()

signal.signal(signal.SIGUSR1, next_day)
"""


@pytest.fixture(scope="module")
def model():
    return cb.run(["pls"], spectra_of(X[:50], fat=Y[:50]), target="fat").model


@pytest.fixture(scope="module")
def app(start_app):
    return start_app()


@pytest.fixture
def product(app, visit, model, tmp_path, monkeypatch):
    """Add a product, and open it."""
    monkeypatch.chdir(tmp_path)

    def add(name, **settings):
        lab = cb.Lab(app.folder)
        lab.add_product(name, model, **settings)
        return lab, visit(app, f"/routine?model={name}")

    return add


def ids_in(page):
    return page.locator(".sheet tbody td:first-child")


def test_a_stored_day_follows_the_language_and_its_replicates_are_averaged_when_asked(product):
    x = X[:4].copy()
    x[3] += np.sin(np.arange(x.shape[1]))
    _lab, page = product("averaged")
    choose(page, "scans", write_table(Path("day.csv"), x, samples=["A_1", "A_2", "Delete", "odd"]))
    shows(page, "A_1, A_2 are replicate scans")
    expect(page.locator(".screen")).not_to_contain_text(re.compile("id.pattern"))
    reason = page.locator(".sheet tr", has_text="odd").locator("td").last
    expect(reason).to_have_text(re.compile(r"^\s*[ -~²]+\s*$"))

    press(page, "中文")
    shows(page, "同一样品")
    expect(reason).to_contain_text("光谱")
    expect(ids_in(page)).to_have_text(["A_1", "A_2", "Delete", "odd"])

    press(page, "English")
    press(page, "Average the replicates")
    expect(ids_in(page)).to_have_text(["A", "A_2", "Delete", "odd"])
    expect(page.locator(".sheet tr", has_text="withdrawn")).to_contain_text("A_2")
    expect(page.get_by_role("button", name="Average the replicates")).to_have_count(0)

    trucks = [f"TRUCK_{number}" for number in range(1, 5)]
    choose(page, "scans", write_table(Path("trucks.csv"), X[60:64], samples=trucks))
    expect(ids_in(page).filter(has_text="TRUCK")).to_have_text(trucks)


def test_a_rejected_file_is_measured_after_its_remedy(product):
    lab, page = product("resampled")
    fine = write_table(Path("fine.csv"), X[60:63].repeat(2, axis=1), wavelength=999.5 + np.arange(120))
    choose(page, "scans", fine)
    press(page, "Resample")
    shows(page, "Resample: yes")
    expect(ids_in(page)).to_have_count(3)
    expect(page.locator(".notice.error")).to_have_count(0)

    Path("junk.csv").write_text("hello\n", "utf-8")
    with refused("nothing_predicted"):
        lab.measure("resampled", "junk.csv")
    page.reload()
    press(page, "Wavelength axis: none")
    shows(page, "Nothing was changed")
    assert lab.products["resampled"].options == {"resample": True}


def test_one_result_is_found_given_a_reference_value_and_withdrawn(product):
    lab, page = product("typed")
    for day in (3, 4):
        lab.measure("typed", spectra_of(X[50 + day : 52 + day], samples=["cup-a", "bag"]), f"2025-03-0{day}")
    shows(page, "There are no results yet today")
    page.get_by_label("Search all days").fill("CUP")
    expect(page.locator(".sheet tbody td:nth-child(2)")).to_contain_text(["2025-03-04", "2025-03-03"])

    def references():
        return lab.results("typed", "cup-a")["fat_reference"].tolist()

    page.get_by_role("button", name="cup-a").last.press("Enter")
    field = page.get_by_role("textbox", name="fat")
    field.fill("1,234")
    field.press("Enter")
    expect(page.get_by_role("dialog").get_by_role("alert")).to_contain_text("Enter a number")
    field.fill("4,5")
    field.press("Enter")
    expect(page.locator(".sheet")).to_contain_text("Reference")
    assert references() == pytest.approx([4.5, np.nan], nan_ok=True)

    expect(page.get_by_role("dialog")).to_have_count(0)
    press(page, "cup-a")
    field.fill("5.4")
    page.get_by_role("radio", name="a correction").click()
    page.get_by_role("textbox", name="Reason").fill("swapped digits")
    press(page, "Save")
    expect(page.get_by_role("dialog")).to_have_count(0)
    expect(page.locator(".sheet tbody tr").last.get_by_role("cell", name="5.4", exact=True)).to_be_visible()
    assert references()[0] == 5.4

    press(page, "cup-a")
    shows(page, "swapped digits")
    press(page, "Withdraw the result")
    page.get_by_role("dialog", name="Withdraw the result").get_by_label("Reason").fill("the wrong cup")
    page.keyboard.press("Enter")
    shows(page, "1 withdrawn")
    assert lab.results("typed", "cup-a")["status"].tolist() == ["withdrawn", "ok"]


def test_limits_an_alarm_a_validation_and_the_versions(app, product):
    lab, page = product("drifting")
    open_tab(page, "Model")
    page.get_by_label("Upper limit of fat").fill("5")
    press(page, "Save")
    shows(page, "Specification limits: fat")
    lab.measure("drifting", spectra_of(X[50:], samples=numbered(30)))
    assert set(lab.results("drifting")["specification"][Y[50:] > 5.2]) == {"fail"}

    pd.DataFrame({"sample": numbered(30), "Fett": Y[50:] + 1}).to_csv("values.csv", index=False)
    open_tab(page, "Checks")
    choose(page, "laboratory", Path("values.csv"))
    shows(page, "name it with “Titles of the columns”")
    page.get_by_text("Titles of the columns", exact=True).click()
    page.get_by_role("textbox", name="fat").fill("Fett")
    choose(page, "laboratory", Path("values.csv"))
    shows(page, "30 of 30 rows were matched")
    press(page, "Validate")
    page.get_by_label("Largest bias").fill("0.5")
    press(page, "Validate")
    expect(report_of(page)).to_contain_text("Not accepted")
    expect(report_of(page)).not_to_contain_text(re.compile("calibrant |--"))

    page.goto(f"{app.root}/routine")
    expect(page.get_by_role("row", name="drifting")).to_contain_text(re.compile(r"alarm\s*30"))
    press(page, "Charts")
    page.get_by_role("tab", name="Results by date").click()
    numbers = pd.read_csv(downloaded(page, "Download fat by date", "CSV"), encoding="utf-8-sig")
    assert np.isin((Y[50:] + 1).round(6), numbers.select_dtypes(float).to_numpy().round(6)).all()

    lab.adjust("drifting")
    open_tab(page, "Model")
    press(page, "Use version 1 again")
    page.get_by_label("Reason").fill("the reference method was at fault")
    page.keyboard.press("Enter")
    shows(page, "model version 3")
    assert lab.model("drifting").sha256 == lab.model("drifting", 1).sha256

    press(page, "Make a data set")
    shows(page, "30 scans · 60 points")


def test_a_transfer_makes_a_product_for_the_other_instrument(product):
    lab, page = product("first")
    other = 1.05 * X + 0.02
    open_tab(page, "Model")
    press(page, "Transfer")
    choose(page, "source", write_table(Path("here.csv"), X[:12]))
    choose(page, "destination", write_table(Path("there.csv"), other[:12]))
    page.get_by_role("dialog").get_by_role("button", name="Transfer").click()
    press(page, "Continue")
    press(page, "Use")
    expect(page.get_by_role("heading", level=1)).to_have_text("first 2")
    assert np.abs(lab.measure("first 2", spectra_of(other[60:]))["fat"] - Y[60:]).max() < 0.1


def save_spc(path, values, when):
    """One spectrum from 1000 to 1118 nm, with the time of the scan in the header."""
    date = when.year << 20 | when.month << 16 | when.day << 11 | when.hour << 6 | when.minute
    header = struct.pack("<BBxbIddIBB2xI", 0, 0x4B, -128, len(values), 1000, 1118, 1, 3, 2, date)
    path.write_bytes(header.ljust(512, b"\0") + struct.pack("<xb30x", -128) + values.astype("<f4").tobytes())


def test_an_instrument_s_binary_files_arrive_over_a_change_of_day(start_app, visit, model, tmp_path):
    """Each day has the cups 1 to 3, of other samples, and each cup is scanned twice."""
    (tmp_path / "sitecustomize.py").write_text(CLOCK, "utf-8")
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    app = start_app(os.environ | {"PYTHONPATH": paths, "TZ": "WEST+12"})
    lab = cb.Lab(app.folder)
    lab.add_product("feed", model, id_pattern=r"(.+)_\d")
    page = visit(app, "/routine")
    page.get_by_role("switch").click()
    press(page, "feed")
    inbox, scans = app.folder / "inbox" / "feed", rescanned(X[60:66], 2)
    today = page.get_by_role("heading", name="Today")

    for day, hours in enumerate((-12, 12)):
        now = datetime.datetime.now(datetime.timezone(datetime.timedelta(hours=hours)))
        expect(today).to_have_text(f"Today, {now:%Y-%m-%d}")
        expect(ids_in(page)).to_have_count(0)
        (inbox / f"day{day}").mkdir(parents=True)
        for scan in range(6):
            save_spc(
                inbox / f"day{day}" / f"cup{scan // 2 + 1}_{scan % 2 + 1}.spc", scans[6 * day + scan], now
            )
        expect(page.locator(".sheet tbody td:nth-child(4)")).to_have_text(["2"] * 3)
        app.process.send_signal(signal.SIGUSR1)

    results = (
        lab.results("feed").assign(day=lambda table: table["time"].dt.date).sort_values(["day", "sample"])
    )
    assert results["sample"].tolist() == ["cup1", "cup2", "cup3"] * 2
    assert np.abs(results["fat"] - Y[60:66]).max() < 0.1
    press(page, "All products")
    expect(page.get_by_role("row", name="feed").get_by_role("cell").nth(2)).to_have_text("3")
    page.get_by_role("switch").click()
    while "watch" in (app.folder / "app.yaml").read_text("utf-8"):
        time.sleep(0.1)


def test_the_workbooks_open_in_libreoffice_with_their_numbers_and_text(product, model, tmp_path):
    if not (program := shutil.which("soffice")):
        pytest.skip("LibreOffice is not on the PATH")
    ids = ["=1+1", "007", "样品 3"]
    lab, page = product("sheets", specifications={"fat": (None, 20)})
    lab.measure("sheets", spectra_of(X[60:63], samples=ids))
    with page.expect_download() as download:
        press(page, "Download the results sheet")
    download.value.save_as("results.xlsx")
    table = cb.grid({"steps": [{"one_of": [None, "snv"]}, "pls"]}, spectra_of(X, fat=Y), target="fat")
    Path("table.xlsx").write_bytes(*table.render("excel").values())

    every_sheet = "csv:Text - txt - csv (StarCalc):44,34,76,1,,0,false,true,false,false,false,-1"
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [program, profile, "--headless", "--convert-to", every_sheet, "results.xlsx", "table.xlsx"]
    subprocess.run(command, check=True, capture_output=True, timeout=120)
    sheet = pd.read_csv("results-Results.csv", dtype={"sample": str})
    assert sheet["sample"].tolist() == ids
    assert np.abs(sheet["fat"] - Y[60:63]).max() < 0.1
    assert set(sheet["specification"]) == {"pass"}
    assert model.sha256 in Path("results-Model.csv").read_text("utf-8")
    assert any("SNV" in path.read_text("utf-8") for path in Path().glob("table-*.csv"))
