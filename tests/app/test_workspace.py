"""What the app makes of the files in its workspace, without a browser."""

import ast
import json
import shutil
import sys
import time
import typing
from pathlib import Path

import psutil
import pytest

import calibrant as cb
from calibrant.catalogue import STEP_KINDS, parameters, registry
from calibrant_plugins.app import calibrating, jobs, labels, words, workspace
from calibrant_plugins.app.datasets import DataSet
from calibrant_plugins.app.outcomes import Outcome, nested_error, outcomes
from calibrant_plugins.app.pages.forms import as_typed, from_typed
from calibrant_plugins.app.pages.preview import merged
from calibrant_plugins.app.patterns import id_patterns
from calibrant_plugins.app.routines import Routine
from support import mixtures, refused, spectra_of, write_table


@pytest.fixture(autouse=True)
def _in_a_workspace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    yield
    for job in jobs.running():
        job.cancel()


def dropped(*paths):
    drop = workspace.new_folder(workspace.INCOMING, "drop")
    for path in paths:
        (shutil.copytree if path.is_dir() else shutil.copy)(path, drop / path.name)
    return drop


def finished(outcome):
    while outcome.job.is_running:
        time.sleep(0.1)
    return outcome


@pytest.fixture
def dataset(laboratory):
    dataset = DataSet.new("feed")
    workspace.move_in(dropped(laboratory / "scans", laboratory / "lab.xlsx"), dataset.spectra_folder)
    dataset.move_reference_tables()
    return dataset


def test_each_bad_file_has_its_message_and_the_others_stay(dataset):
    scans = dataset.spectra_folder / "scans"
    (scans / "A_short.csv").write_text(
        "nm,Absorbance\n" + "".join(f"{900 + n},0.{n}\n" for n in range(12)), "utf-8"
    )
    (dataset.laboratory_folder / "other.csv").write_text("sample,ash\nX1,3\nX2,4\n", "utf-8")
    contents = dataset.contents()
    problems = {path.name: message for path, message in contents.problems.items()}
    assert problems.keys() == {"A_short.csv", "broken.spc", "other.csv"}
    assert problems["A_short.csv"].code == "axes_differ"
    assert problems["other.csv"].code == "no_id_matches"
    assert contents.skipped == [scans / "notes.txt"]
    assert (len(contents.spectra), list(contents.spectra.properties)) == (72, ["fat"])
    assert any("S99" in remark for remark in contents.warnings)


@pytest.mark.parametrize("options", [{}, {"id_pattern": "(.+)_[12]", "unit": "cm-1", "missing": -999}])
def test_the_screen_has_the_very_spectra_that_a_run_will_read(dataset, options):
    workspace.change(dataset.folder, data=options)
    files = dataset.spectra_folder / "scans/*.csv"
    direct, shown = (
        cb.read(files, references=dataset.laboratory_folder / "lab.xlsx", **options),
        dataset.contents().spectra,
    )
    assert sorted(shown.guesses) == sorted(direct.guesses)
    assert shown.data.assign_attrs(guesses="").identical(direct.data.assign_attrs(guesses=""))


def test_a_file_that_needs_an_option_is_read_once_it_has_it(tmp_path):
    x, y = mixtures()
    (tmp_path / "bare.csv").write_text(
        "\n".join(",".join(map(str, [*a, 100 + b])) for a, b in zip(x, y, strict=True)), "utf-8"
    )
    dataset = DataSet.new("bare")
    workspace.move_in(dropped(tmp_path / "bare.csv"), dataset.spectra_folder)
    [message] = dataset.contents().problems.values()
    assert message.remedy == cb.Remedy("properties", "last:1")
    workspace.change(dataset.folder, data={"properties": "last"})
    assert dataset.contents().spectra.properties["y"] == pytest.approx(100 + y)


def test_a_run_is_a_recipe_and_a_command_that_work_in_a_copy_of_the_workspace(
    dataset, cli, monkeypatch, tmp_path
):
    choices = {"method": "own", "steps": ["snv", "pls"], "keep": [[1010, 1060]], "more_own": {"seed": 3}}
    workspace.change(dataset.folder, exclude={"S03_1": "a bubble", "gone": "not in the data"}, **choices)
    outcome = finished(calibrating.calibrate(dataset, calibrating.choices_of(dataset)))
    assert outcome.state == "done"
    assert outcome.job.command == "calibrant run runs/fat-snv-pls/fat-snv-pls.yaml --out runs/fat-snv-pls"
    assert workspace.read_yaml(outcome.input_recipe) == {
        "target": "fat",
        "steps": [{"crop": {"keep": [[1010, 1060]]}}, "snv", "pls"],
        "seed": 3,
        "data": "inputs/spectra/scans/*.csv",
        "references": "inputs/laboratory/lab.xlsx",
        "exclude": {"S03_1": "a bubble"},
    }
    assert "S03_1 (a bubble)" in (outcome.folder / "report.html").read_text("utf-8")

    before, arguments = (outcome.folder / "predictions.csv").read_bytes(), outcome.job.arguments
    shutil.move("runs", tmp_path / "moved" / "runs")
    monkeypatch.chdir(tmp_path / "moved")
    (outcome.folder / "predictions.csv").unlink()
    cli(*arguments)
    assert (outcome.folder / "predictions.csv").read_bytes() == before


