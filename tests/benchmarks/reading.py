"""`cb.read` beside `pandas.read_csv` on a large table."""

import tempfile
from pathlib import Path

from measuring import in_new_process, seconds, simulated, table


def main(data, only):
    with tempfile.TemporaryDirectory() as folder:
        path, rows = str(Path(folder, "large.csv")), []
        for digits in ("%.6f", "%.17g"):
            frame = simulated(10_000, 1000).to_dataframe()
            frame.to_csv(path, float_format=digits)
            setup = "import pandas; cb.read('tecator')"
            idle = in_new_process(setup, "pass")[1]
            ours, theirs = (
                min(in_new_process(setup, f"{call}({path!r})") for _ in range(3))
                for call in ("cb.read", "pandas.read_csv")
            )
            times = f"{seconds(ours[0])}, {ours[0] / theirs[0]:.1f}x that of pandas"
            memory = f"{ours[1] - idle:.0f} MB, {(ours[1] - idle) * 1e6 / frame.size / 8:.1f}x the array"
            rows.append([digits, f"{Path(path).stat().st_size / 1e6:.0f} MB", times, memory])
        table(["Numbers", "File", "Time", "Extra memory"], rows)
