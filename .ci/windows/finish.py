"""Finish the Windows bundle: collect its licences, remove what users do not need, and add the icon."""

import json
import shutil
import sys
from collections.abc import Iterator
from importlib import metadata
from pathlib import Path

from PIL import Image

# Windows allows 259 characters in a path, and the folder that holds the bundle needs some of them.
LONGEST_PATH = 170
UNUSED = (
    "*.pdb",
    ".mambarc",
    "etc",
    "DLLs/*.pdb",
    "Library/include",
    "Library/lib",
    "Scripts",
    "Tools",
    "bin",
    "conda-meta",
    "include",
    "lib",
    "libs",
    "Lib/idlelib",
    "Lib/test",
    "Lib/site-packages/bin",
    "Lib/site-packages/calibrant-*.dist-info/direct_url.json",  # it has the path of the source
    "Lib/site-packages/calibrant-*.dist-info/uv_*.json",
    *(f"Lib/site-packages/{name}/**/tests" for name in ("pandas", "scipy", "sklearn", "numba", "xarray")),
    "Lib/site-packages/onnx/backend/test",
)


def conda_licences(python: Path) -> Iterator[tuple[str, str, list[Path]]]:
    for path in sorted(python.glob("conda-meta/*.json")):
        package = json.loads(path.read_bytes())
        files = Path(package["extracted_package_dir"], "info", "licenses").rglob("*")
        yield f"{package['name']}-{package['version']}", package.get("license", ""), list(files)


def wheel_licences(packages: Path) -> Iterator[tuple[str, str, list[Path]]]:
    for info in sorted(packages.glob("*.dist-info")):
        facts = metadata.PathDistribution(info).metadata
        classifiers = [
            text.rpartition(" :: ")[2] for text in facts.get_all("Classifier", []) if "License" in text
        ]
        licence = facts.get("License-Expression") or ", ".join(classifiers) or facts.get("License", "")
        words = ("licen", "copying", "notice", "authors")
        files = [
            path
            for path in info.rglob("*")
            if any(word in str(path.relative_to(info)).lower() for word in words)
        ]
        # A package without a licence file states its terms in its metadata.
        yield info.stem, licence.partition("\n")[0], files or [info / "METADATA"]


def collect_licences(tree: Path) -> None:
    python, lines = tree / "python", []
    (tree / "licences").mkdir()
    for name, licence, paths in [*conda_licences(python), *wheel_licences(python / "Lib/site-packages")]:
        lines.append(f"{name}: {licence or 'see its file'}".encode())
        texts = [path.read_bytes() for path in sorted(paths) if path.is_file()]
        if texts:
            (tree / "licences" / f"{name}.txt").write_bytes(b"\r\n\r\n".join(texts))
    (tree / "licences" / "INDEX.txt").write_bytes(b"\r\n".join(dict.fromkeys(lines)))


def remove_unused(python: Path) -> None:
    # On Linux, micromamba puts pip and other pure Python packages under the Linux name of their folder.
    for folder in python.glob("lib/python*/site-packages"):
        for path in folder.iterdir():
            if not (python / "Lib/site-packages" / path.name).exists():
                shutil.move(path, python / "Lib/site-packages")
    for path in [path for pattern in UNUSED for path in python.glob(pattern)]:
        if path.is_dir():
            shutil.rmtree(path)
        else:
            path.unlink(missing_ok=True)


def main(tree: Path, icon: Path) -> None:
    collect_licences(tree)
    remove_unused(tree / "python")
    Image.open(icon).save(tree / "calibrant.ico")
    longest = max((str(path.relative_to(tree)) for path in tree.rglob("*")), key=len)
    if len(longest) > LONGEST_PATH:
        sys.exit(f"This path is too long for Windows: {longest}")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
