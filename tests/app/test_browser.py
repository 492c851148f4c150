"""The app in Chromium, as its users go through it."""

import json
import os
import re
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest
from playwright.sync_api import expect

import calibrant as cb
from browsing import choose, downloaded, drag, open_tab, pick, press, report_of, shows
from support import mixtures, spectra_of

FIXTURES = Path(__file__).parents[1] / "fixtures"
HOSTILE = "<img src=x onerror=alert(1)>{{7*7}}${7*7}"
PLUGIN = '''
import attrs
import calibrant as cb

@attrs.frozen(kw_only=True)
class Doubling(cb.Rowwise):
    """Multiply each spectrum.

    Attributes:
        factor: by how much.
    """

    name = "doubling"
    factor: cb.Positive = 2.0

    def transform(self, data):
        return attrs.evolve(data, x=data.x * self.factor)

@cb.hookimpl
def calibrant_preprocessors():
    return [Doubling]
'''


def test_from_scans_and_a_workbook_to_a_results_sheet_and_an_adjusted_model(start_app, visit, laboratory):
    app = start_app()
    page = visit(app)
    expect(page.get_by_text("Drop spectra here")).to_be_visible()
    page.wait_for_function("window.did_handshake")
    drag(page, "new", laboratory / "scans")
    expect(page.get_by_role("alert")).to_contain_text(re.compile("broken.spc.*truncated", re.S))
    choose(page, "laboratory", laboratory / "lab.xlsx")
    shows(page, "has no spectrum: S99")
    shows(page, "72 scans of 36 samples")

    point = page.get_by_role("img", name="Influence plot").locator(".point").first
    point.hover(force=True)
    name = page.locator(".hovertext tspan").first.text_content()
    point.click(force=True)
    shows(page, f"Exclude {name}?")
    page.get_by_label("Reason").fill("a bubble")
    page.keyboard.press("Enter")
    shows(page, "71 scans of 36 samples")

    press(page, "Next: calibrate")
    expect(page.get_by_role("checkbox", name="fat")).to_be_checked()
    press(page, "Start calibrating")
    expect(report_of(page)).to_contain_text("Good model: fat")
    expect(report_of(page).get_by_role("img", name="Predicted against reference")).to_be_in_viewport(
        ratio=0.9
    )
    for kind, start in (("PDF", b"%PDF"), ("SVG", b"<?xml"), ("TIFF", b"II*")):
        assert downloaded(page, "Download Predicted against reference", kind).read_bytes().startswith(start)
    for tab in page.get_by_role("tab").all():
        tab.click()
        expect(tab).to_have_attribute("aria-selected", "true")
        expect(report_of(page)).not_to_contain_text(re.compile("`|calibrant [a-z]| --[a-z]"))
    page.get_by_role("tab", name="Files and versions").click()
    expect(report_of(page)).to_contain_text(f"{name} (a bubble)")

    press(page, "Use for new scans")
    page.get_by_label("Name of the product").fill("Soy meal")
    page.keyboard.press("Enter")
    choose(page, "scans", laboratory / "today")
    expect(page.locator(".sheet tbody tr")).to_have_count(14)
    expect(page.locator(".notice.error")).to_contain_text(re.compile("broken.spc.*truncated", re.S))
    with page.expect_download() as download:
        press(page, "Download the results sheet")
    with download.value.path().open("rb") as file:
        header, *rows = openpyxl.load_workbook(file)["Results"].values
    sheet = pd.DataFrame(rows, columns=header).set_index("sample")
    truth = pd.read_excel(laboratory / "later.xlsx", index_col="Sample", engine="openpyxl")["fat"] - 1
    assert np.abs(sheet["fat"][truth.index] - truth).max() < 0.1
    assert (
        float(page.locator(".sheet tr", has_text="S40").locator("td").nth(4).text_content())
        == sheet.loc["S40", "fat"]
    )

    open_tab(page, "Checks")
    choose(page, "laboratory", laboratory / "later.xlsx")
    shows(page, "14 of 14 rows were matched")
    open_tab(page, "Charts")
    expect(report_of(page)).to_contain_text("adjust the model")
    press(page, "Adjust the model")
    press(page, "Adjust")
    expect(report_of(page)).to_contain_text(re.compile(r"adding (1\.0|0\.9)"))
    press(page, "Back to the model")
    shows(page, "model version 2")


