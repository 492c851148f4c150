"""The watched folder."""

import contextlib
import os
import random
import subprocess
import sys
import threading
import time
from pathlib import Path

import pandas as pd
import pytest

from calibrant_plugins.lab import outbox, watching
from support import numbered, refused, said, unrelated, write_table


def until(condition, seconds=120):
    end = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < end
        time.sleep(0.02)


def delivered(folder):
    tables = [pd.read_csv(path) for path in sorted(Path(folder).glob("*.csv"))]
    return pd.concat(tables, ignore_index=True) if tables else pd.DataFrame({"sample": []})


@contextlib.contextmanager
def watched(lab, **options):
    stop, log = threading.Event(), []
    thread = threading.Thread(target=lab.watch, kwargs={"stop": stop, "log": log.append, **options})
    thread.start()
    try:
        until(lambda: log and (Path(options.get("inbox", lab.folder / "inbox")) / "wheat").is_dir())
        yield log
    finally:
        stop.set()
        thread.join()


@pytest.fixture
def inbox(lab):
    (folder := lab.folder / "inbox" / "wheat").mkdir(parents=True)
    return folder


def test_files_are_measured_delivered_and_removed_and_bad_ones_set_aside(lab, inbox, day):
    lab.measure("wheat", day(9)[0])  # this is not for the outbox
    (inbox / "monday").mkdir()
    for seed, name in ((1, "monday/a.csv"), (2, "b.csv")):
        file, _ = day(seed, name=inbox / name)
        os.utime(file, (0, time.mktime((2025, 3, 2 + seed, 8, 0, 0, 0, 0, -1))))
    (inbox / "broken.spc").write_bytes(b"\x00K\x01garbage")
    left = [inbox / "c.csv.tmp", inbox.parent / "lost.csv", inbox.parent / "rye" / "d.csv"]
    for path in left:
        path.parent.mkdir(exist_ok=True)
        day(3, name=path)
    log = []
    lab.watch(once=True, wait=0.1, log=log.append)
    rows = delivered("lab/outbox")
    assert rows["result_id"].tolist() == list(range(11, 31))
    assert rows["time"].unique().tolist() == ["2025-03-03 08:00:00", "2025-03-04 08:00:00"]
    assert list(rows) == list(lab.results())
    assert sorted(path for path in inbox.parent.rglob("*") if path.is_file()) == sorted(left)
    assert [path.name for path in lab.rejected("wheat")] == ["broken.spc"]
    assert len(said(log, "watcher_waits")) == 2

    lab.withdraw(11, "the wrong cup")
    lab.withdraw(1, "never delivered")
    lab.watch(once=True, wait=0.1, log=log.append)
    assert delivered("lab/outbox").iloc[20:][["result_id", "status", "revision"]].to_numpy().tolist() == [
        [11, "withdrawn", 2]
    ]


