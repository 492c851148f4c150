"""False alarms and hits of the diagnostics: their tables in docs/measured.md."""

import collections
import json
import time
from pathlib import Path

import numpy as np
from measuring import seconds, simulated, table

import calibrant as cb
from calibrant_plugins.diagnostics.learning_curve import LearningCurve

SETS = {
    "corn_m5": ["moisture", "oil", "protein", "starch"],
    "tecator": ["fat", "water", "protein"],
    "gasoline": ["octane"],
    "tablets_1": ["assay"],
    "tablets_2": ["assay"],
    "diesel": ["cn", "d4052"],
    "wheat_kernels": ["protein"],
    "soil": ["nt", "ciso"],
    "cassava": ["tbc"],
    "raman_tablets": ["active"],
}
LARGE = {
    "tablets_1": "assay",
    "diesel": "cn",
    "wheat_kernels": "protein",
    "soil": "ciso",
    "cassava": "tbc",
    "bank/wheat_idrc2016_a1": "protein",
    "bank/forages": "type",
    "fruit_puree": "label",
}
TABLETS = ["cal019", "cal122", "cal126", "cal127"]
KNOWN = {
    "tablets_1": TABLETS,
    "tablets_2": TABLETS,
    "biscuit": ["s023", "s061"],
    "wheat_idrc2016_a2": ["w20140190"],
}
FEW_SPLITS = {"monte_carlo": {"n_splits": 100}}


def regression_sets(folder):
    bank = json.loads(Path(folder, "bank", "index.json").read_text("utf-8"))
    listed = [(name, targets, None) for name, targets in SETS.items()]
    listed += [(f"bank/{e['name']}", e["targets"], e["group"]) for e in bank if e["task"] == "regression"]
    for name, targets, group in listed:
        yield name.removeprefix("bank/"), cb.read(Path(folder, f"{name}.csv")), targets, group


def found_for(spectra, target, steps=("pls",), **recipe):
    return cb.run({"steps": list(steps), **recipe}, spectra, target=target).to_dict()["targets"][target]


def linear(n, seed):
    """Linear mixtures; in turn with an even target, a skewed one, and errors that grow with it."""
    rng = np.random.default_rng(seed)
    amounts = rng.random((n, 4)) if seed % 3 == 0 else rng.lognormal(0, 0.6, (n, 4))
    x = amounts @ rng.random((4, 30)) + rng.normal(0, 0.03, (n, 30))
    y = amounts[:, 0] + rng.normal(0, 0.05, n) * (amounts[:, 0] if seed % 3 == 2 else 1)
    return cb.Spectra.from_arrays(x, np.arange(30), properties={"y": y})


def curvature(folder):
    rows, n_targets = [], 0
    for name, spectra, targets, group in regression_sets(folder):
        for target in targets:
            plain, n_targets = found_for(spectra, target, group=group), n_targets + 1
            if plain.get("curvature", {}).get("curved"):
                mended = [
                    found_for(spectra, target, each, group=group)
                    for each in (["snv", "pls"], ["snv", "kernel_ridge"])
                ]
                errors = [f"{each['metrics']['rmsecv']:.3g}" for each in (plain, *mended)]
                rows.append([f"{name}, {target}", f"{plain['curvature']['gain']:.0%}", *errors])
    table(
        [f"Warned of, among {n_targets} targets", "Bend", "`pls`", "`snv`, `pls`", "`snv`, `kernel_ridge`"],
        rows,
    )
    alarms = {
        n: sum(found_for(linear(n, seed), "y")["curvature"]["curved"] for seed in range(90))
        for n in (30, 100, 300)
    }
    table(["Simulated linear samples", "Warnings in 90 sets"], alarms.items())


def doubled(spectra, target, n, seed):
    """What a run on `n` rows advises, and the share by which as many again lower the error on the rest."""
    data = cb.as_data(spectra, target, False)
    rows = np.random.default_rng(seed).permutation(np.flatnonzero(np.isfinite(data.y[:, 0])))
    model, rest, errors = "plsda" if data.classes else "pls", data.rows(rows[2 * n :]), []
    for size in (n, 2 * n):
        values = cb.fit_chain([model], data.rows(rows[:size])).predict(rest).values
        is_wrong = values.argmax(axis=1) != rest.y.argmax(axis=1)
        errors.append(is_wrong.mean() if data.classes else np.sqrt(np.mean((values - rest.y) ** 2)))
    settings = {"group": False, "diagnostics": ["learning_curve"]}
    curve = found_for(spectra.isel(sample=rows[:n]), target, [model], **settings)["learning_curve"]
    return curve["verdict"], curve["gain_from_doubling"], 1 - errors[1] / errors[0]


def learning_curve(folder):
    by_verdict = collections.defaultdict(list)
    for name, target in LARGE.items():
        spectra = cb.read(Path(folder, f"{name}.csv"))
        n_known = np.isfinite(cb.as_data(spectra, target, False).y[:, 0]).sum()
        for n in (n for n in (40, 80, 160, 280) if 2 * n + 80 <= n_known):
            for seed in range(5):
                verdict, *gains = doubled(spectra, target, n, seed)
                by_verdict[verdict].append(gains)
    rows = []
    for verdict, gains in sorted(by_verdict.items(), reverse=True):
        forecast, true = np.array(gains).T
        low, median, high = (f"{each:.0%}" for each in np.quantile(true, [0.25, 0.5, 0.75]))
        rows.append([verdict, len(true), f"{np.median(forecast):.0%}", f"{median} ({low} to {high})"])
    table(["Answer", "Draws", "Median forecast", "True fall: median (quartiles)"], rows)


