"""Real packages, built and installed by pip, and used from a new process."""

import ast
import json
import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from concurrent.futures import ThreadPoolExecutor
from importlib import metadata
from pathlib import Path

import jsonschema
import numpy as np
import pytest

import calibrant as cb
from calibrant.base.yamltext import parse_yaml
from support import says, write_table

ROOT = Path(__file__).parents[2]
EXAMPLE = ROOT / "docs/example-plugin"

HOOK = "import calibrant as cb\nfrom calibrant_plugins.preprocessors import SNV\n@cb.hookimpl\n"
FAULTY = {
    "crashing": "import a_module_that_is_absent",
    "misspelt": HOOK + "def calibrant_preprocesors(): return []",
    "usurping": HOOK + "def calibrant_preprocessors(): return [type('Mine', (SNV,), {})]",
}


def pip(*arguments):
    options = ["-q", "--no-deps", "--no-index", "--no-build-isolation", "--disable-pip-version-check"]
    subprocess.run([sys.executable, "-m", "pip", *map(str, arguments), *options], check=True)


def python(site, *arguments, fails=False):
    environment = os.environ | {"PYTHONPATH": str(site), "PYTHONIOENCODING": "utf-8"}
    done = subprocess.run(
        [sys.executable, *map(str, arguments)], env=environment, capture_output=True, encoding="utf-8"
    )
    assert (done.returncode != 0) == fails, done.stderr
    assert "Traceback" not in done.stderr
    return done


@pytest.fixture(scope="module")
def example(tmp_path_factory):
    site = tmp_path_factory.mktemp("site")
    pip("install", EXAMPLE, "--target", site)
    return site


def test_the_example_keeps_the_contract(example):
    script = """
from calibrant.testing import check_step
from calibrant_example import PQN, Bootstrap, CovSel, EveryNth, NearestMean, Neighbours
bootstrap = Bootstrap(chain=[{"one_of": ["pls", "plsda"]}], n_bags=2)
print(len([check_step(step) for step in (PQN, CovSel, EveryNth, Neighbours, NearestMean, bootstrap)]))
"""
    assert python(example, "-c", script).stdout == "6\n"
    assert len((EXAMPLE / "calibrant_example/covsel.py").read_text("utf-8").splitlines()) <= 25


def test_the_example_works_wherever_a_built_in_step_does(example, tmp_path):
    def calibrant(*arguments):
        return python(example, "-m", "calibrant", *arguments).stdout

    recipe, _ = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/plugins.md").read_text("utf-8"), re.DOTALL)
    assert "from calibrant-example 1.0" in calibrant("steps", "covsel")
    jsonschema.validate(parse_yaml(recipe), json.loads(calibrant("steps", "--schema")))
    (tmp_path / "r.yaml").write_text(recipe.replace("[pls, neighbours]", "[neighbours]"), "utf-8")
    calibrant("run", tmp_path / "r.yaml", "tecator", "--target", "fat", "--jobs", 2, "--out", tmp_path)
    assert (
        json.loads((tmp_path / "result.json").read_text("utf-8"))["targets"]["fat"]["search"]["n_tried"] == 4
    )
    assert "neighbours: What sets the distances" in (tmp_path / "report.html").read_text("utf-8")
    again = calibrant("predict", tmp_path / "model.calibrant", "tecator").splitlines()
    first = (tmp_path / "predictions.csv").read_text("utf-8").splitlines()
    assert [line.split(",")[:3] for line in again] == [line.split(",")[:3] for line in first]
    with pytest.raises(cb.CalibrantError, match="package calibrant-example"):
        cb.load(tmp_path / "model.calibrant")


def test_the_example_bags_a_chain_and_its_diagnostic_reaches_every_output(example, tmp_path):
    _, recipe = re.findall(r"```yaml\n(.*?)```", (ROOT / "docs/plugins.md").read_text("utf-8"), re.DOTALL)
    schema = json.loads(python(example, "-m", "calibrant", "steps", "--schema").stdout)
    jsonschema.validate(parse_yaml(recipe), schema)
    (tmp_path / "r.yaml").write_text(recipe, "utf-8")
    python(
        example,
        "-m",
        "calibrant",
        "run",
        tmp_path / "r.yaml",
        "tecator",
        "--target",
        "fat",
        "--out",
        tmp_path,
    )
    fat = json.loads((tmp_path / "result.json").read_text("utf-8"))["targets"]["fat"]
    assert fat["metrics"]["q2"] > 0.9
    assert sorted(fat["drift"]) == ["correlation", "pvalue"]
    assert "Errors in the order of the file" in (tmp_path / "report.html").read_text("utf-8")
    printed = python(example, "-m", "calibrant", "predict", tmp_path / "model.calibrant", "tecator").stdout
    assert printed.startswith(
        "sample,target,predicted,lower,upper,t2,q,outlier,status,reason,sd,model_sha256,"
    )


def test_the_example_adds_a_command_without_slowing_the_help(example):
    done = python(example, "-X", "importtime", "-m", "calibrant", "--help")
    assert "peaks" in done.stdout
    assert not re.search(r"\| +(numpy|xarray|pandas)$", done.stderr, re.MULTILINE)
    # Tecator's highest band is that of water, near 970 nm.
    assert re.match(r"9[67]\d nm", python(example, "-m", "calibrant", "peaks", "tecator").stdout)