def test_a_chain_with_a_plugin_s_step_a_second_tab_and_a_restart(start_app, visit, tmp_path):
    (tmp_path / "doubling.py").write_text(PLUGIN, "utf-8")
    (info := tmp_path / "doubling-1.dist-info").mkdir()
    (info / "METADATA").write_text("Metadata-Version: 2.1\nName: doubling\nVersion: 1\n", "utf-8")
    (info / "entry_points.txt").write_text("[calibrant]\ndoubling = doubling\n", "utf-8")
    paths = os.pathsep.join(filter(None, [str(tmp_path), os.environ.get("PYTHONPATH")]))
    app = start_app(os.environ | {"PYTHONPATH": paths})
    page = visit(app)
    press(page, "Try the example")
    press(page, "Next: calibrate")
    other = visit(app)
    press(other, "Calibrate")

    page.get_by_role("radio", name="Custom steps").click()
    press(page, "Add preprocessing")
    page.get_by_role("menuitem", name="doubling Multiply each spectrum.").click()
    page.get_by_label("factor").fill("-1")
    expect(page.locator(".q-field", has_text="Factor").get_by_role("alert")).to_contain_text(
        "a number above 0"
    )
    page.get_by_label("factor").fill("3")
    expect(page.get_by_role("img", name="After SNV + doubling").locator(".js-line").first).to_be_attached()
    expect(other.get_by_label("factor")).to_have_value("3")

    area = page.get_by_role("img", name="Spectra").locator(".nsewdrag")
    area.scroll_into_view_if_needed()
    box = area.bounding_box()
    page.mouse.move(box["x"] + box["width"] / 4, box["y"] + 60)
    page.mouse.down()
    page.mouse.move(box["x"] + box["width"] * 3 / 4, box["y"] + 60, steps=4)
    page.mouse.up()
    low, high = map(float, re.findall(r"\d+", page.locator(".tag").first.text_content())[:2])
    assert (low, high) == pytest.approx((900, 1000), abs=12)  # the middle half of 850 to 1048

    for tab in (page, other):
        tab.close()
    app.stop()
    app.start()
    page = visit(app)
    press(page, "Next: calibrate")
    expect(page.get_by_label("factor")).to_have_value("3")
    press(page, "Start calibrating")
    shows(page, "Use for new scans")
    result = json.loads((app.folder / "runs/fat-snv-doubling-pls/result.json").read_bytes())
    assert result["targets"]["fat"]["selected"] == np.arange(low, high + 1, 2).tolist()
    page.get_by_text("Equivalent command").click()
    assert shlex.split(page.locator(".code").first.text_content())[:2] == ["calibrant", "run"]

    press(page, "Calibrate")
    page.get_by_role("radio", name="A standard recipe").click()
    shows(page, "Number of iterations: 50")
    expect(page.get_by_role("combobox", name="Test set")).to_have_value("SPXY")
    pick(page, "Test set", "Kennard-Stone")
    expect(page.get_by_label("Size of the calibration set")).to_have_value("")
    page.get_by_label("Size of the calibration set").fill("100")
    pick(page, "Recipe", "PLS · SPXY")
    shows(page, "Your choice here replaces")
    page.get_by_role("radio", name="Automatic").click()
    expect(page.get_by_label("Size of the calibration set")).to_have_value("100")
    press(page, "Start calibrating")
    press(page, "Cancel")
    shows(page, "stopped before it finished")
    assert (
        cb.Recipe.load(app.folder / "runs/fat-auto/fat-auto.yaml").split.to_plain()["kennard_stone"][
            "train_size"
        ]
        == 100
    )

    press(page, "Results")
    expect(page.get_by_role("row", name="fat-auto")).to_contain_text(
        re.compile(r"Automatic · Kennard-Stone\s*stopped")
    )
    press(page, "Delete fat-auto")
    press(page, "Cancel")
    expect(page.get_by_role("dialog")).to_have_count(0)
    assert (app.folder / "runs/fat-auto").exists()
    press(page, "Delete fat-auto")
    press(page, "Delete")
    expect(page.get_by_role("link", name="fat-auto")).to_have_count(0)
    assert not (app.folder / "runs/fat-auto").exists()


