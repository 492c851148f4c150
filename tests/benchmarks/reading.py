"""`cb.read` beside pandas on large tables and workbooks, and beside `numpy.loadtxt` on a folder of scans."""

import csv
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
from measuring import best_time, in_new_process, seconds, simulated, table

import calibrant as cb

N_SPECTRA, N_DISTINCT = 10_000, 500

# How each is written, and what pandas must be told to read it.
FORMS = {
    "6 decimals": ({}, {}),
    "17 digits": ({"float_format": "%.17g"}, {}),
    "semicolons, decimal commas": ({"sep": ";", "decimal": ","}, {"sep": ";", "decimal": ","}),
    "CRLF and a BOM": ({"lineterminator": "\r\n", "encoding": "utf-8-sig"}, {}),
    "quoted ids, 3 text columns": ({"quoting": csv.QUOTE_NONE, "quotechar": "'"}, {}),
    "Chinese ids in UTF-8": ({}, {}),
    "Chinese ids in GBK": ({"encoding": "gbk"}, {"encoding": "gbk"}),
    "Chinese ids in GBK, named as for pandas": ({"encoding": "gbk"}, {"encoding": "gbk"}),
}


def write(path, form):
    """The same few spectra many times over, as formatting numbers is slow."""
    options = {"float_format": "%.6f", "lineterminator": "\n", "encoding": "utf-8"} | FORMS[form][0]
    frame = simulated(N_DISTINCT, 1000).to_dataframe()
    name = "样品{}" if "Chinese" in form else '"s {}"' if "quoted" in form else "s{}"
    if "text" in form:
        frame.insert(0, "farm", '"North"')
        frame = frame.assign(variety='"durum wheat"', remark="dry")
    header, *lines = frame.to_csv(index=False, **options).splitlines(keepends=True)
    separator = options.get("sep", ",")
    with Path(path).open("w", encoding=options["encoding"], newline="") as file:
        file.write(f"sample{separator}{header}")
        file.writelines(name.format(row) + separator + lines[row % N_DISTINCT] for row in range(N_SPECTRA))


# The number of files and of points in each, the lines before the numbers, and the separator.
FOLDERS = [
    (300, 228, "", ","),
    (300, 700, "nm\tAbsorbance\n", "\t"),
    (50, 2151, "", " "),
    (300, 2151, "", ","),
]


def time_folder(n_files, n_points, head, separator):
    spectra = simulated(n_files, n_points)
    with tempfile.TemporaryDirectory() as folder:
        for number, values in enumerate(spectra.data.to_numpy()):
            with Path(folder, f"s{number}.txt").open("w", encoding="utf-8") as file:
                file.write(head)
                np.savetxt(file, np.column_stack([spectra.axis.values, values]), "%.6f", separator)
        setup = f"import numpy, pathlib; cb.read({str(Path(folder, 's0.txt'))!r})"
        options = f"delimiter={separator!r}, skiprows={int(bool(head))}"
        calls = (
            f"cb.read({folder!r})",
            f"[numpy.loadtxt(path, {options}) for path in pathlib.Path({folder!r}).iterdir()]",
        )
        rounds = [[in_new_process(setup, call)[0] for call in calls] for _ in range(3)]
    ours, theirs = map(min, zip(*rounds, strict=True))
    return [f"{n_files} files of {n_points} points", f"{seconds(ours)}, {ours / theirs:.1f}x that of loadtxt"]


def time_workbook(n_spectra, n_points):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "spectra.xlsx")
        simulated(n_spectra, n_points).to_dataframe().to_excel(path)
        ours = best_time(lambda: cb.read(path))[0]
        theirs = best_time(lambda: pd.read_excel(path, engine="calamine"))[0]
    return [
        f"{n_spectra} x {n_points}",
        f"{seconds(ours)}, {ours / theirs:.1f}x that of pandas with calamine",
    ]


def main(data, only):
    if all(word in "workbooks" for word in only):
        table(["Workbook", "Time"], [time_workbook(80, 700), time_workbook(500, 1000)])
    if all(word in "folders" for word in only):
        table(["Folder", "Time"], [time_folder(*form) for form in FOLDERS])
    with tempfile.TemporaryDirectory() as folder:
        path, rows = str(Path(folder, "large.csv")), []
        setup = "import pandas; cb.read('tecator')"
        idle = in_new_process(setup, "pass")[1]
        for form in (form for form in FORMS if all(word in form for word in only)):
            write(path, form)
            told = ", encoding='gbk'" if "named" in form else ""
            calls = (f"cb.read({path!r}{told})", f"pandas.read_csv({path!r}, **{FORMS[form][1]})")
            rounds = [[in_new_process(setup, call) for call in calls] for _ in range(3)]
            ours, theirs = map(min, zip(*rounds, strict=True))
            times = f"{seconds(ours[0])}, {ours[0] / theirs[0]:.1f}x that of pandas"
            memory = f"{ours[1] - idle:.0f} MB, {(ours[1] - idle) * 1e6 / (N_SPECTRA * 8000):.1f}x the array"
            rows.append([form, f"{Path(path).stat().st_size / 1e6:.0f} MB", times, memory])
        if rows:
            table(["Table", "File", "Time", "Extra memory"], rows)
