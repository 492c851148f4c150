"""Products, results, corrections and the audit."""

import datetime
import hashlib
import io
import shutil
import sqlite3
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import calibrant as cb
from support import numbered, refused, rescanned, says, spectra_of, unrelated, warned, write_table

COLUMNS = (
    "result_id time product sample n_scans protein protein_lower protein_upper protein_reference status "
    "reason specification model_version model_sha256 source_file revision"
)


def one_scan(name, x):
    Path(name).parent.mkdir(exist_ok=True)
    pd.DataFrame({"Wavelength (nm)": 1000 + 2 * np.arange(len(x)), "Absorbance": x}).to_csv(name, index=False)
    return name


def tamper(lab, statement):
    with closing(sqlite3.connect(lab.folder / "laboratory.sqlite")) as connection:
        for [name] in connection.execute("SELECT name FROM sqlite_master WHERE type = 'trigger'").fetchall():
            connection.execute(f"DROP TRIGGER {name}")
        connection.execute(statement)
        connection.commit()


def test_a_result_says_when_with_which_model_and_from_which_file(lab, model, day):
    file, truth = day(1, operator="night shift")
    new = lab.measure("Wheat", file, time="2025-03-03 08:15")
    assert list(new) == [*COLUMNS.split(), "operator"]
    assert np.abs(new["protein"] - truth).max() < 0.4
    row = new.iloc[4]
    assert row[["result_id", "product", "sample", "model_version"]].tolist() == [5, "wheat", "5", 1]
    assert (row["time"], row["source_file"]) == (pd.Timestamp("2025-03-03 08:15"), "day1.csv")
    assert (
        row["model_sha256"]
        == model.sha256
        == hashlib.sha256(lab.model("wheat").path.read_bytes()).hexdigest()
    )
    pd.testing.assert_frame_equal(cb.Lab("lab").results(), new)
    assert list(lab.results(sample="nobody")) == COLUMNS.split()
    [copy] = (lab.folder / "scans").rglob("day1.csv")
    assert copy.read_bytes() == file.read_bytes()


def test_a_scan_s_own_time_comes_first_then_the_given_one_then_now(lab, day):
    lab.measure("wheat", day(1, Date="31.01.2025 14:05")[0], time="2025-03-03")
    lab.measure("wheat", day(2)[0], time=datetime.date(2025, 3, 3))
    before = pd.Timestamp.now().floor("s")
    lab.measure("wheat", day(3)[0])
    own, given, now = lab.results()["time"].unique()
    assert (own, given) == (pd.Timestamp("2025-01-31 14:05"), pd.Timestamp("2025-03-03"))
    assert before <= now <= pd.Timestamp.now()
    assert (
        len(lab.results(until="2025-01-31")) == len(lab.results(since="2025-03-03", until="2025-03-03")) == 10
    )
    assert lab.results(until="2025-01-31 14:00").empty
    assert lab.results(last=3)["result_id"].tolist() == [28, 29, 30]
    with refused("not_a_date", at=["since"]):
        lab.results(since="03/04/2025")


@pytest.mark.parametrize("scanned", ["2025-03-04", "2025-04-03"])
def test_an_ambiguous_date_is_the_one_near_the_time_of_measuring(lab, day, scanned):
    file, _ = day(1, Date="03/04/2025")
    with refused("ambiguous_date"):
        lab.measure("wheat", file, time="2025-09-01")
    assert set(lab.measure("wheat", file, time=f"{scanned} 17:00")["time"]) == {pd.Timestamp(scanned)}


def test_no_scan_gives_a_second_result(lab):
    x, ids = unrelated(12, 1)[0], numbered(12)
    file = write_table(Path("day.csv"), x[:8], samples=ids[:8])
    shutil.copy(file, "copy.csv")
    assert len(lab.measure("wheat", [file, file, "copy.csv"])) == 8
    for again in (file, "copy.csv", cb.read(file)):
        with warned("already_measured"):
            assert lab.measure("wheat", again, time="2030-01-01").empty
    write_table(file, x[4:], samples=ids[4:])  # the instrument exports its last eight scans
    assert lab.measure("wheat", file)["sample"].tolist() == ids[8:]
    assert lab.results()["sample"].tolist() == ids
    assert "skip_copy" in lab.history("wheat")["action"].tolist()
    lab.add_product("barley", lab.model("wheat"))
    assert len(lab.measure("barley", file)) == 8


