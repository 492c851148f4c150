import csv
import io
import json
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import calibrant as cb
from calibrant.base.registry import registry
from support import mixtures, said, write_table

X, Y = mixtures()


def records(text):
    return list(csv.DictReader(io.StringIO(text)))


@pytest.fixture
def data(tmp_path):
    return write_table(tmp_path / "data.csv", X, y=Y)


@pytest.mark.parametrize(
    "recipe", [entry.name for entry in registry().of("recipe") if entry.name not in ("ks-plsda", "simca")]
)
def test_predict_reproduces_a_run(cli, data, recipe):
    assert "RMSECV" in cli("run", recipe, data, "--target", "y", "--out", "out").stdout
    ran = records(Path("out/predictions.csv").read_text("utf-8"))
    again = records(cli("predict", "out/model.calibrant", data).stdout)
    assert [row["sample"] for row in again] == [row["sample"] for row in ran]
    assert [float(row["predicted"]) for row in again] == pytest.approx(
        [float(row["predicted"]) for row in ran]
    )
    tested = [row["sample"] for row in ran if row["set"] == "test"]
    assert tested == json.loads(Path("out/result.json").read_text("utf-8"))["test_samples"]


def test_the_saved_recipe_reproduces_the_run(cli, data):
    cli("run", "spxy-cars-pls", "data.csv", "--target", "y", "--seed", 3)
    cli("run", "calibrant-results/recipe.yaml")
    for name in ("result.json", "model.calibrant", "predictions.csv", "recipe.yaml"):
        assert Path("calibrant-results", name).read_bytes() == Path("calibrant-results-2", name).read_bytes()


def test_a_failed_run_leaves_earlier_outputs_whole(cli, data):
    cli("run", "pls", data, "--target", "y", "--out", "out")
    before = {path: path.read_bytes() for path in Path("out").iterdir()}
    done = cli("run", "pls", data, "--target", "z", "--out", "out", fails=True)
    assert said(done.messages, "unknown_name", at="target", name="'z'")
    assert {path: path.read_bytes() for path in Path("out").iterdir()} == before


def test_no_command_overwrites_its_input(cli, data):
    cli("run", "pls", data, "--target", "y", "--out", "out")
    for command in (
        ["run", "out/recipe.yaml", "--out", "out"],
        ["predict", "out/model.calibrant", data, "--out", "data.csv"],
        ["predict", "out/model.calibrant", data, "--out", "out/model.calibrant"],
        ["split", data, "--method", "random", "--out", "./data.csv"],
    ):
        assert said(cli(*command, fails=True).messages, "would_overwrite_input")


def test_a_run_is_repeated_into_a_folder_with_the_name_of_its_recipe(cli, data):
    for seed in (1, 2):
        cli("run", "pls", data, "--target", "y", "--seed", seed, "--out", "pls")
    assert cb.load("pls/model.calibrant").provenance.seed == 2


@pytest.mark.parametrize(
    "command",
    [
        "run pls tecator --target fat --out tecator",
        "run pls tecator --target fat --out tecator/fat",
        "split tecator --method random --out tecator/split.csv",
    ],
)
def test_no_folder_is_made_that_would_hide_the_example(cli, command):
    done = cli(*command.split(), fails=True)
    assert said(done.messages, "would_hide_input")
    assert not Path("tecator").exists()


def test_predict_resamples_only_when_asked(cli, data, tmp_path):
    cb.fit([{"crop": {"keep": [1010, 1100]}}, "pls"], data, "y").save("m")
    shifted = write_table(tmp_path / "shifted.csv", X, 1001 + 2 * np.arange(60))
    assert said(cli("predict", "m", shifted, fails=True).messages, "axes_differ", at="shifted.csv")
    assert len(records(cli("predict", "m", shifted, data, "--resample").stdout)) == 80


def test_ids_cannot_run_as_formulas(cli, tmp_path):
    data = write_table(tmp_path / "d.csv", X[:4], samples=["=1+1", "@x", "-7", "[red]"])
    rows = records(cli("split", data, "--method", "random").stdout)
    assert [row["sample"] for row in rows] == ["'=1+1", "'@x", "-7", "[red]"]