def test_a_file_is_not_measured_while_it_is_open_or_ends_within_a_line(lab, inbox, day):
    content = day(1)[0].read_bytes()
    line_end = content.index(b"\n", len(content) // 2) + 1
    with watched(lab, wait=60):
        with (inbox / "open.csv").open("wb") as file:
            file.write(content[:line_end])
            file.flush()
            (inbox / "cut.csv").write_bytes(day(2)[0].read_bytes()[:-9])
            day(3, 1, ids=["marker"], name=inbox / "whole.csv")
            until(lambda: len(lab.results()))
            assert lab.results()["sample"].tolist() == ["marker"]
            file.write(content[line_end:])
        (inbox / "cut.csv").write_bytes(Path("day2.csv").read_bytes())
        until(lambda: len(delivered("lab/outbox")) == 21)
    assert lab.results()["revision"].max() == 1


def test_a_table_that_grows_gives_each_row_once(lab, inbox):
    x, ids = unrelated(6, 1)[0], numbered(6)
    with watched(lab, keep=True, wait=0.1):
        for n in (2, 5, 6):
            write_table(inbox / "today.csv", x[:n], samples=ids[:n])
            until(lambda n=n: len(delivered("lab/outbox")) >= n)
    lab.watch(keep=True, once=True)
    assert delivered("lab/outbox")["sample"].tolist() == ids
    assert (inbox / "today.csv").exists()


def test_a_share_that_is_away_delays_the_results_and_loses_none(lab, day):
    Path("share").write_text("this blocks the outbox", "utf-8")
    with watched(lab, inbox="in", outbox="share/out", wait=0.1) as log:
        with refused("already_watching"):
            lab.watch(once=True)
        day(1, name="in/wheat/a.csv")
        until(lambda: said(log, "watcher_waits") and not Path("in/wheat/a.csv").exists())
        Path("share").unlink()
        until(lambda: len(delivered("share/out")) == 10)
    assert len(said(log, "watcher_waits")) == 1
    with refused("inbox_too_wide"):
        lab.watch(inbox=".")


def test_a_fault_in_storing_one_file_stops_nothing(lab, inbox, day, monkeypatch):
    store_lot = watching.store_lot

    def faulty(record, lot, **options):
        if lot.samples[0][0] == "poison":
            raise ZeroDivisionError
        return store_lot(record, lot, **options)

    monkeypatch.setattr(watching, "store_lot", faulty)
    for seed, name in enumerate(["poison", "good"]):
        day(seed + 1, 1, ids=[name], name=inbox / f"{name}.csv")
    lab.watch(once=True, wait=0.1)
    assert lab.results()["sample"].tolist() == ["good"]
    assert [path.name for path in lab.rejected("wheat")] == ["poison.csv"]


class Killed(BaseException):
    pass


@pytest.mark.parametrize("is_after", [False, True])
@pytest.mark.parametrize(
    ("owner", "name", "suffix"),
    [
        (watching, "store_lot", None),
        (outbox, "write_to_disk", None),
        (Path, "replace", ".part"),
        (Path, "unlink", ".csv"),
    ],
)
def test_an_interruption_at_each_step_loses_and_doubles_nothing(
    lab, inbox, day, monkeypatch, owner, name, suffix, is_after
):
    day(1, name=inbox / "a.csv")
    original = getattr(owner, name)

    def interrupted(first, *others, **options):
        if suffix and not (first.suffix == suffix and first.parent.name in ("wheat", "outbox")):
            return original(first, *others, **options)
        if is_after:
            original(first, *others, **options)
        raise Killed

    with monkeypatch.context() as patch, pytest.raises(Killed):  # noqa: PT012
        patch.setattr(owner, name, interrupted)
        lab.watch(once=True, wait=0.1)
    taken = delivered("lab/outbox")["sample"].tolist()
    for path in Path("lab/outbox").glob("*.csv"):  # as a LIMS does
        path.unlink()
    lab.watch(once=True, wait=0.1)
    assert taken + delivered("lab/outbox")["sample"].tolist() == list(range(1, 11))
    assert len(lab.results()) == 10
    assert not list(inbox.iterdir())


def test_a_watcher_that_is_killed_at_random_moments_loses_and_doubles_nothing(lab, inbox):
    n_rounds, per_round, rng = 8, 15, random.Random(0)
    x, ids = unrelated(2 * n_rounds * per_round, 1)[0], numbered(2 * n_rounds * per_round)
    command = [sys.executable, "-m", "calibrant", "lab", "lab", "watch", "--wait", "0.1"]
    taken, n_left = [], []
    for round_number in range(n_rounds):
        for first in range(2 * per_round * round_number, 2 * per_round * (round_number + 1), 2):
            write_table(inbox / f"{first}.csv", x[first : first + 2], samples=ids[first : first + 2])
        (inbox / f"bad{round_number}.csv").write_text("no,spectra\n", "utf-8")
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            for _ in range(rng.randrange(2, 2 * per_round)):  # it prints a line for each result
                assert process.stdout.readline()
            time.sleep(rng.uniform(0, 0.05))
            process.kill()
        n_left.append(len(list(inbox.iterdir())))
        taken += delivered("lab/outbox")["sample"].tolist()
        for path in Path("lab/outbox").glob("*.csv"):
            path.unlink()
    assert max(n_left) > 1  # so it was killed at work
    subprocess.run([*command, "--once"], check=True, capture_output=True)
    assert sorted(taken + delivered("lab/outbox")["sample"].tolist()) == sorted(ids)
    results = lab.results()
    assert sorted(results["sample"]) == sorted(ids)
    assert (set(results["n_scans"]), set(results["revision"])) == ({1}, {1})
    assert len(lab.rejected("wheat")) == n_rounds
    assert not list(inbox.iterdir())
    assert lab.verify().empty