def test_programs_that_measure_at_once_store_each_scan_once(lab, day):
    files = [day(seed)[0] for seed in (1, 2, 3)] * 3
    with ThreadPoolExecutor(4) as pool:
        counts = list(pool.map(lambda file: len(cb.Lab("lab").measure("wheat", file)), files))
    assert sum(counts) == 30
    assert sorted(lab.results()["result_id"]) == list(range(1, 31))


def test_a_replicate_that_arrives_later_revises_its_result(lab):
    lab.add_product("wheat", id_pattern=r"(.+)_\d+$")
    x = rescanned(unrelated(3, 1)[0], 3)
    for name, row, time in [
        ("A_1", 0, "08:00"),
        ("B_1", 3, "08:01"),
        ("A_2", 1, "08:02"),
        ("QC", 6, "08:03"),
    ]:
        lab.measure("wheat", one_scan(f"{name}.csv", x[row]), time=f"2025-03-03 {time}")
    lab.measure("wheat", one_scan("B_1.csv", x[4]), time="2025-03-03 08:04")  # the same name is a new sample
    lab.measure("wheat", one_scan("A_3.csv", x[2]), time="2025-03-03 11:00")
    results = lab.results()[["result_id", "sample", "n_scans", "revision", "source_file"]]
    assert results.to_numpy().tolist() == [
        [1, "A", 2, 2, "A_1.csv; A_2.csv"],
        [2, "B", 1, 1, "B_1.csv"],
        [3, "QC", 1, 1, "QC.csv"],
        [4, "B", 1, 1, "B_1.csv"],
        [5, "A", 1, 1, "A_3.csv"],
    ]
    assert lab.verify().empty


def test_a_replicate_that_is_added_to_a_table_revises_its_result(lab):
    x, ids = rescanned(unrelated(2, 1)[0], 2), ["A", "A", "B", "B"]
    for n in (1, 3, 4):
        lab.measure("wheat", write_table(Path("day.csv"), x[:n], samples=ids[:n]))
    assert lab.results()[["sample", "n_scans"]].to_numpy().tolist() == [["A", 2], ["B", 2]]


def test_a_single_spectrum_has_the_same_id_alone_and_in_a_folder(lab):
    x = unrelated(4, 1)[0]
    for first, folder in ((0, Path("alone")), (2, Path("together"))):
        one_scan(folder / "S1.csv", x[first])
        write_table(folder / "export.csv", x[first + 1 : first + 2], samples=["S2"])
    for given in ("alone/export.csv", "alone/S1.csv", "together"):
        lab.measure("wheat", given, time="2025-03-03")
    assert lab.results()["sample"].tolist() == ["S2", "S1", "S1", "S2"]


def test_a_bad_file_is_set_aside_and_a_bad_scan_gets_a_row(lab):
    x = unrelated(4, 1)[0]
    x[2, 5] = np.nan
    write_table(Path("good.csv"), x)
    write_table(Path("shifted.csv"), unrelated(2, 2)[0].repeat(2, axis=1), wavelength=999.5 + np.arange(120))
    with warned("file_rejected", n=1):
        new = lab.measure("wheat", ["good.csv", "shifted.csv"])
    assert new["status"].tolist() == ["ok", "ok", "unreadable", "ok"]
    assert (new["specification"][2], new["n_scans"][2]) == ("inconclusive", 0)
    [(copy, reason)] = lab.rejected("wheat").items()
    assert reason.remedy.option == "resample"
    assert copy.with_name("shifted.csv.reason.txt").read_text("utf-8").strip() == reason
    with refused("nothing_predicted"):
        lab.measure("wheat", copy)
    with refused("file_not_found"):
        lab.measure("wheat", ["good.csv", "missing.csv"])
    lab.add_product("wheat", resample=True)
    assert len(lab.measure("wheat", copy)) == 2
    assert not lab.rejected("wheat")
    assert lab.verify().empty


def test_the_decision_uses_the_whole_interval(lab, model):
    x = unrelated(1, 1)[0]
    [row] = cb.predict(model, spectra_of(x), summary=True).itertuples()
    lower, value, upper = row.protein_lower, row.protein, row.protein_upper
    cases = {
        (lower, upper): "pass",
        (None, upper): "pass",
        (value, None): "inconclusive",
        (upper, 20): "inconclusive",
        (upper + 0.01, 20): "fail",
        (None, lower - 0.01): "fail",
    }
    for number, (limits, expected) in enumerate(cases.items()):
        assert lab.add_product("wheat", specifications={"Protein": limits}) == 1
        assert lab.measure("wheat", spectra_of(x, samples=[number]))["specification"].item() == expected
    lab.add_product("wheat", specifications={"protein": (-100, 100)})
    odd = lab.measure("wheat", spectra_of(x + 0.1 * np.sin(np.arange(60))))
    assert (odd["status"].item(), odd["specification"].item()) == ("outlier", "fail")
    assert lab.verify().empty  # each result keeps the limits of its time


