"""`auto` on the test rows of the public sets, beside plain PLS and the first release's `auto`."""

import functools
import itertools
import json
import time
from pathlib import Path

import numpy as np
from measuring import seconds, simulated, table

import calibrant as cb

PUBLISHED = {"tecator": "fat", "wheat_kernels": "protein", "tablets_1": "assay", "soil": "nt"}
FEW, N_DRAWS, MIN_TEST_SAMPLES = (15, 25, 40), 5, 10


def score(steps, spectra, target, group=None, task="regression"):
    """The RMSEP, or the accuracy, on the set's own test rows."""
    sets = spectra.properties.get("set", np.where(np.arange(len(spectra)) < 172, "cal", "test"))
    model = cb.fit(steps, spectra.isel(sample=sets == "cal"), target, group=group, task=task)
    test = spectra.isel(sample=sets == "test")
    predicted, reference = model.predict(test)["predicted"].values[:, 0], test.properties[target]
    if task == "classification":
        return np.mean(predicted == reference)
    return np.sqrt(np.nanmean((predicted - reference) ** 2))


def on_the_bank(folder, auto):
    released = json.loads(Path(folder, "bank/released.json").read_text("utf-8"))["auto"]
    rows = {"regression": [], "classification": []}
    for entry in json.loads(Path(folder, "bank/index.json").read_text("utf-8")):
        spectra, task = cb.read(Path(folder, f"bank/{entry['name']}.csv")), entry["task"]
        for target in entry["targets"]:
            name, is_numeric = f"{entry['name']} {target}", task == "regression"
            if (then := released["rmsep" if is_numeric else "accuracy"].get(name)) is not None:
                chains = ("pls" if is_numeric else "plsda", auto)
                plain, now = (score(steps, spectra, target, entry["group"], task) for steps in chains)
                rows[task].append((name, plain, then, now))
    numbers, classes = (np.array([row[1:] for row in each]) for each in rows.values())
    ratios = np.exp(np.log(numbers / numbers[:, [1]]).mean(axis=0))
    table(
        ["RMSEP", "Plain PLS", "`auto` of 0.1.0", "`auto`"],
        [
            *([name, *(f"{each:.3g}" for each in errors)] for name, *errors in rows["regression"]),
            ["**Geometric mean, over 0.1.0**", *(f"{each:.2f}" for each in ratios)],
            [
                "**Worst, over plain PLS**",
                *(f"{each:.2f}" for each in (numbers / numbers[:, [0]]).max(axis=0)),
            ],
        ],
    )
    table(
        ["Accuracy", "PLS-DA", "`auto` of 0.1.0", "`auto`"],
        [
            [name, *(f"{each:.1%}" for each in shares)]
            for name, *shares in [*rows["classification"], ("**Mean**", *classes.mean(axis=0))]
        ],
    )


def on_few_samples(folder, auto):
    """The RMSEP of `auto` over that of plain PLS, calibrated on a few samples and tested on all others."""
    ratios = {n: [] for n in FEW}
    for entry in json.loads(Path(folder, "bank/index.json").read_text("utf-8")):
        if entry["task"] != "regression":
            continue
        spectra, group = cb.read(Path(folder, f"bank/{entry['name']}.csv")), entry["group"]
        sample = np.unique(spectra.properties[group] if group else spectra.samples, return_inverse=True)[1]
        for target, n in itertools.product(entry["targets"], FEW):
            if n + MIN_TEST_SAMPLES <= sample.max():
                drawn = [
                    np.random.default_rng(seed).permutation(sample.max() + 1)[:n] for seed in range(N_DRAWS)
                ]
                splits = [
                    spectra.with_properties({"set": np.where(np.isin(sample, cal), "cal", "test")})
                    for cal in drawn
                ]
                ratios[n].append(
                    [
                        score(auto, split, target, group) / score("pls", split, target, group)
                        for split in splits
                    ]
                )
    for n, found in ratios.items():
        of_targets = np.exp(np.log(found).mean(axis=1))
        yield [
            f"{n} ({len(found)})",
            f"{np.exp(np.log(of_targets).mean()):.2f}",
            f"{of_targets.max():.2f}",
            f"{np.mean(np.array(found) > 1.25):.1%}",
        ]


def on_published_rows(folder, auto):
    for name, target in PUBLISHED.items():
        spectra = cb.read(Path(folder, f"{name}.csv"))
        chains = ("pls", cb.Recipe.load("auto-pls").steps, auto)
        yield [f"{name} {target}", *(f"{score(steps, spectra, target):.3g}" for steps in chains)]


def timed(call):
    start = time.perf_counter()
    call()
    return seconds(time.perf_counter() - start)


def times(folder, auto):
    soil = cb.read(Path(folder, "soil.csv"))
    soil = soil.isel(sample=np.flatnonzero(np.isfinite(soil.properties["nt"]))[:500])
    cb.fit(auto, simulated(900, 50), "y")  # compiles
    for name, spectra, target in [
        ("Tecator, 215 x 100", cb.read("tecator"), "fat"),
        ("Soil, 500 x 700", soil, "nt"),
    ]:
        for jobs in (1, 2):
            run = functools.partial(cb.run, "auto", spectra, target=target, jobs=jobs)
            yield [f"{name}: a whole run on {jobs} core{'s' * (jobs > 1)}", timed(run)]
    for n in (2000, 4000, 8000):
        yield [
            f"Simulated, {n:,} x 200: one fit",
            timed(functools.partial(cb.fit, auto, simulated(n, 200), "y")),
        ]


def main(data, only):
    auto = cb.Recipe.load("auto").steps
    if not only or "published" in only:
        table(["RMSEP", "Plain PLS", "`auto-pls`", "`auto`"], on_published_rows(data, auto))
    if not only or "bank" in only:
        on_the_bank(data, auto)
    if not only or "few" in only:
        header = ["Samples (targets)", "Geometric mean", "Worst target", "Draws above 1.25"]
        table(header, on_few_samples(data, auto))
    if not only or "time" in only:
        table(["Work", "Time"], times(data, auto))
