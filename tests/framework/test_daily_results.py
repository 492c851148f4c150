"""`predict` as a laboratory uses it: a row a sample, from files of which some are bad."""

import hashlib
import io
import shlex
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
import pytest

import calibrant as cb
from calibrant.io import SheetTable, xlsx_file
from calibrant.metrics import outside_range
from support import mixtures, rescanned, said, says, spectra_of, warned, within, write_table

X, Y = mixtures(80)
# New samples well within the calibration.
NEW = (mixtures(12, seed=5)[0] + X.mean(axis=0)) / 2
AXIS = 1000 + 2 * np.arange(60)
RECIPE = {"steps": [{"pls": {"n_components": 3}}], "target": "y"}
FORMAT_1 = Path(__file__).parents[1] / "fixtures" / "format-1"


@pytest.fixture(scope="module")
def model():
    spectra = spectra_of(X, Y, z=1000 * X[:, 48] + np.random.default_rng(0).normal(0, 20, 80))
    return cb.run(RECIPE | {"target": ["y", "z"]}, spectra).model


@pytest.fixture
def saved(model, cli):
    model.save("m.calibrant")
    return "m.calibrant"


def summary(model, x, ids, **options):
    return cb.predict(model, spectra_of(x, samples=ids), summary=True, **options).set_index("sample")


def table_of(done):
    return pd.read_csv(io.StringIO(done.stdout), dtype=str, keep_default_na=False)


def write_scan(path, x, axis=AXIS):
    Path(path).parent.mkdir(exist_ok=True)
    Path(path).write_text("nm,value\n" + "".join(f"{a},{b}\n" for a, b in zip(axis, x, strict=True)), "utf-8")


def test_scans_are_averaged_and_the_interval_is_rounded_outwards(model):
    x = rescanned(NEW[:4], 3)
    table, scans = summary(model, x, list("aaabbbcccddd")), model.predict(spectra_of(x))
    assert (
        " ".join(table)
        == "n_scans y y_lower y_upper z z_lower z_upper status reason model_sha256 source_file"
    )
    assert table["n_scans"].tolist() == [3] * 4
    for name, step in (("y", 0.001), ("z", 1)):  # their errors are in the hundredths and in the tens
        mean, lower, upper = (
            scans[key].sel(target=name).values.reshape(4, 3).mean(axis=1)
            for key in ("predicted", "lower", "upper")
        )
        np.testing.assert_allclose(table[name], np.round(mean / step) * step)
        np.testing.assert_allclose(table[f"{name}_lower"], np.floor(lower / step) * step)
        np.testing.assert_allclose(table[f"{name}_upper"], np.ceil(upper / step) * step)


def test_a_faulty_scan_is_named_and_never_spoils_a_result_that_is_ok(model):
    x = rescanned(NEW[:4], 3)
    x[1, 30:] += 0.3  # a fault
    x[4] = NEW[8]  # the wrong cup
    x[7, 30:] += 0.3
    x[10] = NEW[9]
    kept = [0, 1, 2, 3, 4, 5, 6, 7, 9, 10]
    ids = [f"{'abcd'[row // 3]}_{row % 3 + 1}" for row in kept]
    table = summary(model, x[kept], ids, id_pattern=r"(.)_\d")
    assert table["status"].tolist() == ["ok", "ok", "outlier", "ambiguous"]
    assert table["n_scans"].tolist() == [2, 2, 1, 2]
    assert all(f"{sample}_2" in reason for sample, reason in table["reason"].items())
    truth = model.predict(spectra_of(NEW[:3]))["predicted"].values[:, 0]
    np.testing.assert_allclose(table["y"][:3], truth, atol=0.02)


def test_a_reason_names_the_target_that_it_concerns(model):
    beyond = X[Y.argmax()] + 0.04 * np.exp(-(((np.linspace(0, 1, 60) - 0.25) / 0.12) ** 2))
    row = summary(model, [beyond], ["a"]).loc["a"]
    assert row["status"] == "out_of_range"
    assert says(row["reason"], "outside_calibrated_range", high=Y.max())
    assert row["reason"] == outside_range(Y.min(), Y.max(), is_below=False).at("y")