def test_a_classifier_passes_its_allowed_classes(lab):
    x, y = unrelated(120)
    is_clear = np.abs(y - 11) > 1.5
    x, kind = x[is_clear], np.where(y[is_clear] > 11, "hard", "soft")
    model = cb.run(["plsda"], spectra_of(x[10:], kind=kind[10:]), target="kind").model
    lab.add_product("flour", model, {"kind": "hard"})
    new = lab.measure("flour", spectra_of(x[:10]))
    is_ok = new["status"] == "ok"
    assert is_ok.sum() > 7
    assert (new["specification"] == np.where(kind[:10] == "hard", "pass", "fail"))[is_ok].all()
    lab.add_references("flour", pd.DataFrame({"sample": new["sample"], "Kind": np.strings.upper(kind[:10])}))
    assert lab.results("flour")["kind_reference"].tolist() == kind[:10].tolist()
    assert not lab.monitor("flour").table["alarm"].any()
    assert lab.verify().empty


@pytest.mark.parametrize(
    ("settings", "code"),
    [
        ({"specifications": {"protein": (14, 11)}}, "invalid_specification"),
        ({"specifications": {"protein": (None, None)}}, "invalid_specification"),
        ({"specifications": {"protein": (float("nan"), 3)}}, "invalid_specification"),
        ({"specifications": {"fat": (1, 2)}}, "unknown_name"),
        ({"id_pattern": "no group"}, "invalid_id_pattern"),
        ({"references": "lab.csv"}, "option_does_not_apply"),
        ({"product": "../elsewhere"}, "invalid_product_name"),
        ({"product": "CON"}, "invalid_product_name"),
        ({"product": "barley"}, "no_model"),
    ],
)
def test_a_wrong_setting_changes_nothing(lab, settings, code):
    with refused(code):
        lab.add_product(**{"product": "wheat"} | settings)
    assert len(lab.history()) == 1


def test_another_model_is_the_next_version_and_old_results_keep_theirs(lab, model, day):
    x, y = unrelated(60, 9)
    cb.run("pls", spectra_of(x, protein=y + 1), target="protein").model.save("second.calibrant")
    lab.measure("wheat", day(1)[0], time="2025-03-03")
    assert lab.add_product("wheat", model) == 1
    assert lab.add_product("wheat", "second.calibrant", reason="new season") == 2
    sha256 = hashlib.sha256(Path("second.calibrant").read_bytes()).hexdigest()
    Path("second.calibrant").unlink()
    lab.measure("wheat", day(2)[0], time="2025-03-04")
    results = lab.results("wheat", sample=7)
    assert results["model_sha256"].tolist() == [model.sha256, sha256]
    assert lab.products["wheat"].specifications == {"protein": [9, 13]}
    history = lab.history("wheat")[["user", "action", "model_version", "reason"]]
    assert history.to_numpy().tolist() == [
        ["tester", "add_product", 1, ""],
        ["tester", "change_product", 2, "new season"],
    ]
    assert lab.model("wheat", 1).sha256 == model.sha256
    assert lab.verify().empty


def test_corrections_are_new_entries_with_who_and_why(lab):
    x = rescanned(unrelated(3, 1)[0], 2)
    for name, row in [("A_1", 0), ("A_2", 1), ("B", 2), ("C", 4)]:
        lab.measure("wheat", spectra_of(x[[row]], samples=[name]), time="2025-03-03")
    lab.add_references("wheat", pd.DataFrame({"result_id": [2], "protein": [11.0]}))
    with refused("no_reason"):
        lab.withdraw(3, " ")
    lab.withdraw(3, "the cup was half empty")
    lab.correct(4, "mistyped", sample="D")
    lab.combine([1, 2], "replicates")
    results = lab.results()
    assert results["sample"].tolist() == ["A", "A_2", "B", "D"]
    assert results["status"].tolist() == ["ok", "withdrawn", "withdrawn", "ok"]
    assert (results["n_scans"][0], results["protein_reference"][0]) == (2, 11)
    assert results["protein"].isna().tolist() == [False, True, True, False]
    story = lab.history(result_id=3)
    assert story[["action", "user", "reason"]].to_numpy().tolist() == [
        ["measure", "tester", ""],
        ["withdraw", "tester", "the cup was half empty"],
    ]
    with refused("result_withdrawn"):
        lab.correct(3, "again", sample="E")
    with refused("unknown_result"):
        lab.withdraw(np.int64(99), "no such")
    assert lab.verify().empty