def test_a_dropped_table_by_keyboard_in_chinese_with_text_that_stays_text(start_app, visit, tmp_path):
    x, y = mixtures()
    ids = [HOSTILE, *(f"样品{chr(0x4E00 + n)}" for n in range(39))]
    spectra_of(x, samples=ids, unit="unknown", **{HOSTILE: y}).to_csv(tmp_path / "a.csv")
    app = start_app()
    page = visit(app)
    transfer = page.evaluate_handle(
        "text => { const t = new DataTransfer(); t.items.add(new File([text], '{{7}} & $a.csv')); return t }",
        (tmp_path / "a.csv").read_text("utf-8"),
    )
    page.locator(".drop").dispatch_event("drop", {"dataTransfer": transfer})
    shows(page, "{{7}} & $a.csv")

    page.locator(".line", has_text="state the unit").get_by_role("button", name="Change").last.press("Enter")
    page.get_by_role("combobox", name="Unit of the axis").press("Enter")
    page.get_by_role("option", name="cm-1").click()
    page.get_by_role("button", name="Apply").press("Enter")
    shows(page, "1118 cm-1")

    page.get_by_label("Search").fill("onerror")
    expect(page.locator("tbody tr")).to_have_count(1)
    page.get_by_role("button", name="Exclude").press("Enter")
    expect(page.get_by_role("dialog").get_by_role("heading")).to_have_text(f"Exclude {HOSTILE}?")
    expect(page.get_by_label("Reason")).to_be_focused()
    page.keyboard.type(HOSTILE)
    page.keyboard.press("Enter")
    shows(page, "Restore")
    expect(page.get_by_text(HOSTILE, exact=True).first).to_be_visible()
    assert not page.locator("img").count()

    press(page, "中文")
    page.get_by_role("link", name="建模", exact=True).click()
    expect(page.get_by_role("checkbox", name=HOSTILE)).to_be_checked()
    page.get_by_role("radio", name="自定义步骤").click()
    page.get_by_role("button", name="开始建模").press("Enter")
    expect(report_of(page)).to_contain_text(f"{HOSTILE} 的")
    assert not page.locator("img").count()
    assert page.evaluate("document.documentElement.scrollWidth <= innerWidth")


def test_a_reading_error_has_a_button_for_each_remedy(start_app, visit, tmp_path):
    x, y = mixtures()
    np.savetxt(tmp_path / "bare.csv", np.c_[x, 100 + y], delimiter=",")
    page = visit(start_app())
    page.wait_for_function("window.did_handshake")
    choose(page, "new", tmp_path / "bare.csv")
    alert = page.get_by_role("alert")
    expect(alert).to_contain_text(re.compile("values: last column”.*values: none”"))
    expect(alert.get_by_role("button", name="values: none")).to_be_visible()
    alert.get_by_role("button", name="values: last column").click()
    shows(page, "Found in the files of spectra: y.")
    expect(alert).to_have_count(0)


def test_a_workspace_of_format_2_opens_with_its_edits_reports_and_results(start_app, visit):
    app = start_app(archive=FIXTURES / "workspace-2.zip")
    page = visit(app)
    shows(page, "a bubble")
    expect(page.get_by_role("button", name="Undo meat001")).to_be_visible()
    page.goto(f"{app.root}/results")
    press(page, "fat-snv-pls")
    assert downloaded(page, "Download Predicted against reference", "PDF").read_bytes().startswith(b"%PDF")
    press(page, "Routine")
    press(page, "mince")
    shows(page, "model version 2")
    page.goto(f"{app.root}/result?folder=routine/mince/checks/validate-2027-01-04")
    expect(report_of(page)).to_contain_text("RMSEP")


def test_a_workspace_of_format_1_opens_with_its_results_sheets_checks_and_runs(start_app, visit):
    app = start_app(archive=FIXTURES / "workspace-1.zip")
    page = visit(app)
    press(page, "Routine")
    press(page, "mince")
    for text in ("2.9 (2.4 to 3.6)", "Resample: yes", "broken.spc"):
        shows(page, text)
    page.get_by_role("button", name="Show the last results").click()
    expect(page.locator(".sheet tbody td:first-child")).to_have_text(["R1", "R2"])
    for end in ("From", "To"):
        page.get_by_label(end, exact=True).fill("2026-01-05")
    expect(page.locator(".sheet tbody tr")).to_have_count(7)
    page.get_by_text("Results sheets of the earlier version").click()
    press(page, "2026-01-05")
    with page.expect_download() as download:
        press(page, "results.xlsx")
    old_sheet = app.folder / "routine/mince/results/2026-01-05/results.xlsx"
    assert download.value.path().read_bytes() == old_sheet.read_bytes()
    press(page, "Back to the model")
    press(page, "Samples for reference analysis")
    shows(page, "The file is ready")
    page.goto(f"{app.root}/results")
    press(page, "fat-pls")
    with page.expect_popup() as report:
        press(page, "Open the report")
    expect(report.value.locator("body")).to_contain_text("This report was shortened")
