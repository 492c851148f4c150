"""`one_of` beside scikit-learn's GridSearchCV, and `auto` beside plain PLS."""

import time
from pathlib import Path

import numpy as np
from measuring import best_time, published, seconds, table
from scipy.signal import savgol_filter
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.cross_decomposition import PLSRegression
from sklearn.model_selection import GridSearchCV, PredefinedSplit
from sklearn.pipeline import Pipeline
from sklearn.preprocessing import FunctionTransformer

import calibrant as cb

PUBLISHED = {"tecator": "fat", "wheat_kernels": "protein", "tablets_1": "assay", "soil": "nt"}
OTHERS = {
    "corn_m5": "moisture oil protein starch",
    "corn_mp5": "oil protein",
    "gasoline": "octane",
    "diesel": "bp50 cn d4052 freeze total visc",
    "tecator": "water protein",
    "soil": "ciso cec",
    "cassava": "tbc",
    "raman_tablets": "active",
    "tablets_2": "weight hardness",
}


class MSC(TransformerMixin, BaseEstimator):
    def fit(self, x, y=None):
        self.mean_ = x.mean(axis=0)
        return self

    def transform(self, x):
        gain, offset = np.polyfit(self.mean_, x.T, 1)
        return (x - offset[:, None]) / gain[:, None]


def snv(x):
    return (x - x.mean(axis=1, keepdims=True)) / x.std(axis=1, ddof=1, keepdims=True)


def grid(spectra):
    """3 scatter corrections x 4 filters x 15 component counts, in 10 folds."""
    x, y, counts = spectra.data.values, spectra.properties["y"], list(range(1, 16))
    filters = [
        FunctionTransformer(savgol_filter, kw_args={"window_length": 11, "polyorder": 2, "deriv": d})
        for d in (0, 1, 2)
    ]
    theirs = GridSearchCV(
        Pipeline([("scatter", None), ("filter", None), ("pls", PLSRegression(scale=False))]),
        {
            "scatter": [None, FunctionTransformer(snv), MSC()],
            "filter": [None, *filters],
            "pls__n_components": counts,
        },
        scoring="neg_mean_squared_error",
        cv=PredefinedSplit(np.arange(len(y)) % 10),
    )
    steps = [
        {"one_of": [None, "snv", "msc"], "cv": {"kfold": {"order": "interleaved"}}},
        {"one_of": [None, {"savgol": {"deriv": {"one_of": [0, 1, 2]}}}]},
        {"pls": {"n_components": {"one_of": counts}}},
    ]
    our_time, model = best_time(lambda: cb.fit(steps, spectra, "y", group=False))
    their_time, _ = best_time(lambda: theirs.fit(x, y))
    same = np.allclose(model.predict(spectra)["predicted"].values[:, 0], theirs.predict(x))
    return [seconds(our_time), seconds(their_time), f"{their_time / our_time:.0f}x", "yes" if same else "NO"]


def rmseps(spectra, train, test):
    """Of plain PLS and of `auto`."""
    new = spectra.isel(sample=test)
    models = (cb.fit(cb.Recipe.load(name).steps, spectra.isel(sample=train), "y") for name in ("pls", "auto"))
    return [
        np.sqrt(np.nanmean((each.predict(new)["predicted"].values[:, 0] - new.properties["y"]) ** 2))
        for each in models
    ]


def on_published_rows(data):
    for name, target in PUBLISHED.items():
        spectra = published(data, name, target)
        sets = spectra.properties.get("set", np.where(np.arange(len(spectra)) < 172, "cal", "test"))
        start = time.perf_counter()
        result = cb.run("auto", spectra.isel(sample=sets == "cal"), target="y")
        taken = seconds(time.perf_counter() - start)
        errors = (f"{each:.3g}" for each in rmseps(spectra, sets == "cal", sets == "test"))
        yield [f"{name} {target}", result.to_dict()["n_calibration"], *errors, taken]


def on_other_targets(data):
    ratios = {"random 70%": [], "first 70% of the file": [], "40 random samples": []}
    for name, targets in OTHERS.items():
        spectra = cb.read(Path(data, f"{name}.csv"))
        for target in targets.split():
            labelled = spectra.with_properties({"y": spectra.properties[target]})
            rows = np.flatnonzero(np.isfinite(labelled.properties["y"]))
            shuffled, most = np.random.default_rng(1).permutation(rows), int(0.7 * len(rows))
            for found, order, size in zip(
                ratios.values(), (shuffled, rows, shuffled), (most, most, 40), strict=True
            ):
                plain, auto = rmseps(labelled, order[:size], order[size:])
                found.append(auto / plain)
    for label, found in ratios.items():
        yield [
            label,
            len(found),
            f"{np.exp(np.mean(np.log(found))):.2f}",
            sum(each > 1.2 for each in found),
            f"{max(found):.2f}",
        ]


def main(data, only):
    if not only or "grid" in only:
        rows = ([name, *grid(published(data, name, "protein"))] for name in ("corn_m5", "wheat_kernels"))
        table(["Data", "`one_of`", "GridSearchCV", "Ratio", "Same model"], rows)
    if not only or "auto" in only:
        table(["Set", "Calibration rows", "Plain PLS", "`auto`", "Whole run"], on_published_rows(data))
        table(["Calibrated on", "Targets", "Geometric mean", "Above 1.2", "Worst"], on_other_targets(data))
