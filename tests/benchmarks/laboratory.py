"""The laboratory: the delay of the watcher, queries on a large record, and the watcher's memory."""

import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
from measuring import best_time, seconds, simulated, table

import calibrant as cb

N_CHANNELS, PER_DAY, N_DAYS, N_FILES = 700, 200, 500, 10_000


def until(condition):
    while not condition():
        time.sleep(0.005)


@contextlib.contextmanager
def watcher_of(lab):
    command = [sys.executable, "-m", "calibrant", "lab", str(lab.folder), "watch"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        try:
            until((lab.folder / "inbox" / "feed").is_dir)
            yield psutil.Process(process.pid)
        finally:
            process.kill()


def new_lab(folder, recipe="pls"):
    """A laboratory with one product, and a function that makes new scans of it."""
    known = simulated(1300, N_CHANNELS)
    lab, rng = cb.Lab(folder), np.random.default_rng(0)
    lab.add_product("feed", cb.run(recipe, known[:300], target="y").model, {"y": (0.2, 0.8)})

    def scans(n, first=1):
        rows = 300 + rng.choice(1000, n, replace=False)
        x = known.data.values[rows] + rng.normal(0, 0.002, (n, N_CHANNELS))
        return cb.Spectra.from_arrays(x, known.axis.values, "nm", range(first, first + n)), known["y"].values[
            rows
        ]

    return lab, scans


def delay(folder):
    rows = []
    for recipe in ("pls", "auto"):
        lab, scans = new_lab(folder / recipe, recipe)
        delays = []
        with watcher_of(lab):
            time.sleep(3)
            for number in range(20):
                scans(1, number)[0].to_csv(lab.folder / "inbox" / "feed" / f"{number}.csv")
                start = time.perf_counter()
                until(lambda n=number, lab=lab: len(list(lab.folder.glob("outbox/*.csv"))) > n)
                delays.append(time.perf_counter() - start)
                time.sleep(0.03 * (number % 4))
        rows.append([f"`{recipe}`", *map(seconds, (np.median(delays), max(delays)))])
    table(["From a complete file to the outbox", "Median", "Longest"], rows)


def queries(folder):
    lab, scans = new_lab(folder / "large")
    dates = pd.date_range("2025-01-01", periods=N_DAYS).strftime("%Y-%m-%d")
    start = time.perf_counter()
    for date in dates:
        spectra, y = scans(PER_DAY)
        lab.measure("feed", spectra, time=date)
        if date in dates[-5:]:
            references = pd.DataFrame({"sample": spectra.samples, "date": date, "y": y})[::5]
            lab.add_references("feed", references)
    storing = (time.perf_counter() - start) / N_DAYS
    calls = {
        f"A day's {PER_DAY} results": lambda: lab.results("feed", since=dates[100], until=dates[100]),
        f"One id on {N_DAYS} days": lambda: lab.results(sample="7"),
        "Control charts of the last 1,000, as HTML": lambda: lab.monitor("feed").render("html"),
        f"Matching {len(references)} reference values": lambda: lab.add_references("feed", references),
        "`verify`": lab.verify,
    }
    rows = [[name, seconds(best_time(call)[0])] for name, call in calls.items()]
    table(
        [f"With {PER_DAY * N_DAYS:,} results", "Time"],
        [[f"Storing {PER_DAY} scans", seconds(storing)], *rows],
    )
    print(f"\nThe database has {(lab.folder / 'laboratory.sqlite').stat().st_size / 1e6:.0f} MB.")


def memory(folder):
    lab, scans = new_lab(folder / "many")
    rows = []
    with watcher_of(lab) as process:
        start = time.perf_counter()
        for first in range(0, N_FILES, 1000):
            header, *lines = scans(1000, first)[0].to_dataframe().round(5).to_csv().splitlines(keepends=True)
            for number, line in enumerate(lines, first):
                (lab.folder / "inbox" / "feed" / f"{number}.csv").write_text(header + line, "utf-8")
            until(lambda: time.sleep(1) or not any((lab.folder / "inbox" / "feed").iterdir()))
            rows.append(
                [
                    f"{first + 1000:,}",
                    f"{process.memory_info().rss / 1e6:.0f} MB",
                    seconds(time.perf_counter() - start),
                ]
            )
    assert len(lab.results()) == N_FILES
    table(["Files", "The watcher's memory", "Time"], rows)


def main(_data, only):
    for part in (delay, queries, memory):
        if not only or part.__name__ in only:
            with tempfile.TemporaryDirectory() as folder:
                part(Path(folder))