def test_split_gives_the_order_of_choice(cli, data):
    rows = records(cli("split", data, "--method", "spxy", "--target", "y", "--train-size", 25).stdout)
    chosen = sorted((int(row["order"]), i) for i, row in enumerate(rows) if row["set"] == "calibration")
    assert [i for _, i in chosen] == cb.split(data, {"spxy": {"train_size": 25}}, "y")[0].train.tolist()


def test_inspect_describes_data_and_models(cli, data):
    facts = json.loads(cli("inspect", "tecator", "--json").stdout)
    assert (facts["n_samples"], facts["wavelength_range"], facts["replicates"]) == (215, [850, 1048], 22)
    cb.fit(["snv", "pls"], data, "y").save("m")
    assert "rule: min" in cli("inspect", "m").stdout


def test_steps_and_recipes_describe_themselves(cli):
    assert "Kennard-Stone" in cli("steps").stdout
    assert "n_iterations" in cli("steps", "cars").stdout
    assert said(cli("steps", "car", fails=True).messages, "unknown_name", nearest="cars")
    assert "spxy-uve-spa-mlr" in cli("recipes").stdout
    Path("mine.yaml").write_text(cli("recipes", "spxy-pls").stdout, "utf-8")
    assert cb.Recipe.load("mine.yaml") == cb.Recipe.load("spxy-pls")


@pytest.mark.parametrize(
    ("command", "code", "expected"),
    [
        (["run", "pls"], "no_data", {}),
        (["run", "pls", "tecator"], "no_target", {"columns": "water, fat, protein"}),
        (["run", "pls", "absent.csv"], "file_not_found", {"at": "absent.csv"}),
        (["run", "spxy-cars", "tecator"], "unknown_name", {"nearest": "spxy-cars-pls"}),
        (["run", "absent.yaml"], "unreadable_file", {"at": "absent.yaml"}),
        (["predict", "absent", "tecator"], "unreadable_file", {"at": "absent"}),
    ],
)
def test_mistakes_get_a_message(cli, command, code, expected):
    done = cli(*command, fails=True)
    [error] = said(done.messages, code, **expected)
    assert error.render(in_terminal=True) in done.stderr


@pytest.mark.parametrize(
    ("code", "unwanted"),
    [
        ("import calibrant.cli", {"numpy", "xarray", "rich"}),
        (
            "import calibrant as cb; cb.read('tecator'); cb.run",
            {"numba", "sklearn", "plotly", "scipy.signal"},
        ),
    ],
)
def test_heavy_libraries_load_only_when_used(code, unwanted):
    loaded = subprocess.check_output(
        [sys.executable, "-c", f"{code}; import sys; print(*sys.modules)"], encoding="utf-8"
    )
    assert not unwanted & set(loaded.split())


@pytest.mark.parametrize("name", ["references.bib", "methods.md"])
def test_a_run_replaces_its_own_methods_but_not_those_of_a_thesis(cli, tmp_path, name):
    run = ("run", "pls", "tecator", "--target", "fat", "--out")
    (tmp_path / name).write_text("years of work", "utf-8")
    assert said(cli(*run, ".", fails=True).messages, "output_edited", files=name)
    assert (tmp_path / name).read_text("utf-8") == "years of work"
    cli(*run, "own")
    cli(*run, "own")
    with (tmp_path / "own" / name).open("a", encoding="utf-8") as file:
        file.write("my instrument")
    assert said(cli(*run, "own", fails=True).messages, "output_edited", files=name)


def test_a_grids_report_and_a_photograph_are_not_replaced(cli, tmp_path):
    cli("grid", "pls", "tecator", "--target", "fat", "--out", "table")
    done = cli("run", "table/best.yaml", "--out", "table", fails=True)
    assert said(done.messages, "folder_holds_result", kind="grid")
    (tmp_path / "tray.png").write_bytes(b"a photograph")
    (tmp_path / "tray.hdr").touch()
    done = cli("extract", "tray.hdr", "--out", "tray.csv", fails=True)
    assert said(done.messages, "would_overwrite_picture", picture="tray.png")