def test_scans_that_get_different_classes_are_ambiguous():
    clear = np.abs(Y - 6) > 1.5
    model = cb.run(
        {"steps": ["plsda"], "target": "y"}, spectra_of(X[clear], np.where(Y[clear] > 6, "hi", "lo"))
    )
    high, low = (X[clear & side].mean(axis=0) for side in (Y > 6, Y < 6))
    table = summary(model.model, [high, high, high, low, high, high, low], list("aabbbcc"))
    assert table["y"].tolist() == ["hi", "hi", ""]
    assert table["status"].tolist() == ["ok", "ambiguous", "ambiguous"]
    assert says(table["reason"]["b"], "scans_disagree")
    assert said(within(table["reason"]["b"]), "", label="lo", scans="b (scan 2 of 3)")


@pytest.mark.parametrize("form", ["S{}_{}", "2024-{}-{}", "S{} ({})", "S{}.00{}", "S{}_rep{}", "S{}r{}"])
def test_the_suggested_pattern_can_be_pasted(form, saved, cli):
    ids = [form.format(sample, scan) for sample in (11, 12, 13) for scan in (1, 2)]
    write_table(Path("new.csv"), rescanned(NEW[:3], 2), samples=ids)
    done = cli("predict", saved, "new.csv", "--summary")
    assert len(table_of(done)) == 6
    [hint] = [each for each in done.messages if each.remedy and each.remedy.option == "id_pattern"]
    assert hint.remedy.in_terminal() in done.stderr
    option = shlex.split(hint.remedy.in_terminal())
    assert table_of(cli("predict", saved, "new.csv", "--summary", *option))["n_scans"].tolist() == ["2"] * 3


def test_a_remembered_pattern_is_used_only_where_it_fits(tmp_path):
    ids = [f"c{row // 2}_{row % 2}" for row in range(80)]
    spectra = cb.read(spectra_of(rescanned(X[:40], 2), Y[:40].repeat(2), samples=ids), id_pattern=r"(.+)_\d+")
    model = cb.run(RECIPE, spectra).model
    assert summary(model, rescanned(NEW[:1], 2), ["a_1", "a_2"]).index.tolist() == ["a"]
    with warned("id_pattern_does_not_match"):
        assert len(summary(model, NEW[:2], ["a", "b"])) == 2
    np.savetxt(tmp_path / "bare.csv", np.vstack([AXIS, NEW]), delimiter=",")
    assert len(cb.predict(model, tmp_path, summary=True)) == 12  # bare_1 and bare_2 are not one sample


@pytest.mark.parametrize(
    ("ids", "n_samples"), [("A7 A8 A9", 3), ("4711 4712 4713", 3), ("1 2 3", 6), ("scan1 scan2 scan3", 6)]
)
def test_equal_ids_are_averaged_across_files_but_running_numbers_are_not(ids, n_samples, saved, cli):
    for name in ("a.csv", "b.csv"):
        write_table(Path(name), NEW[:3], samples=ids.split())
    assert table_of(cli("predict", saved, "a.csv", "b.csv", "--summary"))["sample"].nunique() == n_samples
    assert table_of(cli("predict", saved, "a.csv", "b.csv"))["sample"].unique().tolist() == ids.split()


def test_files_that_are_numbered_anew_each_day_are_kept_apart(saved, cli):
    for row, name in enumerate(["mon/1.csv", "mon/2.csv", "tue/1.csv", "tue/2.csv"]):
        write_scan(name, NEW[row])
    for files in (["mon", "tue"], ["*/*.csv"]):
        found = table_of(cli("predict", saved, *files, "--summary"))["sample"]
        assert found.tolist() == ["mon_1", "mon_2", "tue_1", "tue_2"]


