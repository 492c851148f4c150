"""Who may use the app, and what a request can reach."""

import http.client
import io
import socket
import zipfile
from urllib.parse import quote

import psutil
import pytest

from support import ON_WINDOWS

DROP = "0" * 32
SOCKET = {
    "Connection": "Upgrade",
    "Upgrade": "websocket",
    "Sec-WebSocket-Version": "13",
    "Sec-WebSocket-Key": "dGhlIHNhbXBsZSBub25jZQ==",
}
REQUESTS = [
    ("GET", "/", {}, 200),
    ("GET", "/routine", {}, 200),
    ("GET", "/results.xlsx?product=none", {}, 404),
    ("GET", "/static/app.css", {}, 200),
    ("GET", "/download?path=runs/a/report.html", {}, 200),
    ("GET", "/report?folder=runs/a", {}, 200),
    ("PUT", f"/upload?drop={DROP}&name=a.csv", {}, 200),
    ("GET", "/_nicegui_ws/socket.io/?EIO=4&transport=polling", {}, 200),
    ("GET", "/_nicegui_ws/socket.io/?EIO=4&transport=websocket", SOCKET, 101),
]


@pytest.fixture(scope="module")
def app(start_app):
    app = start_app()
    (app.folder / "runs/a").mkdir(parents=True)
    (app.folder / "runs/a/report.html").write_text("<p>inside", "utf-8")
    (app.folder.parent / "secret.txt").write_text("outside", "utf-8")
    return app


def ask(app, method, path, headers=(), body=None, has_key=True):
    connection = http.client.HTTPConnection("127.0.0.1", app.port, timeout=60)
    cookie = {"Cookie": f"calibrant-{app.port}={app.key}"} if has_key else {}
    connection.request(method, path, body, cookie | dict(headers))
    answer = connection.getresponse()
    answer.content = answer.read()
    connection.close()
    return answer


@pytest.mark.parametrize(("method", "path", "headers", "status"), REQUESTS)
def test_everything_takes_the_key_and_our_own_host_and_origin(app, method, path, headers, status):
    assert ask(app, method, path, headers, has_key=False).status == 403
    strangers = [
        {"Cookie": f"calibrant-{app.port}={app.key[:-1]}"},
        {"Host": f"example.org:{app.port}"},
        {"Host": "127.0.0.1"},
        {"Origin": "http://example.org"},
        {"Origin": f"http://127.0.0.1:{app.port + 1}"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "same-site"},
    ]
    assert [ask(app, method, path, headers | each).status for each in strangers] == [403] * len(strangers)
    assert ask(app, method, path, headers | {"Origin": app.root}).status == status


def test_the_printed_address_lets_a_browser_in(app):
    answer = ask(app, "GET", f"/?key={app.key}", has_key=False)
    assert answer.status == 200
    assert (
        answer.headers["Set-Cookie"] == f"calibrant-{app.port}={app.key}; Path=/; HttpOnly; SameSite=Strict"
    )
    assert len(app.key) >= 32
    for wrong in ("", "x", "%E4%B8%AD"):
        assert ask(app, "GET", f"/?key={wrong}", has_key=False).status == 403
    assert ask(app, "GET", f"/?key={app.key}", {"Host": "example.org"}, has_key=False).status == 403


@pytest.mark.skipif(
    ON_WINDOWS, reason="the launcher of a virtual environment is not the process that listens"
)
def test_it_listens_on_loopback_only(app):
    sockets = psutil.Process(app.process.pid).net_connections()
    assert [tuple(each.laddr) for each in sockets if each.status == "LISTEN"] == [("127.0.0.1", app.port)]


def test_no_name_leads_out_of_the_workspace(app):
    secret = app.folder.parent / "secret.txt"
    names = [
        "../secret.txt",
        "runs/../../secret.txt",
        "..\\secret.txt",
        "..",
        str(secret),
        "C:secret.txt",
        "a\0",
        "",
    ]
    for name in names:
        for route in ("/download?path=", "/report?folder="):
            assert ask(app, "GET", route + quote(name)).status == 404
        assert ask(app, "PUT", f"/upload?drop={DROP}&name={quote(name)}", body=b"x").status == 400
        assert b"cannot be shown" in ask(app, "GET", f"/result?folder={quote(name)}").content
    assert ask(app, "PUT", "/upload?drop=..&name=a.csv", body=b"x").status == 422
    assert ask(app, "GET", "/static/../server.py").status == 404
    assert secret.read_text("utf-8") == "outside"


@pytest.mark.skipif(ON_WINDOWS, reason="making a link takes a privilege")
def test_nor_does_a_link(app):
    (app.folder / "runs/a/link.txt").symlink_to(app.folder.parent / "secret.txt")
    assert ask(app, "GET", "/download?path=runs/a/link.txt").status == 404
    archive = zipfile.ZipFile(io.BytesIO(ask(app, "GET", "/download?path=runs/a").content))
    assert archive.namelist() == ["a/report.html"]


def test_a_file_is_never_a_page_of_the_app(app):
    download = ask(app, "GET", "/download?path=runs/a/report.html")
    assert download.headers["Content-Disposition"].startswith("attachment")
    policies = ask(app, "GET", "/report?folder=runs/a").headers.get_all("Content-Security-Policy")
    assert any(each.startswith("sandbox") and "allow-same-origin" not in each for each in policies)


def test_an_upload_past_the_limit_is_refused_before_it_is_sent(app):
    path = f"/upload?drop={DROP}&name=large.csv"
    assert ask(app, "PUT", path, {"Content-Length": str(10**9 + 1)}).status == 413
    assert ask(app, "PUT", path, body=iter([b"of no stated size"])).status == 411
    assert not list(app.folder.rglob("large.csv"))


def test_a_port_that_is_taken_is_named(cli):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        port = taken.getsockname()[1]
        assert f"cannot use port {port}" in cli("app", "--port", port, "--no-browser", fails=True).output
