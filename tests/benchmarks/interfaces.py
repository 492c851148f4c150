"""Every command, and the app from a click to its result, on all cores and on a small and a large real set.

Words choose `commands` or `app`, or single commands. The app needs Chromium.
"""

import contextlib
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from baselines import SETS, real
from commands import Side
from measuring import seconds, table

PLAIN_SCRIPT = """
import pandas as pd
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import cross_val_predict
data = pd.read_csv("all.csv", index_col=0)
y = data.pop("y")
pd.Series(cross_val_predict(PLSRegression(10), data.drop(columns="class"), y, cv=10)).to_csv("plain.csv")
"""
MODEL = "model/model.calibrant"
COMMANDS = {
    "inspect": "inspect all.csv",
    "explore": "explore all.csv --out explored",
    "outliers": "outliers all.csv --target y --out screened",
    "preprocess": "preprocess all.csv --steps [snv] --out snv.csv",
    "split": "split all.csv --method spxy --target y --out split.csv",
    "run pls": "run pls old.csv --target y --out model",
    "run spxy-cars-pls": "run spxy-cars-pls all.csv --target y --out cars",
    "run with figures": "run spxy-cars-pls all.csv --target y --out figures --figures pdf",
    "run auto": "run auto all.csv --target y --out auto",
    "grid paper": "grid paper all.csv --target y --out grid",
    "compare": "compare spxy-pls spxy-cars-pls --data all.csv --target y --out compared",
    "predict": f"predict {MODEL} new.csv --out predicted.csv",
    "validate": f"validate {MODEL} new.csv --out validated",
    "monitor": f"monitor {MODEL} new.csv --out monitored",
    "suggest": f"suggest {MODEL} new.csv --out suggested.csv",
    "adjust": f"adjust {MODEL} moved.csv --out adjusted.calibrant",
    "transfer": f"transfer {MODEL} --source standards.csv --destination moved.csv --out moved.calibrant",
    "export": f"export {MODEL} --out coefficients.csv",
}
ENOUGH = 6  # seconds; a slower command is timed once


def write_files(given, folder):
    new = given[1::2]
    moved = new[:20].with_values(1.02 * np.asarray(new[:20]))
    for name, part in {
        "all": given,
        "old": given[::2],
        "new": new,
        "standards": new[:20],
        "moved": moved,
    }.items():
        part.to_dataframe().to_csv(folder / f"{name}.csv", float_format="%.7g")


def median_time(side, arguments):
    """The first call may compile, so it counts only if it is slow."""
    first = side.time(arguments)
    return (
        first
        if first > 3 * ENOUGH
        else statistics.median(side.time(arguments) for _ in range(1 if first > ENOUGH else 3))
    )


def command_times(given, folder, only):
    side, python = (
        Side(Path(sys.executable).with_name("calibrant"), folder),
        Side(Path(sys.executable), folder / "x"),
    )
    python.folder = folder
    write_files(given, folder)
    for name in ("run pls", "run spxy-cars-pls"):
        side.time(COMMANDS[name].split())
    yield "a plain script: read, PLS, 10 folds", median_time(python, ["-c", PLAIN_SCRIPT])
    for name, command in COMMANDS.items():
        if not only or only & set(name.split()):
            yield f"`{name}`", median_time(side, command.split())


def app_times(given, folder):
    sys.path.insert(0, str(Path(__file__).parents[1]))
    from playwright.sync_api import sync_playwright

    from app.conftest import App
    from browsing import choose, open_tab, press, report_of

    times = {}

    @contextlib.contextmanager
    def timing(name):
        start = time.perf_counter()
        yield
        times[name] = time.perf_counter() - start

    def appears(element):
        """Playwright's own waiting polls too seldom."""
        while not element.first.is_visible():
            time.sleep(0.05)

    folder.mkdir()
    write_files(given, folder)
    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        with timing("starting"):
            app = App(folder / "workspace")
            page.goto(app.address)
            page.wait_for_function("window.did_handshake")
        try:
            with timing("from a table to its plots"):
                choose(page, "new", folder / "old.csv")
                appears(page.get_by_role("img", name="Influence plot").locator(".point"))
            for method in ("Automatic", "Custom steps"):
                page.goto(f"{app.root}/calibrate")
                page.get_by_role("radio", name=method).click()
                page.wait_for_timeout(3000)
                with timing(f"calibrating: {method.lower()}"):
                    press(page, "Start calibrating")
                    appears(report_of(page).get_by_role("img", name="Predicted against reference"))
            press(page, "Use for new scans")
            page.get_by_label("Name of the product").fill("product")
            page.keyboard.press("Enter")
            page.wait_for_timeout(3000)
            with timing("measuring"):
                choose(page, "scans", folder / "new.csv")
                appears(page.locator(".sheet tbody tr"))
            with timing("control charts"):
                open_tab(page, "Charts")
                appears(report_of(page).get_by_role("img"))
        finally:
            app.stop()
    return times.items()


def main(data, only):
    sets = [real(data, name) for name in SETS]
    names = [f"{name}, {len(given)} x {given.shape[1]}" for name, given in zip(SETS, sets, strict=True)]
    parts = {
        "Command": lambda given, folder: command_times(given, folder, set(only) - {"commands"}),
        "In the app, on half of the samples": app_times,
    }
    for (title, measure), is_wanted in zip(
        parts.items(), (only != ["app"], not only or "app" in only), strict=True
    ):
        if is_wanted:
            with tempfile.TemporaryDirectory() as folder:
                small, large = (dict(measure(given, Path(folder, str(len(given))))) for given in sets)
            table([title, *names], ([name, seconds(small[name]), seconds(large[name])] for name in small))