@pytest.mark.parametrize("options", [[], ["--summary"]])
def test_bad_files_and_spectra_get_their_rows_and_stop_nothing(options, saved, cli):
    write_scan("day/good.csv", NEW[0])
    write_scan("day/shifted.csv", NEW[1], AXIS + 1)
    holed = NEW[:3].copy()
    holed[0, 5] = holed[2, 9] = np.nan
    write_table(Path("day/table.csv"), holed, samples=["h1", "whole", "h2"])
    Path("day/empty.csv").touch()
    Path("day/cut.spc").write_bytes(b"abc")
    Path("day/notes.txt").write_text("lamp changed", "utf-8")
    Path("day/lab.csv").write_text("sample,fat\na,1.5\nb,2.5\n", "utf-8")
    cli("predict", saved, "day/good.csv", "--out", "day/yesterday.xlsx")
    cli("predict", saved, "day/good.csv", "--out", "day/yesterday.csv", *options)
    done = cli("predict", saved, "day", "absent.csv", *options, fails=True)
    table = table_of(done).drop_duplicates("sample").set_index("sample")
    lost = table["reason"][table["status"] == "unreadable"]
    assert set(lost.index) == {"cut", "empty", "shifted", "h1", "h2", "absent"}
    assert set(table.index[table["status"] == "ok"]) == {"good", "whole"}
    assert said(done.messages, "not_finite", sample="h2")
    assert all(fact in lost["h2"] for fact in ("h2", "1018"))
    assert said(done.messages, "file_skipped", files="lab.csv, notes.txt, yesterday.csv, yesterday.xlsx")


def test_a_spectrum_that_a_step_refuses_costs_no_other():
    model = cb.fit(["snv", "pls"], spectra_of(X, Y), "y")
    table = summary(model, [NEW[0], np.ones(60), NEW[0]], ["a", "a", "b"])
    assert table.index.tolist() == ["a", "a (scan 2 of 2)", "b"]
    assert table["status"].tolist() == ["ok", "unreadable", "ok"]
    assert says(table["reason"].iloc[1], "flat_spectrum")


def test_wild_values_cost_no_other_spectrum():
    model = cb.fit(["msc", "pls"], spectra_of(X, Y), "y")
    table = summary(model, [NEW[0], 1e300 * NEW[1], NEW[2]], ["a", "b", "c"])
    assert table["status"][["a", "c"]].tolist() == ["ok", "ok"]


def test_a_wrong_quantity_is_unreadable_and_a_conversion_is_told_once(cli):
    cb.fit("pls", cb.read(spectra_of(X, Y), quantity="absorbance"), "y").save("m")
    for name, title in (("a", "Transmittance"), ("b", "Transmittance"), ("c", "Reflectance")):
        write_scan(f"day/{name}.csv", 10 ** -NEW[0])
        Path(f"day/{name}.csv").write_text(
            Path(f"day/{name}.csv").read_text("utf-8").replace("value", title), "utf-8"
        )
    done = cli("predict", "m", "day", fails=True)
    assert table_of(done)["status"].tolist() == ["ok", "ok", "unreadable"]
    assert len(said(done.messages, "quantity_converted")) == 1


def test_if_nothing_can_be_predicted_it_is_an_error_that_spares_earlier_results(saved, cli):
    write_scan("shifted.csv", NEW[0], AXIS + 1)
    done = cli("predict", saved, "shifted.csv", "--summary", fails=True)
    assert said(done.messages, "axes_differ", needed="1000", axis="1001", n=60)
    assert table_of(done)["status"].tolist() == ["unreadable"]
    Path("out.xlsx").write_text("earlier", "utf-8")
    done = cli("predict", saved, "shifted.csv", "--out", "out.xlsx", fails=True)
    assert said(done.messages, "nothing_predicted", file="out.xlsx")
    assert Path("out.xlsx").read_text("utf-8") == "earlier"
    done = cli("predict", saved, "*.csv", "--out", "shifted.csv", fails=True)
    assert said(done.messages, "would_overwrite_input", file="shifted.csv")


def test_the_workbook_has_numbers_as_numbers_and_names_its_model(saved, cli):
    write_table(Path("new.csv"), np.vstack([NEW[:2], 9 * NEW[2]]), samples=["007", "=1+1", "1E5"])
    cli("predict", saved, "new.csv", "--out", "r.xlsx")
    results, about = openpyxl.load_workbook("r.xlsx").worksheets
    assert [cell.value for cell in results["A"]] == ["sample", "007", "=1+1", "1E5"]
    assert (results["C2"].data_type, results["C2"].number_format, results.freeze_panes) == (
        "n",
        "0.000",
        "B2",
    )
    assert [cell.fill.fill_type for cell in results["A"][1:]] == [None, None, "solid"]
    facts = dict(about.iter_rows(values_only=True))
    assert facts["SHA-256"] == hashlib.sha256(Path(saved).read_bytes()).hexdigest()
    assert facts["Model"] == saved


