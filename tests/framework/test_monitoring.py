"""Control charts, on simulated streams whose changes are known."""

import datetime
import io
import json
from pathlib import Path
from unittest.mock import ANY

import numpy as np
import pandas as pd
import pytest

import calibrant as cb
from calibrant_plugins.report.journal.folder import named_plots
from calibrant_plugins.report.journal.numbers import numbers_file
from calibrant_plugins.routine.monitoring import charts
from support import refused, said, says

AXIS = np.linspace(1000, 2000, 40)
BANDS = np.exp(-(((AXIS - np.linspace(1100, 1900, 5)[:, None]) / 90) ** 2))
STRANGE = np.sin(AXIS / 20)
ERROR = 0.2  # that of the laboratory, which is nearly all of the model's
LATE = np.arange(60) >= 30
OLD_MODELS = sorted(Path(__file__).parents[1].glob("fixtures/format-1/*.calibrant"))


def samples(n=60, seed=1, *, added=0.0, bias=0.0, ids=None, rows=slice(None), **properties):
    """Mixtures; `rows` repeats some of them, as further scans with noise of their own."""
    rng = np.random.default_rng(seed)
    amounts, errors = rng.normal(size=(n, 5))[rows], rng.normal(0, ERROR, (n, 2))[rows]
    x = amounts @ BANDS + rng.normal(0, 0.01, (len(amounts), len(AXIS))) + added
    fat, water = (10 + amounts[:, :2] + errors).T
    values = {"fat": fat - bias, "water": water, "kind": np.where(amounts[:, 0] > 0, "rich", "lean")}
    ids = [f"S{seed}x{each}" for each in np.arange(n)[rows]] if ids is None else ids
    return cb.Spectra.from_arrays(x, AXIS, "nm", ids, values | properties)


def calibrated(**recipe):
    return cb.run({"steps": [{"pls": {"n_components": 5}}], "target": "fat"} | recipe, samples(150, 0)).model


@pytest.fixture(scope="module")
def model():
    return calibrated()


def advice(result):
    """The action at the end, after making sure that the quiet first half raised nothing."""
    assert not result.table["alarm"][:30].any()
    return result.table["action"].iloc[-1]


def test_a_cumulative_sum_by_hand():
    found = charts.cusum(np.array([1, -3, 1, 2, 9, -3.0]), threshold=2)
    assert found.level.tolist() == [0.5, 0, 0.5, 1.5, 2, 0.5]
    assert found.since.tolist() == [0, 0, 2, 2, 2, 2]


@pytest.mark.parametrize("recipe", [{}, {"target": ["fat", "water"]}, {"target_transform": "log"}])
def test_few_quiet_streams_raise_an_alarm(recipe):
    model = calibrated(**recipe)
    tables = [cb.monitor(model, samples(seed=seed), group=False).table for seed in range(1, 26)]
    assert np.mean([each["alarm"].any() for each in tables]) <= 0.2


def test_a_bias_is_caught_within_six_samples():
    errors = np.random.default_rng(0).normal(size=(300, 30)) + 1.5
    assert np.median([charts.bias(each).alarm.argmax() + 1 for each in errors]) <= 6


def test_a_bias_calls_for_an_adjustment(model):
    result = cb.monitor(model, samples(bias=3 * ERROR * LATE))
    assert advice(result) == "adjust"
    assert says(result.table["reason"].iloc[-1], "drift_alarm", target="fat", bias=ANY)
    assert "too high" in result.table["reason"].iloc[-1]
    assert abs(result.summary["alarms"][0]["since"]["number"] - 31) <= 3
    assert "calibrant adjust MODEL" in repr(result)


def test_the_report_opens_on_the_state_and_on_the_chart_that_raised_the_alarm(model):
    def opening(**changes):
        verdict, *_, plots = cb.monitor(model, samples(**changes)).sections()[0].parts
        return verdict.level, plots.plots[0].name

    assert opening() == ("good", "Residuals of fat")
    assert opening(bias=3 * ERROR * LATE) == ("alarm", "Residuals of fat")
    assert opening(bias=3 * ERROR * (np.arange(60) < 15)) == ("warning", "Residuals of fat")
    assert opening(added=0.05 * LATE[:, None] * STRANGE, fat=np.full(60, np.nan)) == ("alarm", "Q residual")


