"""Every step and every workflow with its defaults, and how its time grows with the rows and the points.

Words choose the tasks. The spectra are real soil spectra, of which each size takes some rows and points.
"""

import functools
import tempfile
import time
from pathlib import Path

import numpy as np
from measuring import seconds, table

import calibrant as cb
from calibrant.catalogue import parameters, registry

ROWS, POINTS = 200, 700
QUICK = 0.3  # seconds; a quicker call is repeated
TOO_SLOW_TO_GROW = 2  # seconds; a slower task is not tried on ten times the data
KINDS = ("preprocessor", "selector", "model", "splitter")
RECIPE = {"steps": ["snv", "pls"], "target": "y"}


@functools.cache
def spectra(folder, n_rows, n_points, seed=0):
    """Each row mixes two soils, so that any number of different spectra can be had."""
    soil = cb.read(Path(folder, "soil.csv"))
    x, y = np.asarray(soil), soil.properties["nt"]
    x, y = x[np.isfinite(y)], y[np.isfinite(y)]
    rng = np.random.default_rng(seed)
    (first, second), share = rng.integers(len(x), size=(2, n_rows)), rng.uniform(0.6, 1, n_rows)
    axis = np.linspace(*soil.axis.values[[0, -1]], n_points)
    mixed = share[:, None] * x[first] + (1 - share[:, None]) * x[second]
    values = np.array([np.interp(axis, soil.axis.values, row) for row in mixed])
    values += rng.normal(0, 1e-4 * x.std(), values.shape)
    target = share * y[first] + (1 - share) * y[second]
    classes = np.where(target > np.median(target), "high", "low")
    ids = [f"{'SN'[seed]}{number}" for number in range(n_rows)]
    return cb.Spectra.from_arrays(values, axis, "nm", ids, {"y": target, "class": classes})


def step_task(entry):
    is_classifier = "regression" not in getattr(entry.item(), "tasks", ["regression"])
    target = "class" if is_classifier else "y"

    def prepare(make):
        given = make()
        if entry.kind == "splitter":
            return lambda: (given.cache.clear(), cb.split(given, entry.name, target))
        return lambda: (given.cache.clear(), cb.fit([entry.name], given, target))

    return prepare


def workflow_tasks(folder):
    def on_data(call):
        return lambda make: functools.partial(lambda given: (given.cache.clear(), call(given)), make())

    def on_new_samples(call):
        def prepare(make):
            model, new = cb.run(RECIPE, make(n_rows=ROWS)).model, make(seed=1)
            return lambda: (new.cache.clear(), call(model, new))

        return prepare

    def saved(**options):
        return lambda make: functools.partial(cb.run(RECIPE, make()).save, folder, **options)

    return {
        "explore": on_data(cb.explore),
        "outliers": on_data(lambda given: cb.outliers(given, target="y")),
        "sample_table": on_data(cb.sample_table),
        **{
            f"run {name}": on_data(lambda given, name=name: cb.run(name, given, target="y"))
            for name in ("pls", "spxy-cars-pls", "spxy-uve-spa-mlr", "auto")
        },
        "grid paper": on_data(lambda given: cb.grid("paper", given, target="y")),
        "compare": on_data(lambda given: cb.compare(["pls", RECIPE], given, target="y")),
        "save": saved(),
        "save figures": saved(figures="pdf"),
        "predict": on_new_samples(cb.predict),
        "predict summary": on_new_samples(lambda model, new: cb.predict(model, new, summary=True)),
        "validate": on_new_samples(cb.validate),
        "monitor": on_new_samples(cb.monitor),
        "suggest": on_new_samples(cb.suggest),
        "adjust": on_new_samples(cb.adjust),
        "transfer": on_new_samples(
            lambda model, new: cb.transfer(model, new[:20], new[:20].with_values(1.02 * np.asarray(new[:20])))
        ),
    }


def timed(call):
    """The first call may compile or import, so a quick one is timed again."""
    times = []
    while not times or (len(times) < 2 and times[0] < 20 * QUICK) or sum(times) < QUICK:
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return min(times)


def row(data, name, prepare):
    def at(rows, points):
        return timed(prepare(lambda n_rows=rows, seed=0: spectra(data, n_rows, points, seed)))

    try:
        usual = at(ROWS, POINTS)
        if usual > TOO_SLOW_TO_GROW:
            return [name, seconds(usual), "", ""]
        larger = (at(10 * ROWS, POINTS), at(ROWS, 10 * POINTS))
    except cb.CalibrantError as error:
        return [name, error.code, "", ""]
    return [name, seconds(usual), *(f"{taken / usual:.1f}x" for taken in larger)]


def main(data, only):
    entries = [each for each in registry().of(*KINDS) if not any(p.required for p in parameters(each.item))]
    with tempfile.TemporaryDirectory() as folder:
        tasks = {f"{each.kind} {each.name}": step_task(each) for each in entries}
        tasks |= {f"workflow {name}": task for name, task in workflow_tasks(folder).items()}
        chosen = {name: task for name, task in tasks.items() if not only or set(only) & set(name.split())}
        header = ["Task", f"{ROWS} x {POINTS}", "Ten times the rows", "Ten times the points"]
        table(header, (row(data, name, task) for name, task in chosen.items()))
