"""Control charts, adjustments, validations and suggestions from the record."""

import collections
import itertools
import sqlite3
from collections.abc import Iterator, Sequence
from typing import Any

import attrs
import numpy as np
import pandas as pd

import calibrant as cb
from calibrant.report import Section, Text, Verdict
from calibrant.samples import ScanFiles, with_results
from calibrant_plugins.lab.entries import WITHDRAWN, as_spectra, scans_of
from calibrant_plugins.lab.products import Product, all_settings
from calibrant_plugins.lab.record import Record
from calibrant_plugins.lab.results import find_results, references_of
from calibrant_plugins.lab.times import When, in_brief

LATEST = 1000  # without dates, this many of the latest results are used
_FEWEST_AFTER_ONSET = 5  # reference samples; an adjustment needs this many
_CLEAR_STEP = 3  # standard errors

Rows = Sequence[sqlite3.Row]


def results_in(record: Record, product: Product, since: When | None, until: When | None) -> Rows:
    """The usable results of a span. Without dates, these are the latest of the current model."""
    with record.reading() as connection:
        if since is None and until is None:
            rows = find_results(connection, product.name, model_version=product.model_version, last=LATEST)
        else:
            rows = find_results(connection, product.name, since=since, until=until)
    usable = [row for row in rows if row["status"] not in (WITHDRAWN, "unreadable")]
    if not usable and since is None and until is None:
        raise cb.CalibrantError(
            "nothing has been measured with model version {version} of {product} yet. To use earlier "
            "results, give {remedy}",
            code="too_few_samples",
            version=product.model_version,
            product=product.name,
            remedy=cb.Remedy("since"),
        )
    if not usable:
        raise cb.CalibrantError(
            "{product} has no results between these dates", code="too_few_samples", product=product.name
        )
    return usable


def without_checks(product: Product, rows: Rows) -> Rows:
    """The check sample is a single material, and would count as many samples."""
    return [row for row in rows if not product.is_check(row["sample"])]


def labels_of(rows: Rows) -> list[str]:
    """The id of each result, with its number if the id recurs."""
    counts = collections.Counter(row["sample"] for row in rows)
    return [row["sample"] + (f" (#{row['result_id']})" if counts[row["sample"]] > 1 else "") for row in rows]


def spectra_of(record: Record, product: Product, rows: Rows, labels: Sequence[str]) -> cb.Spectra:
    """The scans of these results on the axis of the product's model, with times and reference values."""
    model = record.model(product.model_sha256)
    with record.reading() as connection:
        settings = all_settings(connection)
        scans = scans_of(connection, [row["entry_id"] for row in rows])
        references = references_of(connection, [row["result_id"] for row in rows])
    x: list[cb.Floats] = []
    places: list[int] = []
    hashes = [settings[row["settings_id"]].model_sha256 for row in rows]
    for sha256, run in itertools.groupby(range(len(rows)), hashes.__getitem__):
        usable = [
            (place, scan) for place in run for scan in scans[rows[place]["entry_id"]] if scan.x is not None
        ]
        if sha256 != product.model_sha256:
            spectra = as_spectra(record.model(sha256), [scan for _, scan in usable])
            files = ScanFiles.read(model, spectra, resample=bool(product.options.get("resample")))
            usable = [
                (place, attrs.evolve(stored, x=scan.x))
                for (place, stored), scan in zip(usable, files.scans, strict=True)
            ]
        x += [scan.x for _, scan in usable if scan.x is not None]
        places += [place for place, scan in usable if scan.x is not None]
    if not places:
        raise cb.CalibrantError("there are no spectra", code="no_spectra")
    properties: dict[str, list[Any]] = {
        "time": [in_brief(rows[place]["time"]) for place in places],
        "result_id": [rows[place]["result_id"] for place in places],
    }
    for target in model.targets:
        values = [references.get((rows[place]["result_id"], target)) for place in places]
        if any(value is not None for value in values):
            properties[target] = values
    axis, names = model.axis, [labels[place] for place in places]
    spectra = cb.Spectra.from_arrays(
        np.array(x), axis.values, axis.unit, names, properties, quantity=model.quantity.option, copy=False
    )
    spectra.data.attrs["time"] = "time"
    return spectra


def as_results(record: Record, product: Product, rows: Rows, labels: Sequence[str] = ()) -> cb.Spectra:
    """The same, for a workflow that must keep the stored grouping of scans."""
    spectra = spectra_of(record, product, rows, labels or labels_of(rows))
    return with_results(spectra, spectra.properties["result_id"])


def control_charts(record: Record, product: Product, rows: Rows) -> cb.Result:
    """Chart the results of each model version with that version. The report opens on the latest."""
    with record.reading() as connection:
        settings = all_settings(connection)
    by_version = collections.defaultdict(list)
    for row in rows:
        by_version[settings[row["settings_id"]].model_version].append(row)
    charts = {
        version: _charts_of(
            record,
            attrs.evolve(settings[own[0]["settings_id"]], check=product.check),
            own,
            may_be_few=len(by_version) > 1,
        )
        for version, own in sorted(by_version.items())
    }
    *earlier, last = charts
    latest = charts[last]

    def sections() -> list[Section]:
        older = [
            Section.of(section.title, section.parts, cb.Message("model version {version}", version=version))
            for version in reversed(earlier)
            for section in charts[version].sections()
        ]
        return [*latest.details(), *older]

    notes = [
        Text(part.words, cb.Message("Model version {version}:", version=version))
        for version in reversed(earlier)
        for part in charts[version].overview
        if isinstance(part, Verdict)
    ]
    overview = [
        part
        for part in latest.overview
        if not (isinstance(part, Text) and cb.Message.of(part.words).code == "command_for_files")
    ]
    overview += map(Text, _next_steps(product, latest.summary["action"]))
    table = pd.concat([result.table for result in charts.values()], ignore_index=True)
    return attrs.evolve(
        latest,
        subtitle=cb.Message(
            "{product}, model version {version}. {extent}",
            product=product.name,
            version=last,
            extent=latest.subtitle,
        ),
        overview=[*overview, *notes],
        sections=sections,
        summary=latest.summary | {"product": product.name, "model_version": last},
        table=table.sort_values(["time", "result_id"], ignore_index=True),
    )