def cost(folder):
    rows = []
    runs = [("tecator", "fat", "pls"), ("tablets_1", "assay", "pls"), ("corn_m5", "oil", "spxy-cars-pls")]
    for name, target, recipe in runs:
        spectra = cb.read(Path(folder, f"{name}.csv"))
        cb.run("pls", spectra, target=target)  # loads the compiled code
        start = time.process_time()
        evaluation = cb.run(recipe, spectra, target=target).targets[target]
        middle = time.process_time()
        list(LearningCurve().check(evaluation.cv, evaluation))
        rows.append([f"`{recipe}` on {name}", seconds(middle - start), seconds(time.process_time() - middle)])
    table(["Run", "In all", "Its learning curve"], rows)


def permutation(folder):
    def pvalue(kind, seed):
        rng = np.random.default_rng(seed)
        x, y, batch = rng.normal(size=(30, 10)), rng.normal(size=30), np.arange(30) // 3
        if kind == "Batches, alike in spectra and values":
            x, y = 0.3 * x + x[batch * 3], 0.3 * y + y[batch * 3]
        if kind == "Two classes":
            y = np.where(np.arange(30) % 2, "a", "b")
        spectra = cb.Spectra.from_arrays(x, np.arange(10), properties={"y": y, "batch": batch})
        steps = [{"plsda" if kind == "Two classes" else "pls": {"n_components": 2}}]
        asked = [{"permutation": {"n_permutations": 19}}]
        group = "batch" if "Batches" in kind else False
        return found_for(spectra, "y", steps, group=group, diagnostics=asked)["permutation"]["pvalue"]

    rows = []
    for kind in ("Numbers", "Batches, alike in spectra and values", "Two classes"):
        p = np.array([pvalue(kind, seed) for seed in range(100)])
        rows.append([kind, *(f"{np.mean(p <= level):.0%}" for level in (0.05, 0.25, 0.5))])
    table(["100 sets of noise", "p ≤ 0.05", "p ≤ 0.25", "p ≤ 0.5"], rows)


def planted(spectra, target, group, found, rng):
    """Whether a spike, a tilt and a wrong laboratory value, each in one ordinary sample, are listed."""
    x, y = spectra.data.values.copy(), np.array(spectra.properties[target], dtype=float)
    rows = rng.choice(np.flatnonzero(~found["suspect"].values & np.isfinite(y)), 3, replace=False)
    x[rows[0], x.shape[1] // 2] += 0.5 * np.ptp(x[rows[0]])
    x[rows[1]] += np.ptp(x[rows[1]]) * np.linspace(-0.25, 0.25, x.shape[1])
    y[rows[2]] -= (
        8 * 1.48 * np.nanmedian(found["abs_mean_residual"]) * np.sign(found["mean_residual"][rows[2]])
    )
    faulty = cb.Spectra(spectra.data.copy(data=x)).with_properties({target: y})
    return cb.outliers(faulty, target, group=group, cv=FEW_SPLITS)["suspect"].values[rows]


def outliers(folder):
    shares, known, hits, rng = collections.defaultdict(list), [], [], np.random.default_rng(0)
    for name, spectra, (target, *_), group in regression_sets(folder):
        for steps in (["snv"], []):
            both = [
                cb.outliers(spectra, each, steps=steps, group=group, cv=FEW_SPLITS) for each in (None, target)
            ]
            for kind in ["All real sets"] + [name] * name.startswith("tablets"):
                shares[kind].append([each["suspect"].mean() for each in both])
        is_listed = both[1]["suspect"].to_series()
        known += [[name, sample, "yes" if is_listed[sample] else "no"] for sample in KNOWN.get(name, ())]
        hits.append(planted(spectra, target, group, both[1], rng))
    for n in (30, 100, 300):
        for seed in range(3000 // n):
            both = [cb.outliers(simulated(n, 100, seed), each, cv=FEW_SPLITS) for each in (None, "y")]
            shares[f"Simulated, {n} samples"].append([each["suspect"].mean() for each in both])
    rows = [[kind, *(f"{each:.1%}" for each in np.mean(own, axis=0))] for kind, own in shares.items()]
    rows.insert(1, ["Their median", *(f"{each:.1%}" for each in np.median(shares["All real sets"], axis=0))])
    table(["Listed at `alpha` 1%", "Spectra alone", "With a target"], rows)
    table(["Set", "Known outlier", "Listed"], known)
    faults = [
        "A spike of half the spectrum's range",
        "A tilt of half its range",
        "A value off by 8 usual errors",
    ]
    table(["Planted fault", f"Found, of {len(hits)} sets"], zip(faults, np.sum(hits, axis=0), strict=True))


def main(data, only):
    for part in (curvature, learning_curve, cost, permutation, outliers):
        if not only or part.__name__ in only:
            part(data)