def test_a_cancelled_run_leaves_no_process_and_no_result(dataset):
    slow = {
        "method": "own",
        "steps": ["cars", "pls"],
        "more": {"validate": {"monte_carlo": {"n_splits": 20_000}}},
    }
    before = set(psutil.Process().children(recursive=True))
    outcome = calibrating.calibrate(dataset, calibrating.choices_of(dataset) | slow)
    while outcome.job.is_running and not outcome.job.progress[0]:
        time.sleep(0.1)
    assert 0 < outcome.job.progress[0] < 1
    started = set(psutil.Process().children(recursive=True)) - before
    outcome.job.cancel()
    assert not [each for each in psutil.wait_procs(started, 10)[1] if each.status() != psutil.STATUS_ZOMBIE]
    assert (outcome.state, outcome.files) == ("stopped", [])


def test_results_of_the_command_line_are_listed_and_can_be_used(cli, tmp_path):
    x, y = mixtures()
    cli(
        "run",
        "pls",
        write_table(tmp_path / "a.csv", x, fat=y),
        "--target",
        "fat",
        "--unit",
        "nm",
        "--out",
        "old/fat",
    )
    [outcome] = outcomes()
    assert (outcome.kind, outcome.state, outcome.targets()["fat"]["n_samples"]) == ("run", "done", 40)
    routine = Routine.new("fat", cb.load(outcome.model))
    assert routine.reading_options("data") == {"unit": "nm"}
    assert Routine.using(cb.load(outcome.model)) == routine
    with refused("product_exists"):
        Routine.new("FAT", cb.load(outcome.model))


def test_the_best_row_of_a_table_keeps_the_nested_error(cli, tmp_path):
    x, y = mixtures()
    write_table(tmp_path / "a.csv", x, fat=y)
    Path("t.yaml").write_text("data: a.csv\ntarget: fat\nsteps: [{one_of: [null, snv]}, pls]\n", "utf-8")
    printed = " ".join(cli("grid", "t.yaml", "--out", "table").stdout.split())
    best = finished(calibrating.run_best_row(Outcome(Path("table"))))
    assert best.state == "done"
    assert f"Nested RMSECV {nested_error(best.nested).split()[0]} " in printed
    assert workspace.read_yaml(best.input_recipe)["data"] == "../../a.csv"


def test_a_job_s_messages_outlast_much_progress_and_a_line_that_is_half_written():
    def line(kind, message):
        return json.dumps({"kind": kind, "message": message.to_dict()}) + "\n"

    job, warning = jobs.Job(Path()), cb.Message("{n} are odd", code="odd", n=2)
    steps = [cb.Message("{done}/{total}, {time}", done=n, total=4000, time="soon") for n in range(3001)]
    text = line("warning", warning) + "".join(line("progress", each) for each in steps)
    error = line("error", cb.Message("it is full", code="full"))
    Path(jobs.MESSAGES).write_text(text + error[:-9], "utf-8")
    assert (job.progress, job.messages("warning"), job.error) == ((0.75, "soon"), [warning], None)
    Path(jobs.MESSAGES).write_text(text + error, "utf-8")
    assert job.error.code == "full"


def test_a_remedy_is_named_as_its_button_and_users_text_is_not_translated(monkeypatch):
    monkeypatch.setattr(words, "_language", "zh")
    remark = cb.Message("{name} {remedy}", name="Delete", remedy=cb.Remedy("layout", "rows"))
    assert (
        words.shown(remark.at(Path("data/a/spectra/Cancel")))
        == "Cancel\uff1aDelete “排列方式\uff1a每行一个样品”"
    )
    assert (words.shown("Delete"), words._("Delete")) == ("Delete", "删除")


def test_commands_and_keys_in_a_message_are_named_as_on_the_screens():
    message = cb.Message(
        "use `calibrant lab FOLDER adjust {name}`, `replicates: mean` or {name}", name="`run`"
    )
    assert words.shown(message) == "use “Adjust the model”, “Replicate scans: mean” or `run`"


def test_every_built_in_setting_and_choice_has_words():
    def choices(kind):
        inner = typing.get_args(kind)
        return (
            inner
            if typing.get_origin(kind) is typing.Literal
            else [each for arg in inner for each in choices(arg)]
        )

    steps = [entry.item for entry in registry().of(*STEP_KINDS) if entry.kind != "transfer"]
    settings = [each for cls in (cb.Source, *steps) for each in parameters(cls) if each.name != "path"]
    assert {each.name for each in settings} <= labels.SETTINGS.keys()
    assert {choice for each in settings for choice in choices(each.kind)} <= labels.CHOICES.keys()