def _next_steps(product: Product, action: str | None) -> Iterator[str]:
    name = product.name if product.name.isidentifier() else f'"{product.name}"'
    if action:
        yield cb.Message(
            "To select samples for reference analysis: `calibrant lab FOLDER suggest {product}`", product=name
        )
    if action in ("adjust", "transfer"):
        yield cb.Message(
            "To adjust the model with the samples since the drift began: "
            "`calibrant lab FOLDER adjust {product}`",
            product=name,
        )
    if action == "recalibrate":
        yield cb.Message(
            "To get the scans for a new calibration: `calibrant lab FOLDER spectra {product} --out new.csv`",
            product=name,
        )


def _charts_of(record: Record, product: Product, rows: Rows, *, may_be_few: bool) -> cb.Result:
    samples = [row["sample"] for row in rows]
    check = product.check if any(map(product.is_check, samples)) else None
    spectra = as_results(record, product, rows, samples)
    try:
        result = cb.monitor(record.model(product.model_sha256), spectra, check=check)
    except cb.CalibrantError as error:
        if not (may_be_few and error.code == "too_few_samples"):
            raise
        verdict = Verdict(cb.Message("This model version has too few results for a control chart."))
        columns = {"sample": samples, "alarm": False, "reason": "", "action": ""}
        result = cb.Result(
            title=cb.Message("Control charts for {targets}", targets=cb.listing(product.decimals)),
            overview=[verdict],
            summary={"verdict": verdict.words, "alarm": False, "action": None, "alarms": []},
            table=pd.DataFrame(columns | {"time": [in_brief(row["time"]) for row in rows]}),
            table_name="monitoring",
        )
    ids = [row["result_id"] for row in rows]
    return attrs.evolve(result, table=result.table.assign(result_id=ids, model_version=product.model_version))


def since_the_alarm(record: Record, product: Product, rows: Rows) -> Rows:
    """The results from the onset of the alarm that is active at their end; all of them if there is none."""
    if not record.model(product.model_sha256).has_limits:
        return rows
    charts = control_charts(record, product, rows)
    active = [alarm for alarm in charts.summary["alarms"] if alarm["stands"]]
    if not active:
        return rows
    table = charts.table[charts.table["model_version"] == charts.summary["model_version"]]
    table = table.iloc[active[0]["since"]["number"] - 1 :]
    residuals = [table[f"{name}_residual"] for name in product.decimals if f"{name}_residual" in table]
    onset = max((_start_of_step(column.to_numpy(float)) for column in residuals), default=0)
    ids = set(table["result_id"].iloc[onset:].tolist())
    return [row for row in rows if row["result_id"] in ids]


def _start_of_step(residuals: cb.Floats) -> int:
    """Where the residuals clearly step away from zero, or else 0.

    A CUSUM often starts to rise by chance before a drift, and the earlier samples would dilute a correction.
    """
    places = np.flatnonzero(np.isfinite(residuals))
    values = residuals[places]
    n_after = np.arange(len(values), 0, -1)
    evidence = np.cumsum(values[::-1])[::-1] ** 2 / n_after
    first = int(evidence.argmax()) if len(values) else 0
    before, after = values[:first], values[first:]
    if not first or len(after) < _FEWEST_AFTER_ONSET:
        return 0
    deviations = np.r_[before - before.mean(), after - after.mean()]
    error = np.sqrt(np.sum(deviations**2) / (len(values) - 2) * (1 / len(before) + 1 / len(after)))
    return int(places[first]) if abs(after.mean() - before.mean()) > _CLEAR_STEP * error else 0


def is_unchanged(old: cb.Model, adjusted: cb.Model) -> bool:
    """Whether an adjustment left the predictions, the intervals and the outlier limits as they were."""
    neutral = {"slope": 1, "intercept": 0, "spectrum_sd": 0, "widening": 1}
    for before, after in zip(old.calibrations, adjusted.calibrations, strict=True):
        if before.limits and after.limits and before.limits.domains is not after.limits.domains:
            return False
        corrections = after.transfers[-1].metrics.values() if after is not before else ()
        if any(metrics[name] != value for metrics in corrections for name, value in neutral.items()):
            return False
    return True


def suggestions(record: Record, product: Product, rows: Rows, n: int) -> pd.DataFrame:
    """A sheet to fill in, of the most useful results that have no reference value yet."""
    with record.reading() as connection:
        analysed = {
            result_id for result_id, _ in references_of(connection, [row["result_id"] for row in rows])
        }
    rows = [row for row in rows if row["result_id"] not in analysed]
    by_label = dict(zip(labels_of(rows), rows, strict=True))
    chosen = cb.suggest(record.model(product.model_sha256), as_results(record, product, rows), n)
    columns: dict[str, Any] = {
        name: [by_label[label][name] for label in chosen] for name in ("result_id", "time", "sample")
    }
    return pd.DataFrame(columns | dict.fromkeys(product.decimals, np.nan))