@pytest.mark.parametrize("per_day", [1, 20, 60])
def test_every_chart_and_its_numbers_have_the_dates(model, per_day):
    dates = (np.datetime64("2025-03-01") + np.arange(60) // per_day).astype(str)
    result = cb.monitor(model, samples(bias=3 * ERROR * LATE, date=dates))
    assert says(result.overview[0].words, "", start=dates[result.summary["alarms"][0]["since"]["number"] - 1])
    plots = named_plots(result.sections())
    assert len(plots) == 6
    for plot in plots.values():
        axis = plot.spec["layout"]["xaxis"]
        assert axis["ticktext"] == [f"{dates[number - 1]}<br>{number}" for number in axis["tickvals"]]
        table = pd.read_csv(io.BytesIO(numbers_file(plot.spec))).iloc[:, :2].dropna()
        assert table.iloc[:, 0].tolist() == dates[table.iloc[:, 1].astype(int) - 1].tolist()


def test_a_few_reference_values_are_enough(model):
    bias = np.where(np.arange(60) % 4, np.nan, 4 * ERROR * LATE)
    result = cb.monitor(model, samples(bias=bias))
    assert len(result.table) == 60
    assert advice(result) == "adjust"


def test_more_scatter_and_new_kinds_call_for_a_recalibration(model):
    noise = np.random.default_rng(5).normal(size=60) * LATE
    assert advice(cb.monitor(model, samples(bias=4 * ERROR * noise))) == "recalibrate"
    assert advice(cb.monitor(model, samples(added=0.1 * noise[:, None] * STRANGE))) == "recalibrate"


def test_spectra_that_move_together_call_for_a_transfer(model):
    moved = samples(added=0.05 * LATE[:, None] * STRANGE, fat=np.full(60, np.nan))
    assert advice(cb.monitor(model, moved)) == "transfer"


def test_one_wild_sample_is_noted_but_is_no_drift(model):
    wild = np.arange(60) == 20
    table = cb.monitor(model, samples(added=5 * wild[:, None] * STRANGE, bias=9 * wild)).table
    assert not table["alarm"].any()
    assert says(table["note"][20], "spectral_outlier")


def test_a_mistyped_id_is_not_taken_for_the_check_sample(model):
    is_check = np.arange(60) % 4 == 0
    ids = [f"S1_{row}" if is_check[row] else f"S{100 + row}" for row in range(60)]
    ids[41] = "S1O"
    stream = samples(rows=np.where(is_check, 0, np.arange(60)), ids=ids)
    mistyped = cb.monitor(model, stream, check="S1").table
    ids[41] = "S10"
    correct = cb.monitor(model, stream.with_samples(ids), check="S1").table
    pd.testing.assert_frame_equal(mistyped.replace("S1O", "S10").rename({"S1O": "S10"}), correct)


def test_a_check_sample_tells_the_instrument_from_the_samples(model):
    is_check = np.arange(60) % 4 == 0
    rows = np.where(is_check, 0, np.arange(60))
    quiet = cb.monitor(model, samples(rows=rows))
    assert not quiet.table["alarm"].any()
    assert cb.Remedy("check", "S1x0") in [each.remedy for each in quiet.warnings]
    drifted = samples(rows=rows, added=2 * ERROR * LATE[:, None] * BANDS[0], fat=np.full(60, np.nan))
    assert advice(cb.monitor(model, drifted, check="S1x0")) == "transfer"
    others = samples(rows=rows, added=0.05 * (LATE & ~is_check)[:, None] * STRANGE)
    assert advice(cb.monitor(model, others, check="S1x0")) == "recalibrate"
    with refused("unknown_name", at="check", name="'QC'"):
        cb.monitor(model, others, check="QC")


@pytest.mark.parametrize("name", ["L{}", "L{}_{}"])
def test_replicates_are_one_point(model, name):
    rows = np.repeat(np.arange(60), 4)
    ids = [name.format(row, place % 4 + 1) for place, row in enumerate(rows)]
    table = cb.monitor(model, samples(rows=rows, ids=ids)).table
    assert table["sample"].tolist() == [f"L{row}" for row in range(60)]
    assert not table["alarm"].any()


def test_the_id_pattern_of_the_calibration_names_the_samples():
    def scans(n, seed):
        rows = np.repeat(np.arange(n), 2)
        return samples(n, seed, rows=rows, ids=[f"{7 * place}(lot{row})" for place, row in enumerate(rows)])

    model = cb.run({"steps": ["pls"], "target": "fat"}, cb.read(scans(40, 0), id_pattern=r"(lot\d+)")).model
    assert cb.monitor(model, scans(8, 1)).table["sample"].tolist() == [f"lot{row}" for row in range(8)]
    assert len(cb.monitor(model, samples(8)).table) == 8


def test_single_scans_are_ordinary_under_a_model_of_means():
    scans = samples(80, 0, rows=np.repeat(np.arange(80), 3))
    model = cb.run({"steps": ["pls"], "target": "fat", "replicates": "mean"}, scans).model
    assert not cb.monitor(model, samples()).table["alarm"].any()


def test_calibration_samples_are_not_counted(model):
    old = samples(150, 0, bias=5.0).isel(sample=slice(20))
    result = cb.monitor(model, cb.concat([old, samples()]))
    assert not result.table["alarm"].any()
    is_noted = [says(note, "calibration_samples_excluded") for note in result.table["note"]]
    assert is_noted == [True] * 20 + [False] * 60
    with refused("too_few_samples", n=20):  # the advice counts those of the calibration
        cb.monitor(model, old)


def test_a_classifier_is_watched_for_wrong_labels():
    model, stream = calibrated(steps=["plsda"], target="kind"), samples()
    kind = stream.properties["kind"]
    swapped = np.where(LATE, np.where(kind == "rich", "lean", "rich"), kind)
    assert advice(cb.monitor(model, stream.with_properties({"kind": swapped}))) == "recalibrate"


@pytest.mark.parametrize(
    "form",
    [
        "%Y-%m-%d",
        "%Y-%m-%dT%H:%M+02:00",
        "%d/%m/%Y",
        "%m/%d/%y %I:%M %p",
        "%d.%m.%Y",
        "%d %b %Y",
        "%B %d, %Y",
        "%d-%b-%y",
        "%Y/%m/%d",
        "%Y%m%d",
        "%j",
    ],
)
def test_times_give_the_order(model, form):
    days = np.random.default_rng(0).permutation(20)
    dates = [(datetime.datetime(2024, 1, 3, 9) + datetime.timedelta(5 * int(day))) for day in days]
    stream = samples(20, when=[each.strftime(form) for each in dates])
    assert (
        cb.monitor(model, stream, "When").table["sample"].tolist() == stream.samples[days.argsort()].tolist()
    )


def test_recorded_times_are_used_unasked(model):
    stream = samples(9, time=[f"2024-01-0{day}T10:00:00" for day in range(9, 0, -1)])
    assert cb.monitor(model, stream).table["sample"].tolist() == stream.samples[::-1].tolist()


@pytest.mark.parametrize(
    ("last", "code", "expected"),
    [
        (["03/01/2024"] * 2, "ambiguous_date", {}),
        (["13/01/2024", "01/13/2024"], "mixed_date_orders", {}),
        (["03/01/2024", ""], "missing_times", {"samples": "S1x5"}),
        (["03/01/2024", "March"], "not_a_date", {"value": "March"}),
    ],
)
def test_unclear_times_are_refused(model, last, code, expected):
    with refused(code, **expected):
        cb.monitor(model, samples(6, when=["01/02/2024"] * 4 + last), "when")


def test_what_cannot_be_charted_is_refused(model):
    with refused("too_few_samples", n=3):
        cb.monitor(model, samples(3))
    with refused("axes_differ", needed="1000"):
        cb.monitor(model, cb.Spectra.from_arrays(samples().data.to_numpy(), AXIS + 500, "nm"))
    with refused("not_validated"):
        cb.monitor(cb.fit(["pls"], samples(), "fat"), samples())


@pytest.mark.parametrize("path", OLD_MODELS, ids=lambda path: path.stem)
def test_models_of_format_1_see_spectra_that_are_nothing_like_theirs(path):
    model = cb.load(path)
    x = np.random.default_rng(0).uniform(1, 9, (20, len(model.axis.values)))
    stream = cb.Spectra.from_arrays(x, model.axis.values, model.axis.unit)
    if model.has_limits:
        assert cb.monitor(model, stream).table["alarm"].iloc[-1]
    else:
        with refused("not_validated"):
            cb.monitor(model, stream)


def test_the_command_exits_with_0_unless_asked(model, cli):
    model.save("m.calibrant")
    samples(bias=3 * ERROR * LATE, ids=[f"<b>{row}" for row in range(60)]).to_csv("log.csv")
    assert said(cli("monitor", "m.calibrant", "log.csv", "--out", "charts").messages, "", action="adjust")
    assert json.loads(Path("charts/result.json").read_text("utf-8"))["action"] == "adjust"
    assert "<b>35" not in Path("charts/report.html").read_text("utf-8")
    assert cli("monitor", "m.calibrant", "log.csv", "--fail-on-alarm", fails=True).exit_code == 3