@pytest.mark.parametrize(
    ("names", "ids"),
    [
        (["A_1", "A_2", "B_1", "B_2"], "A A B B"),
        (["S1 (1)", "S1 (2)", "S12 (1)", "S12 (2)"], "S1 S1 S12 S12"),
        (["7a", "7b", "12a", "12b"], "7 7 12 12"),
        (["W-24-1.001", "W-24-1.002", "W-24-2.001", "W-24-2.002"], "W-24-1 W-24-1 W-24-2 W-24-2"),
        (["0304_K1_r1", "0305_K1_r2", "0304_K2_r1", "0305_K2_r2"], "K1 K1 K2 K2"),
        (["10101", "10102", "10201", "10202"], "1010 1010 1020 1020"),
    ],
)
def test_the_usual_names_of_replicates_have_a_pattern(names, ids):
    assert ids.split() in id_patterns(names).values()


def test_an_edit_stays_with_its_scan_and_a_second_edit_keeps_the_file_s_value(tmp_path):
    x = mixtures(8)[0]
    dataset = DataSet.new("a")
    workspace.move_in(
        dropped(write_table(tmp_path / "b.csv", x[:4], fat=[1, 2, 3, 4])), dataset.spectra_folder
    )
    for text in ("2.5", "2.25"):
        dataset.edit(dataset.contents(), [(1, "fat", text)])
    workspace.move_in(
        dropped(write_table(tmp_path / "a.csv", x[4:], fat=[5, 2, 7, 8])), dataset.spectra_folder
    )
    assert dataset.contents().spectra.properties["fat"].tolist() == [5, 2, 7, 8, 1, 2.25, 3, 4]
    dataset.edit(dataset.contents(), [(5, "fat", "2")])
    assert dataset.edits == ()


def test_a_second_file_of_a_name_is_a_clash_only_if_it_differs(dataset, laboratory):
    drop = dropped(laboratory / "lab.xlsx")
    places = workspace.places_for(drop, dataset.laboratory_folder)
    assert not workspace.clashes(places)
    shutil.copy(laboratory / "later.xlsx", drop / "lab.xlsx")
    assert workspace.clashes(places) == [drop / "lab.xlsx"]
    workspace.move(workspace.keeping_both(places))
    assert [path.name for path in workspace.files_in(dataset.laboratory_folder)] == [
        "lab (2).xlsx",
        "lab.xlsx",
    ]


def test_another_folder_may_have_the_same_file_names(dataset, laboratory, tmp_path):
    shutil.copytree(laboratory / "scans", tmp_path / "second day")
    places = workspace.places_for(dropped(tmp_path / "second day"), dataset.spectra_folder)
    assert {place.parent.name for place in places.values()} == {"second day"}


def test_a_run_that_is_cancelled_after_writing_some_files_is_not_finished(dataset):
    outcome = calibrating.calibrate(dataset, calibrating.choices_of(dataset))
    (outcome.folder / "report.html").touch()
    outcome.job.cancel()
    assert outcome.state == "stopped"


def test_days_of_storage_are_a_target_but_a_timestamp_is_not():
    spectra = spectra_of(mixtures(3)[0], day=[0, 7, 14], time=["2025-03-03 08:00"] * 3)
    assert list(calibrating.possible_targets(spectra)) == ["day"]


def test_folders_get_free_names_that_any_system_takes():
    wanted = ["Fat %", "fat", "../x", "CON", "", "脂肪 <b>", "--out"]
    names = [workspace.new_folder(workspace.RUNS, each).name for each in wanted]
    assert names == ["Fat", "fat-2", "x", "_CON", "untitled", "脂肪-b", "out"]


def test_a_change_keeps_the_other_settings_and_ids_stay_text():
    dataset = DataSet.new("a")
    workspace.change(dataset.folder, exclude={"007": "no", "1e3": "null", "a: b": "# c"}, group="batch")
    workspace.change(dataset.folder, group=None, target=["fat"])
    assert dataset.settings == {"exclude": {"007": "no", "1e3": "null", "a: b": "# c"}, "target": ["fat"]}


def test_typed_values_are_read_as_in_a_recipe():
    for value in (11, 0.5, True, "min", [[900, 1000]], {"one_of": [5, 11]}):
        assert from_typed(as_typed(value)) == value
    assert from_typed("850, 1050", [int, tuple[float, ...]]) == [850, 1050]
    assert from_typed("2024", [str]) == "2024"
    assert (from_typed(" "), from_typed("[1,")) == (None, "[1,")
    assert merged([[5, 9], [1, 3], [2, 4], [6, 7]]) == [[1, 4], [5, 9]]


def test_no_text_is_ever_given_to_the_browser_as_markup():
    for path in Path(workspace.__file__).parent.rglob("*.py"):
        used = {
            node.attr for node in ast.walk(ast.parse(path.read_bytes())) if isinstance(node, ast.Attribute)
        }
        assert not used & {"html", "markdown", "restructured_text", "add_body_html"}, path


def test_without_the_extra_it_says_what_to_install(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "nicegui", None)
    assert ".[app]" in cli("app", fails=True).output
