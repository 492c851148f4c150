"""Models on another instrument, season or site: the cases of `shifts.json`, with ten reference values."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import table

import calibrant as cb

N_REFERENCE, N_DRAWS = 10, 5
DERIVATIVE = ["snv", {"savgol": {"deriv": 1, "window": 11}}, "pls"]


def spectra_of(folder, case, side):
    spectra = cb.read(Path(folder, f"{case[side]['file']}.csv"))
    rows = pd.DataFrame({**spectra.properties, "row": np.arange(len(spectra))}).eval(case[side]["rows"])
    spectra = spectra.isel(sample=rows.to_numpy() & np.isfinite(spectra.properties[case["target"]]))
    return spectra.sel(wavelength=slice(None, case.get("up_to")))


def figures(model, spectra):
    found, y = model.predict(spectra).isel(target=0).to_pandas(), spectra.properties[model.targets[0]]
    return {
        "rmsep": np.sqrt(np.mean((found["predicted"] - y) ** 2)),
        "not_outlier": np.mean(found["status"] != "outlier"),
        "coverage": np.mean((found["lower"] <= y) & (y <= found["upper"])),
        "width": np.median(found["upper"] - found["lower"]),
    }


def after_adjusting(model, new):
    """The mean figures on the samples that the adjustment did not use."""
    draws = []
    for draw in range(N_DRAWS):
        order = np.random.default_rng(draw).permutation(len(new))
        adjusted = cb.adjust(model, new.isel(sample=order[:N_REFERENCE]), group=False)
        expected = adjusted.details["adjustment"]["after"].item()
        draws.append(figures(adjusted, new.isel(sample=order[N_REFERENCE:])) | {"expected": expected})
    return pd.DataFrame(draws).mean()


def adjusting(folder, cases):
    ratios = []
    for case in cases:
        old, new = (spectra_of(folder, case, side) for side in ("old", "new"))
        model = cb.run("auto", old, target=case["target"], group=False).model
        after = after_adjusting(model, new)
        ratios.append(after["rmsep"] / case["released"]["after"]["rmsep"])
        yield [
            f"{case['name']} ({case['kind']})",
            *(f"{error:.3g}" for error in (figures(model, new)["rmsep"], after["rmsep"], after["expected"])),
            f"{ratios[-1]:.2f}",
            *(f"{after[share]:.0%}" for share in ("not_outlier", "coverage")),
            f"{after['width'] / after['rmsep']:.1f}",
        ]
    yield ["Geometric mean", "", "", "", f"{np.exp(np.mean(np.log(ratios))):.3f}", "", "", ""]


def augmenting(folder, cases):
    for case in cases:
        old, new = (spectra_of(folder, case, side) for side in ("old", "new"))
        errors = []
        for steps in (["pls"], DERIVATIVE):
            for chain in (steps, [{"augment": {"chain": steps}}]):
                predicted = cb.fit(chain, old, case["target"], group=False).predict(new)["predicted"]
                errors.append(
                    np.sqrt(np.mean((predicted.values[:, 0] - new.properties[case["target"]]) ** 2))
                )
        yield [f"{case['name']} ({case['kind']})", *(f"{error:.3g}" for error in errors)]


def main(data, only):
    cases = json.loads(Path(data, "shifts.json").read_text("utf-8"))
    if not only or "adjust" in only:
        header = ["Case", "RMSEP before", "After", "Expected", "After, over the previous release"]
        table([*header, "Not outliers", "Coverage", "Width / RMSEP"], adjusting(data, cases))
    if not only or "augment" in only:
        header = [
            "RMSEP without adjustment",
            "PLS",
            "with `augment`",
            "SNV, derivative, PLS",
            "with `augment`",
        ]
        table(header, augmenting(data, cases))