def test_a_mistaken_change_can_be_undone_once(lab, day):
    lab.measure("wheat", day(1, 3)[0])
    lab.add_references("wheat", pd.DataFrame({"result_id": [1, 2], "protein": [10.0, 11.0]}))
    before = lab.results().drop(columns="revision")
    lab.combine([1, 2], "a slip")
    lab.withdraw(3, "another slip")
    for result_id in (2, 3):
        lab.undo(result_id, "a mistyped number")
    pd.testing.assert_frame_equal(lab.results().drop(columns="revision"), before)
    with refused("nothing_to_undo"):
        lab.undo(1, "again")
    assert lab.verify().empty


def test_the_model_s_pattern_joins_files_only_where_their_spectra_confirm_it(lab):
    x, y = unrelated(40)
    names = [f"S{number}_{scan}" for number in range(40) for scan in (1, 2)]
    write_table(Path("known.csv"), rescanned(x, 2), samples=names, protein=np.repeat(y, 2))
    lab.add_product(
        "wheat", cb.run("pls", cb.read("known.csv", id_pattern=r"(.+)_\d+$"), target="protein").model
    )
    x = rescanned(unrelated(3, 1)[0], 2)
    for name, row in [("LOT_1", 0), ("LOT_2", 2), ("A_1", 4), ("A_2", 5)]:
        lab.measure("wheat", one_scan(f"{name}.csv", x[row]))
    assert lab.results()[["sample", "n_scans"]].to_numpy().tolist() == [["LOT_1", 1], ["LOT_2", 1], ["A", 2]]


def test_an_export_with_fewer_decimals_is_no_new_scan_but_a_rescan_is(lab):
    x = unrelated(3, 1)[0]
    for values, n_new in (
        (x.round(7), 3),
        (x.round(6), 0),
        (x.round(4), 0),
        (rescanned(x, 1, noise=1e-4).round(4), 3),
    ):
        assert len(lab.measure("wheat", write_table(Path("day.csv"), values))) == n_new


def test_an_hourly_check_sample_gives_a_result_each_time(lab):
    lab.add_product("wheat", check="QC")
    times = [f"2025-03-03 {time}" for time in ("10.00.00", "10.02.00", "11.00.00")]
    new = lab.measure("wheat", spectra_of(rescanned(unrelated(1, 1)[0], 3), samples=["QC"] * 3, time=times))
    assert (new["n_scans"].tolist(), new["time"].dt.hour.tolist()) == ([2, 1], [10, 11])


def test_sample_numbers_are_not_offered_as_replicates(lab, day):
    with cb.collect_warnings() as warnings:
        lab.measure("wheat", day(1, 3, ids=["F-101", "F-102", "F-103"])[0])
    assert not warnings


def test_the_database_refuses_changes_and_a_later_schema_is_refused(lab, day):
    lab.measure("wheat", day(1)[0])
    with closing(sqlite3.connect(lab.folder / "laboratory.sqlite")) as connection:
        for statement in ("UPDATE predictions SET value = 12", "DELETE FROM results", "DELETE FROM events"):
            with pytest.raises(sqlite3.IntegrityError):
                connection.execute(statement)
        connection.rollback()
        connection.execute("PRAGMA user_version = 2")
    with refused("newer_format"):
        cb.Lab("lab")
    (lab.folder / "laboratory.sqlite").write_bytes(b"not a database" * 100)
    with refused("database_failed"):
        cb.Lab("lab")


@pytest.mark.parametrize(
    ("statement", "code"),
    [
        ("UPDATE predictions SET value = value + 0.01 WHERE entry_id = 4", "result_differs"),
        ("UPDATE results SET specification = 'other' WHERE entry_id = 4", "result_differs"),
        (
            "UPDATE scans SET spectrum = (SELECT spectrum FROM scans WHERE scan_id = 1) WHERE scan_id = 4",
            "result_differs",
        ),
        ("UPDATE scans SET spectrum = x'001122' WHERE scan_id = 4", "scans_damaged"),
        ("DELETE FROM predictions WHERE entry_id = 4", "result_differs"),
    ],
)
def test_verify_finds_a_changed_result(lab, day, statement, code):
    lab.measure("wheat", day(1)[0])
    tamper(lab, statement)
    [problem] = lab.verify().itertuples()
    assert (problem.result_id, problem.reason.code) == (4, code)