def test_any_text_stays_text_in_a_workbook():
    texts = ["=1+1", "{=A1}", "https://example.org", "<r>a&b</r>", "样品", "a\x1b", "\udce9", "x" * 40_000]
    content = xlsx_file({"A": [SheetTable(["id"], [[text] for text in texts])]})
    cells = openpyxl.load_workbook(io.BytesIO(content))["A"]["A"][1:]
    assert [cell.value for cell in cells] == [*texts[:5], "a\\x1b", "\\udce9", "x" * 32_767]
    assert {(cell.data_type, cell.hyperlink) for cell in cells} == {("s", None)}


def test_low_results_of_a_logarithmic_model_keep_their_digits():
    recipe = RECIPE | {"target_transform": "log", "bounds": [0, None], "replicates": "mean"}
    model = cb.run(recipe, spectra_of(X, np.exp(Y - 4))).model
    low = X[[Y.argmin()]]
    assert summary(model, low, ["a"])["y"]["a"] == pytest.approx(np.exp(Y.min() - 4), rel=0.05)


@pytest.mark.parametrize("file", sorted(FORMAT_1.glob("*.calibrant")), ids=lambda file: file.stem)
def test_models_of_format_1_give_a_workbook(file, cli):
    axis = cb.load(file).axis
    write_table(Path("new.csv"), np.random.default_rng(0).uniform(2, 3, (2, len(axis.values))), axis.values)
    cli("predict", file, "new.csv", "--out", "r.xlsx")
    assert pd.read_excel("r.xlsx", engine="openpyxl")["sample"].tolist() == ["s00", "s01"]


def test_a_chinese_workbook_has_the_same_numbers_and_the_user_s_own_names(cli, tmp_path):
    x, y = mixtures()
    cli("run", "pls", write_table(tmp_path / "old.csv", x, Model=y), "--target", "Model", "--out", "m")
    new = write_table(tmp_path / "new.csv", np.vstack([x[:1], 3 * x[1:2]]), samples=["ok", "status"])
    for language in ("en", "zh"):
        cli("predict", "m/model.calibrant", new, "--out", f"{language}.xlsx", "--language", language)
    english, chinese = (openpyxl.load_workbook(f"{language}.xlsx") for language in ("en", "zh"))
    header, *rows = chinese["结果"].values
    assert header[:7] == ("样品", "扫描次数", "Model", "Model 下限", "Model 上限", "状态", "原因")
    assert [row[:5] for row in rows] == [row[:5] for row in list(english["Results"].values)[1:]]
    assert [row[5] for row in rows] == ["正常 (ok)", "光谱异常 (outlier)"]
    facts = {row[0]: row[1] for row in chinese["模型"].values if row[0]}
    assert [name for name in facts if name.isascii()] == ["SHA-256"]
    assert (facts["目标变量"], facts["95% 预测区间"]) == ("Model", "Model 下限至 Model 上限")
    assert not rows[1][6].isascii()
    assert cli("predict", "m/model.calibrant", new, "--language", "zh").stdout.startswith("sample,target,")


def test_predictions_name_their_model_and_file_and_carry_the_scans_own_columns(tmp_path):
    x, y = mixtures()
    cb.run("pls", spectra_of(x, y), target="y").model.save(tmp_path / "m.calibrant")
    sha256 = hashlib.sha256((tmp_path / "m.calibrant").read_bytes()).hexdigest()
    new = mixtures(3, seed=1)[0]
    files = [
        write_table(
            tmp_path / "a.csv", new[:2], samples=["A", "B"], operator=["day", "night"], status=["x", "z"]
        ),
        write_table(tmp_path / "b.csv", new[2:], samples=["C"]),
    ]
    for summary in (False, True):
        table = cb.predict(tmp_path / "m.calibrant", files, summary=summary)
        assert list(table)[-5:] == ["reason", "model_sha256", "source_file", "operator", "status_2"]
        assert set(table["model_sha256"]) == {sha256}
        assert table["source_file"].tolist() == ["a.csv", "a.csv", "b.csv"]
        assert table["operator"].fillna("").tolist() == ["day", "night", ""]
