"""Files in and out: uploads, downloads, and reports for printing."""

import tempfile
import zipfile
from collections.abc import Iterator
from pathlib import Path
from typing import Annotated
from urllib.parse import quote, urlencode

from fastapi import APIRouter, HTTPException, Query, Request
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, HTMLResponse, Response, StreamingResponse

import calibrant as cb
from calibrant_plugins.app import workspace
from calibrant_plugins.app.outcomes import report_in
from calibrant_plugins.app.routines import lab
from calibrant_plugins.app.words import _, language, shown

MAX_UPLOAD = 10**9  # bytes in one file
MAX_FILES = 20_000  # in one drop

router = APIRouter()


def link(route: str, **values: object) -> str:
    """The address of a page or a file of the app."""
    texts = {name: value.as_posix() if isinstance(value, Path) else value for name, value in values.items()}
    return f"{route}?{urlencode(texts)}" if texts else route


@router.put("/upload")
async def upload(request: Request, drop: Annotated[str, Query(pattern="^[0-9a-f]{32}$")], name: str) -> None:
    """Store a file in the folder of its drop. The page moves the files once all have arrived."""
    if not request.headers.get("content-length", "").isdigit() or "transfer-encoding" in request.headers:
        raise HTTPException(411, "the size of the file must be stated")
    if int(request.headers["content-length"]) > MAX_UPLOAD:
        raise HTTPException(413, f"the file is larger than the limit of {MAX_UPLOAD:,} bytes")
    try:
        path = workspace.inside(name, workspace.INCOMING / drop)
        path.parent.mkdir(parents=True, exist_ok=True)
        file = path.open("xb")
    except (cb.CalibrantError, OSError) as error:
        raise HTTPException(400, shown(str(error))) from error
    try:
        with file:
            async for chunk in request.stream():
                file.write(chunk)
    except (ClientDisconnect, OSError) as error:
        path.unlink()  # an incomplete file must never be read as a scan
        raise HTTPException(400, str(error)) from error


@router.get("/download")
def download(path: str) -> Response:
    """Send a file, or a folder as a ZIP file. Neither is ever displayed as a page."""
    found = _existing(path)
    if found.is_file():
        return FileResponse(found, filename=found.name, media_type="application/octet-stream")
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{quote(found.name)}.zip"}
    return StreamingResponse(_zipped(found), headers=headers, media_type="application/zip")


@router.get("/results.xlsx")
def results_workbook(product: str, since: str = "", until: str = "", search: str = "") -> Response:
    """Send the results of a product: all of them, or those that a search has found."""
    try:
        found = lab().results(product, since=since or None, until=until or None, search=search)
        content = lab().workbook(found, language())
    except cb.CalibrantError as error:
        raise HTTPException(404, shown(str(error))) from error
    name = quote("-".join(filter(None, dict.fromkeys([product, since, until]))), safe="")
    headers = {"Content-Disposition": f"attachment; filename*=utf-8''{name}.xlsx"}
    return Response(content, headers=headers, media_type="application/octet-stream")


@router.get("/report")
def report(folder: str) -> Response:
    """Serve a report in a sandbox, where its scripts can draw plots but cannot use the app."""
    found = report_in(_existing(folder))
    if found is None:
        raise HTTPException(404, _("this folder contains no report"))
    content = _existing(found.as_posix()).read_bytes()
    sandbox = "sandbox allow-scripts allow-downloads allow-modals"
    return HTMLResponse(content, headers={"Content-Security-Policy": sandbox, "Cache-Control": "no-store"})


def _existing(name: str) -> Path:
    try:
        return workspace.existing(name)
    except cb.CalibrantError as error:
        raise HTTPException(404, shown(str(error))) from error


def _zipped(folder: Path) -> Iterator[bytes]:
    with tempfile.TemporaryFile() as file:
        with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, strict_timestamps=False) as archive:
            for path in workspace.files_in(folder):
                archive.write(path, path.relative_to(folder.parent))
        file.seek(0)
        yield from iter(lambda: file.read(2**20), b"")