def test_the_example_adds_a_workflow_with_a_report_in_both_languages(example, tmp_path):
    x = np.tile(np.sin(np.arange(400) / 40), (20, 1))
    x += np.random.default_rng(0).normal(size=x.shape) * np.where(np.arange(20) == 7, 0.1, 0.01)[:, None]
    data = write_table(tmp_path / "a.csv", x, samples=[f"S{row}" for row in range(20)])
    script = f"import calibrant as cb; print(cb.noise({str(data)!r}).summary['usual_noise'])"
    assert float(python(example, "-c", script).stdout) == pytest.approx(0.01, rel=0.1)
    done = python(example, "-m", "calibrant", "noise", data, "--language", "zh", "--out", tmp_path / "out")
    assert "请重新扫描" in done.stderr
    assert "<h4>各次扫描的噪声" in (tmp_path / "out/report.html").read_text("utf-8")
    [warning] = json.loads((tmp_path / "out/result.json").read_text("utf-8"))["messages"]
    assert says(cb.Message.from_dict(warning), "noisy_scans", scans="S7")


def test_every_imported_package_is_declared():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = project["optional-dependencies"]
    required = (
        project["dependencies"] + extras["app"] + extras["dask"] + extras["instruments"] + extras["onnx"]
    )
    declared = {canonical(re.match(r"[\w.-]+", each)[0]) for each in required} | {
        "distributed"
    }  # dask's extra
    sources = [*(ROOT / "framework").rglob("*.py"), *(ROOT / "plugins").rglob("*.py")]
    imported = set()
    for node in (node for file in sources for node in ast.walk(ast.parse(file.read_text("utf-8")))):
        if isinstance(node, ast.Import):
            imported |= {alias.name.split(".")[0] for alias in node.names}
        elif isinstance(node, ast.ImportFrom) and not node.level:
            imported.add(node.module.split(".")[0])
    imported -= {*sys.stdlib_module_names, "calibrant", "calibrant_plugins"}
    owners = metadata.packages_distributions()
    assert not [name for name in imported if not declared & set(map(canonical, owners[name]))]


def canonical(name):
    return re.sub(r"[-_.]+", "-", name).lower()


def test_faulty_packages_break_no_other_step_and_replace_none(tmp_path):
    for name, source in FAULTY.items():
        (folder := tmp_path / name / f"calibrant_{name}").mkdir(parents=True)
        (folder / "__init__.py").write_text(source, "utf-8")
        (folder.parent / "pyproject.toml").write_text(
            (EXAMPLE / "pyproject.toml")
            .read_text("utf-8")
            .partition("splitters =")[0]
            .replace("example", name)
            + f'{name} = "calibrant_{name}"\n',
            "utf-8",
        )
    pip("install", *(tmp_path / name for name in FAULTY), "--target", site := tmp_path / "site")
    run = [
        "-m",
        "calibrant",
        "run",
        recipe := tmp_path / "r.yaml",
        "tecator",
        "--target",
        "fat",
        "--out",
        tmp_path / "out",
    ]
    recipe.write_text("steps: [msc, pls]", "utf-8")
    done = python(site, *run)
    assert "RMSECV" in done.stdout
    assert re.search("calibrant-crashing was skipped.*a_module_that_is_absent", done.stderr)
    assert re.search("calibrant-misspelt was skipped.*calibrant_preprocesors", done.stderr)
    recipe.write_text("steps: [snv, pls]", "utf-8")
    assert re.search("'snv' is used by .*calibrant-usurping", python(site, *run, fails=True).stderr)


def test_the_wheel_is_typed_and_runs_where_no_cache_can_be_written_beside_it(tmp_path):
    pip("wheel", ROOT, "--wheel-dir", tmp_path)
    [wheel], site = tmp_path.glob("*.whl"), tmp_path / "site"
    with zipfile.ZipFile(wheel) as archive:
        assert {"calibrant/py.typed", "calibrant/__init__.pyi", "calibrant_plugins/py.typed"} <= set(
            archive.namelist()
        )
        archive.extractall(site)
    shutil.rmtree(next(site.glob("*.dist-info")))
    (site / "calibrant/kernels/__pycache__").touch()  # unlike permissions, this holds for root too
    script = f"""
import os; os.environ["XDG_CACHE_HOME"] = {str(tmp_path / "cache")!r}
import calibrant as cb
from calibrant.kernels import pls_loops, scaling
model = cb.fit(["uve", "cars", "pls"], "tecator", "fat", group=False)
loops = [each for each in (vars(pls_loops) | vars(scaling)).values() if hasattr(each, "py_func")]
print(cb.__file__, max(len(each.signatures) for each in loops), model.selected)
"""
    # Workers start cold together. With one signature for each loop, they all write the same to the cache.
    with ThreadPoolExecutor() as pool:
        one, other = pool.map(lambda _: python(site, "-c", script), range(2))
    later = python(site, "-c", script)
    assert one.stdout == other.stdout == later.stdout
    assert later.stdout.startswith(f"{site / 'calibrant/__init__.py'} 1 ")
    assert "this is done once" in one.stderr + other.stderr
    assert "compiling" not in later.stderr
