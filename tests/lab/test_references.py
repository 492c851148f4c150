"""Matching reference values, and the workflows that use them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import calibrant as cb
from support import numbered, refused, rescanned, said, spectra_of, unrelated, warned


def codes(rows):
    return [reason.code for reason in rows["reason"]]


def ids(rows):
    return rows["result_id"].fillna(0).tolist()


@pytest.fixture
def two_days(lab, day):
    """Results 1 to 10 on Monday and 11 to 22 on Tuesday. The ids are numbered from 1 on both."""
    for seed, n, date in ((1, 10, "2025-03-03 09:00"), (2, 12, "2025-03-04 09:00")):
        lab.measure("wheat", day(seed, n)[0], time=date)
    return lab


def test_a_recurring_id_is_never_guessed(two_days):
    rows = two_days.add_references("wheat", pd.DataFrame({"sample": [1, 12, 99, None], "protein": 11.0}))
    assert ids(rows) == [0, 22, 0, 0]
    assert codes(rows) == ["several_results", "", "no_result", "no_id"]
    assert two_days.results()["protein_reference"].count() == 1


@pytest.mark.parametrize(
    "form", ["%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y", "%Y%m%d", "%Y年%m月%d日", None]
)
def test_the_date_tells_recurring_ids_apart(two_days, form):
    dates = pd.to_datetime(["2025-03-03", "2025-03-04", "2025-03-05", "2025-03-03"])
    table = pd.DataFrame({"Sample": [1, 1, 1, 12], "Date": dates.strftime(form) if form else dates})
    table.assign(**{"Protein (%)": [10.5, 11.5, 12.5, 13.5]}).to_excel("lab.xlsx", index=False)
    rows = two_days.add_references("wheat", "lab.xlsx")
    assert ids(rows) == [1, 11, 0, 0]
    assert codes(rows)[2:] == ["no_result_on_date"] * 2
    assert two_days.results(sample=1)["protein_reference"].tolist() == [10.5, 11.5]


def test_a_date_that_fits_in_two_ways_is_refused(lab, day):
    for seed, date in ((1, "2025-03-04"), (2, "2025-04-03")):
        lab.measure("wheat", day(seed)[0], time=date)
    table = pd.DataFrame({"sample": [1], "date": "03/04/2025", "protein": 11.0})
    assert codes(lab.add_references("wheat", table)) == ["ambiguous_date"]


def test_tomorrow_s_values_do_not_go_to_today_s_running_numbers(lab, day):
    lab.measure("wheat", day(1)[0], time="2025-03-03")
    table = pd.DataFrame({"sample": [1], "date": "2025-03-04", "protein": 11.0})
    assert codes(lab.add_references("wheat", table)) == ["no_result_on_date"]


def test_a_unique_id_may_have_the_date_of_its_analysis(lab, day):
    lab.measure("wheat", day(1, ids=numbered(10, "W25-"))[0], time="2025-03-03")
    table = pd.DataFrame({"Lab no": ["W25-3"], "Analysis date": "2025-03-07", "protein": 11.0})
    assert ids(lab.add_references("wheat", table)) == [3]


def test_the_time_of_day_tells_a_repeated_id_apart(lab, day):
    for seed, time in ((1, "08:00"), (2, "15:30")):
        lab.measure("wheat", day(seed)[0], time=f"2025-03-03 {time}")
    table = pd.DataFrame({"sample": 1, "time": ["2025-03-03", "2025-03-03 15:30"], "protein": 11.0})
    assert ids(lab.add_references("wheat", table)) == [0, 11]


def test_result_id_decides_and_must_agree_with_the_sample(two_days):
    Path("lab.csv").write_text(
        "result_id;sample;protein\n11;1;10,5\n12;7;11,5\n99;1;12,5\n;12;13,5\n", "utf-8"
    )
    rows = two_days.add_references("wheat", "lab.csv")
    assert ids(rows) == [11, 0, 0, 22]
    assert codes(rows)[1:3] == ["sample_and_result_differ", "unknown_result"]
    Path("ids.csv").write_text("result_id,protein\n1,9.5\n2,9.6\n", "utf-8")
    assert ids(two_days.add_references("wheat", "ids.csv")) == [1, 2]


def test_an_exported_table_gives_its_reference_column_and_not_its_predictions(two_days, cli):
    cli("lab", "lab", "results", "wheat", "--out", "export.csv")
    table = pd.read_csv("export.csv")
    table.loc[13, "protein_reference"] = 12.25
    table.to_csv("export.csv", index=False)
    two_days.add_references("wheat", "export.csv")
    assert two_days.results().set_index("result_id")["protein_reference"].dropna().to_dict() == {14: 12.25}
    with refused("no_reference_values"):
        two_days.add_references("wheat", table.drop(columns="protein_reference"))


def test_a_retest_is_averaged_but_a_table_that_is_added_again_is_not(two_days):
    def add(*values, **options):
        rows = two_days.add_references("wheat", pd.DataFrame({"result_id": 1, "protein": values}), **options)
        return two_days.results()["protein_reference"][0], codes(rows)[0]

    assert add(11.0) == (11, "")
    assert add(11.0, 11.4) == (11.2, "")
    assert add(11.0) == (11.2, "")
    assert add(17.5) == (11.2, "duplicates_disagree")
    assert add(12.0, replace="a typing error") == (12, "")
    assert add(11.0, 11.4) == (12, "value_withdrawn")
    two_days.withdraw(1, "the wrong flask", target="protein")
    assert two_days.results()["protein_reference"].isna().all()
    reasons = two_days.history(result_id=1)["reason"].tolist()
    assert reasons == ["", "", "", *["a typing error"] * 3, "the wrong flask"]


def test_other_columns_and_values_that_are_no_numbers_are_named(two_days, model):
    two_days.add_product("barley", model)
    Path("lab.csv").write_text(
        "result_id,product,protein,moistur\n1,wheat,n.d.,1\n2,wheat,-999,1\n3,wheat,,1\n4,barley,11,1\n5,,11%,1\n",
        "utf-8",
    )
    with warned("columns_without_target", columns="moistur"):
        rows = two_days.add_references("wheat", "lab.csv")
    assert codes(rows) == ["not_a_number", "missing_value_code", "no_value", "other_product", ""]
    assert two_days.results()["protein_reference"].dropna().tolist() == [11]
    with refused("no_reference_values"):
        two_days.add_references("wheat", pd.DataFrame({"sample": [1], "protien": [11]}))


def test_a_withdrawn_result_leaves_its_id_to_the_rescan_of_that_day(lab, day):
    for seed in (1, 2):
        lab.measure("wheat", day(seed, 1, ids=["S1"])[0], time="2025-03-03")
    lab.withdraw(1, "a dirty window")
    assert ids(lab.add_references("wheat", pd.DataFrame({"sample": ["S1"], "protein": 11.0}))) == [2]


@pytest.mark.parametrize(
    ("dates", "options", "expected"),
    [
        ({"Date": "2025-03-04", "NIR date": "2025-03-03"}, {}, 1),
        ({"Date": "2025-03-03", "Report date": "2025-03-04"}, {}, 1),
        ({"Date": "2025-03-04", "Sampling date": "2025-03-03"}, {}, 0),
        ({"Analysis date": "2025-03-04"}, {}, 0),
        ({"Analysis date": "2025-03-04"}, {"time": "analysis date"}, 11),
        ({"Date": "04.03.2025 09.00.00"}, {}, 11),
    ],
)
def test_only_the_day_of_the_scan_tells_ids_apart(two_days, dates, options, expected):
    table = pd.DataFrame({"sample": [1], **dates, "protein": 11.0})
    assert ids(two_days.add_references("wheat", table, **options)) == [expected]


def test_a_unique_id_needs_no_date_among_ids_that_recur(two_days, day):
    two_days.measure("wheat", day(3, 2, ids=["F-101", "F-102"])[0], time="2025-03-04")
    table = pd.DataFrame({"sample": ["F-101", "f102"], "date": "2025-03-09", "protein": 11.0})
    rows = two_days.add_references("wheat", table)
    assert ids(rows) == [23, 0]
    assert said(rows["reason"], "no_result", sample="F-102")


@pytest.mark.parametrize(("names", "expected"), [(("Wheat", "soy"), [10.0]), (("Monday", "Tuesday"), [])])
def test_the_sheets_of_a_workbook_are_not_averaged(two_days, names, expected):
    with pd.ExcelWriter("lab.xlsx") as workbook:
        for name, value in zip(names, (10.0, 11.0), strict=True):
            pd.DataFrame({"sample": [12], "protein": value}).to_excel(workbook, sheet_name=name, index=False)
    two_days.add_references("wheat", "lab.xlsx")
    assert two_days.results()["protein_reference"].dropna().tolist() == expected


def test_a_product_without_a_model_is_excluded_too(two_days):
    table = pd.DataFrame({"sample": [11, 12], "Product": ["wheat", "soy meal"], "protein": 11.0})
    assert codes(two_days.add_references("wheat", table)) == ["", "other_product"]


def test_a_row_counter_is_not_taken_for_the_ids(two_days):
    Path("lab.csv").write_text(
        "No., Cup, Date, 粗蛋白\n1, 4, 2025-03-03, 10.5\n2, 5, 2025-03-03, 11.5\n", "utf-8"
    )
    with refused("ambiguous_id_column", other="Cup"):
        two_days.add_references("wheat", "lab.csv", columns={"protein": "粗蛋白"})
    assert ids(
        two_days.add_references("wheat", "lab.csv", columns={"protein": "粗蛋白"}, id_column="Cup")
    ) == [4, 5]


def test_a_value_in_another_unit_is_not_stored(two_days):
    rows = two_days.add_references("wheat", pd.DataFrame({"result_id": [1, 2], "protein": [115.0, 19.0]}))
    assert codes(rows) == ["implausible_value", ""]


def test_reference_values_follow_a_corrected_id_and_its_undoing(lab, day):
    lab.measure("wheat", day(1, 2, ids=["AB", "CD"])[0])
    table = pd.DataFrame({"sample": ["AB", "CD"], "protein": [10.0, 11.0]})
    lab.add_references("wheat", table)
    for result_id, sample in ((1, "CD"), (2, "AB")):
        with warned("references_withdrawn"):
            lab.correct(result_id, "swapped", sample=sample)
    lab.add_references("wheat", table)
    assert lab.results()["protein_reference"].tolist() == [11, 10]
    for result_id in (1, 2):
        lab.undo(result_id, "they were right")
    assert lab.results()[["sample", "protein_reference"]].to_numpy().tolist() == [["AB", 10], ["CD", 11]]


def routine(lab, biases, n=10, check_drift=0.0):
    """A day for each bias, with ids from 1, two scans of each sample, and a check sample."""
    check = unrelated(1, 99)[0]
    start = len(set(lab.results()["time"]))
    for number, bias in enumerate(biases, start + 1):
        x, y = unrelated(n, number)
        date = f"2025-03-{number:02}"
        x = rescanned(np.vstack([x, check + check_drift * np.sin(np.arange(60) / 3)]), 2, seed=number)
        lab.measure("wheat", spectra_of(x, samples=np.repeat([*numbered(n, ""), "QC"], 2)), time=date)
        table = pd.DataFrame({"sample": numbered(n, ""), "date": date, "protein": y + bias})
        assert lab.add_references("wheat", table)["result_id"].count() == n


def test_adjust_uses_the_samples_since_the_alarm_began(lab):
    lab.add_product("wheat", check="QC")
    routine(lab, [0] * 6)
    assert not lab.monitor("wheat").table["alarm"].any()
    assert lab.validate("wheat").metrics["rmsep"].item() < 0.14
    with warned("not_adjusted"):
        assert lab.adjust("wheat") == 1
    routine(lab, [2.6] * 2)
    charts = lab.monitor("wheat")
    assert (len(charts.table), charts.summary["action"]) == (88, "adjust")
    assert "lab FOLDER adjust wheat" in str(charts)
    assert "MODEL FILE" not in str(charts)
    assert charts.table["result_id"].tolist() == list(range(1, 89))
    assert not lab.monitor("wheat", until="2025-03-06").table["alarm"].any()

    assert lab.adjust("wheat", reason="a new season") == 2
    new = spectra_of(unrelated(20, 50)[0])
    shift = lab.model("wheat").predict(new)["predicted"] - lab.model("wheat", 1).predict(new)["predicted"]
    assert np.abs(shift - 2.6).max() < 0.1
    assert lab.history("wheat").iloc[-1][["action", "model_version"]].tolist() == ["adjust", 2]
    with refused("too_few_samples"):
        lab.monitor("wheat")

    routine(lab, [2.6] * 2)
    assert not lab.monitor("wheat").table["alarm"].any()
    assert lab.validate("wheat").metrics["rmsep"].item() < 0.16
    both = lab.monitor("wheat", since="2025-03-01")
    assert both.table.groupby("model_version")["alarm"].any().tolist() == [True, False]
    assert both.save("charts")
    assert lab.verify().empty


def test_the_check_sample_is_followed_day_by_day(lab):
    lab.add_product("wheat", check="QC")
    routine(lab, [0] * 8, n=2)
    assert not lab.monitor("wheat").table["alarm"].any()
    routine(lab, [0] * 4, n=2, check_drift=0.03)
    charts = lab.monitor("wheat")
    assert len(said(charts.table["note"], "check_sample")) == 12
    assert charts.summary["action"] == "transfer"


def test_the_suggested_sheet_can_be_filled_in_and_added(two_days, cli):
    two_days.add_references("wheat", pd.DataFrame({"result_id": range(1, 6), "protein": 11.0}))
    cli("lab", "lab", "suggest", "wheat", "-n", "8", "--out", "sheet.csv")
    sheet = pd.read_csv("sheet.csv")
    assert sheet["result_id"].min() > 5
    sheet.assign(protein=12.0).to_csv("sheet.csv", index=False)
    assert ids(two_days.add_references("wheat", "sheet.csv")) == sheet["result_id"].tolist()


def test_the_record_can_be_calibrated_on_even_with_another_axis(lab):
    routine(lab, [0] * 4)
    spectra = lab.spectra("wheat")
    renewed = cb.run("pls", spectra.sel(wavelength=slice(1000, 1100)), target="protein")
    assert renewed.metrics["rmsecv"].item() < 0.2
    lab.add_product("wheat", renewed.model)
    assert lab.spectra("wheat", since="2025-03-04").shape == (22, 51)