def test_verify_finds_a_deleted_result_and_changed_files(lab, day):
    for seed in (1, 2):
        lab.measure("wheat", day(seed)[0])
    next((lab.folder / "scans").rglob("day2.csv")).write_text("changed", "utf-8")
    assert lab.verify()["result_id"].tolist() == list(range(11, 21))
    shutil.copy("day2.csv", next((lab.folder / "scans").rglob("day2.csv")))
    tamper(lab, "DELETE FROM results WHERE entry_id = 20")
    assert [reason.code for reason in lab.verify()["reason"]] == ["rows_deleted"]
    lab.model("wheat").path.write_bytes(b"")
    assert lab.verify()["result_id"].count() == 19


def test_a_backup_is_a_laboratory_and_never_replaces_another(lab, day, model):
    for seed in (1, 2):
        lab.measure("wheat", day(seed)[0])
        lab.backup("copy")
    copy = cb.Lab("copy")
    pd.testing.assert_frame_equal(copy.results(), lab.results())
    assert copy.verify().empty
    copy.measure("wheat", day(3)[0])
    cb.Lab("other").add_product("barley", model)
    for folder in ("copy", "other"):
        with refused("would_overwrite_laboratory"):
            lab.backup(folder)


def test_users_text_stays_text(lab, model, cli):
    name, sample = "a'; DROP TABLE results; --", "=cmd|'/c calc'!A1"
    lab.add_product(name, model)
    x = unrelated(2, 1)[0]
    lab.measure(name, spectra_of(x, samples=[sample, "007"], **{"status": ["@x", "{0}"], "a'b": ["1", "2"]}))
    assert lab.results(name, sample=sample)["status_2"].item() == "@x"
    assert lab.results(sample="%").empty
    assert f",'{sample}," in cli("lab", "lab", "results").stdout
    sheet = openpyxl.load_workbook(io.BytesIO(lab.workbook(lab.results(), "zh"))).worksheets[0]
    assert [(cell.value, cell.data_type) for cell in sheet["D"][1:]] == [(sample, "s"), ("007", "s")]


def test_a_column_of_the_scans_is_no_reference_value_until_it_is_added(lab):
    x, y = unrelated(6, 1)
    file = write_table(Path("day.csv"), x, protein=y.round(2))
    with warned("references_among_scans"):
        new = lab.measure("wheat", file)
    assert new["protein_reference"].isna().all()
    with cb.collect_warnings() as warnings:
        lab.add_references("wheat", file)
    assert not warnings
    assert lab.results()["protein_reference"].tolist() == y.round(2).tolist()


def test_the_commands_report_failure_by_their_exit_code(lab, day, cli):
    Path("empty.csv").touch()
    assert (
        cli(
            "lab", "lab", "measure", "wheat", day(1)[0], "empty.csv", "--out", "new.csv", fails=True
        ).exit_code
        == 1
    )
    cli("lab", "lab", "measure", "wheat", "day1.csv", "--out", "new.csv")
    assert len(pd.read_csv("new.csv")) == 10
    [error] = cli("lab", "lab", "results", "--out", "lab/laboratory.sqlite", fails=True).messages
    assert says(error, "would_overwrite_input")
    cli(
        "lab",
        "lab",
        "add-product",
        "wheat",
        "--specification",
        "protein=..12",
        "--check",
        "QC",
        "--user",
        "qa",
    )
    cli("lab", "lab", "add-product", "wheat", "--remove", "check")
    assert (lab.products["wheat"].specifications, lab.products["wheat"].check) == (
        {"protein": [None, 12]},
        "",
    )
    assert lab.history()["user"].iloc[-2] == "qa"
    assert "at most 12" in cli("lab", "lab", "products").stdout
    cli("lab", "lab", "verify")
    assert says(cli("lab", "mistyped", "verify", fails=True).messages[0], "no_laboratory")
    tamper(lab, "UPDATE predictions SET value = 1")
    assert cli("lab", "lab", "verify", fails=True).exit_code == 3
