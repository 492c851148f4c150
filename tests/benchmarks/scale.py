"""How time and memory grow, what a second core gives, and how quickly the command starts."""

import subprocess
import sys
from pathlib import Path

from measuring import best_time, in_new_process, published, seconds, table

import calibrant as cb

WARM = "cb.run('spxy-uve-cars-pls', simulated(300, 50), target='y')"
RUN = "cb.run('spxy-uve-cars-pls', spectra, target='y')"
HEADER = ["Task", "Data", "Time", "Peak memory of the process"]


def measured(task, n, p, call):
    time, memory = in_new_process(f"{WARM}; spectra = simulated({n}, {p})", call)
    return [task, f"{n:,} x {p:,}", seconds(time), f"{memory:,.0f} MB"]


def growth():
    for n, p in [(20_000, 500), (100_000, 200)]:
        for name in ("kennard_stone", "spxy"):
            yield measured(f"`{name}`, 75%", n, p, f"cb.split(spectra, {name!r}, 'y')")
    for count in (1000, 10_000):
        step = {"pls": {"cv": {"monte_carlo": {"n_splits": count}}}}
        yield measured(f"PLS, {count:,} MC-CV splits", 500, 700, f"cb.fit({step}, spectra, 'y')")
    for n, p in [(500, 700), (500, 7000), (5000, 700)]:
        yield measured("`spxy-uve-cars-pls`", n, p, RUN)


def two_cores(data, n_splits):
    """Each in a new process, so that starting the workers is counted."""
    recipe = cb.Recipe.load("spxy-uve-cars-pls")
    setup = (
        f"{WARM}; from measuring import published; spectra = published({str(data)!r}, 'tablets_1', 'assay')"
    )
    steps = [step.to_plain() for step in recipe.steps]
    run = {
        "split": "spxy",
        "steps": steps,
        "validate": {"monte_carlo": {"n_splits": n_splits}},
        "target": "y",
    }
    one, two = (
        min(in_new_process(setup, f"cb.run({run}, spectra, jobs={jobs})")[0] for _ in range(2))
        for jobs in (1, 2)
    )
    spectra = published(data, "tablets_1", "assay")
    same = cb.run(run, spectra).to_dict() == cb.run(run, spectra, jobs=2).to_dict()
    print(f"\nTwo jobs: {seconds(two)} against {seconds(one)}, {one / two:.2f}x; the same result: {same}")


def start_up():
    ours, theirs = (
        best_time(lambda command=command: subprocess.run(command, capture_output=True, check=True))[0]
        for command in (
            [Path(sys.executable).with_name("calibrant"), "--help"],
            [sys.executable, "-c", "import xarray"],
        )
    )
    print(f"\ncalibrant --help: {seconds(ours)}; import xarray: {seconds(theirs)}")


def main(data, only):
    if not only or "growth" in only:
        table(HEADER, growth())
    if "largest" in only:
        table(HEADER, [measured("`spxy-uve-cars-pls`", 5000, 7000, RUN)])
    if not only or "jobs" in only:
        two_cores(data, 65)
        two_cores(data, 130)
        start_up()
