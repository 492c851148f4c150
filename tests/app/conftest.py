import shutil
import subprocess
import sys
from urllib.parse import urlsplit

import numpy as np
import pandas as pd
import psutil
import pytest

from support import mixtures, rescanned


class App:
    """`calibrant app` in a process of its own. Anything on its standard error but its greeting is a fault."""

    def __init__(self, folder, env=None):
        self.folder, self.env = folder, env
        self.start()

    def start(self):
        command = [sys.executable, "-m", "calibrant", "app", str(self.folder), "--no-browser"]
        self.process = subprocess.Popen(
            command,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            bufsize=0,  # `communicate` would miss whatever a buffer had read ahead
            env=self.env,
        )
        self.address = self.process.stdout.readline().decode().strip()
        self.greeting = self.process.stderr.readline()  # now, or a quick stop could come before it
        parts = urlsplit(self.address)
        self.port, self.key, self.root = (
            parts.port,
            parts.query.removeprefix("key="),
            f"http://{parts.netloc}",
        )

    def children(self):
        return psutil.Process(self.process.pid).children(recursive=True)

    def stop(self):
        children = self.children()
        self.process.terminate()
        psutil.wait_procs(children, 5)
        rest = self.process.communicate(timeout=60)[1].decode(errors="replace").splitlines()
        assert self.greeting.startswith(b"Your work is saved in")
        assert not [line for line in rest if "Traceback" in line or "Error" in line], "\n".join(rest)


@pytest.fixture(scope="module")
def start_app(tmp_path_factory):
    started = []

    def start(env=None, archive=None):
        folder = tmp_path_factory.mktemp("app") / "my 工作"
        if archive:
            shutil.unpack_archive(archive, folder)
        started.append(App(folder, env))
        return started[-1]

    yield start
    for app in started:
        app.stop()


@pytest.fixture(scope="session")
def laboratory(tmp_path_factory):
    """As a laboratory has them: a file for each of two scans, some rubbish, and workbooks of values."""
    folder = tmp_path_factory.mktemp("laboratory")
    x, y = mixtures(50, 40)
    scans, ids = rescanned(x, 2), np.array([f"S{number:02}" for number in range(50)])
    for row, scan in enumerate(scans):
        path = folder / ("scans" if row < 72 else "today") / f"{ids[row // 2]}_{row % 2 + 1}.csv"
        path.parent.mkdir(exist_ok=True)
        pd.DataFrame({"Wavelength (nm)": 1000 + 2 * np.arange(40), "Absorbance": scan}).to_csv(
            path, index=False
        )
    for name in ("scans", "today"):
        (folder / name / "broken.spc").write_bytes(b"\x00K\x01garbage")
        (folder / name / "notes.txt").write_text("the night shift\n", "utf-8")
    values = pd.DataFrame({"Sample": ids, "fat": y})
    pd.concat([values[1:36], pd.DataFrame({"Sample": ["S99"], "fat": [5.0]})]).to_excel(
        folder / "lab.xlsx", index=False
    )
    values[36:].assign(fat=y[36:] + 1).to_excel(folder / "later.xlsx", index=False)
    return folder


@pytest.fixture
def visit(browser):
    """Open a tab. A script's error, a dialog or a request to anywhere else fails the test."""
    context, trouble = browser.new_context(viewport={"width": 1280, "height": 680}, locale="en-GB"), []
    context.set_default_timeout(90_000)

    def open_tab(app, route="/"):
        page = context.new_page()
        page.on(
            "request",
            lambda each: each.url.startswith((app.root, "blob:", "data:")) or trouble.append(each.url),
        )
        for event in ("pageerror", "dialog"):
            page.on(event, lambda what: trouble.append(what))
        page.goto(f"{app.root}{route}{'&' if '?' in route else '?'}key={app.key}")
        return page

    yield open_tab
    context.close()
    assert not trouble
