"""The app as a whole, and the process that serves it."""

import mimetypes
import os
import re
import secrets
import socket
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path

import uvicorn
from fastapi import APIRouter, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect
from starlette.responses import FileResponse, JSONResponse, Response

from cropload import __version__, report
from cropload.core.crops import crop_named
from cropload.core.errors import InputError
from cropload.jobs.app.folder import AppFolder, MissingError
from cropload.jobs.app.tasks import Tasks
from cropload.jobs.corrections import ConflictError
from cropload.report.marker_sheet import marker_sheet
from cropload.web import blocks, dates, improve, sets
from cropload.web.guard import Guard, is_loopback
from cropload.web.requests import CLIP, PHOTO, TABLE, Folder, Json, Running, soon

_STATIC = Path(__file__).with_name("static")
_STATUS: dict[type, int] = {MissingError: 404, ConflictError: 409}
router = APIRouter()


@router.get("/")
def page() -> Response:
    return FileResponse(_STATIC / "index.html")


@router.get("/base.css")
def reports_style() -> Response:
    return FileResponse(Path(report.__file__).parent / "templates/base.css")


@router.get("/api/about")
def about(app: Folder) -> Json:
    models = [
        {"id": name, "words": asdict(crop_named(card.crop))} | asdict(card)
        for name, card in app.models().items()
    ]
    uploads = {upload.kind: asdict(upload) for upload in (PHOTO, CLIP, TABLE)}
    return {"version": __version__, "folder": str(app.root), "models": models, "uploads": uploads}


@router.get("/api/marker.pdf")
def marker(paper: str = "a4") -> Response:
    disposition = {"Content-Disposition": 'attachment; filename="cropload-marker.pdf"'}
    return Response(marker_sheet(80, paper), media_type="application/pdf", headers=disposition)


@router.get("/api/task")
def task_status(subject: str, tasks: Running) -> Json:
    if (task := tasks.latest(subject)) is None:
        raise MissingError("cropload was restarted. Reload the page to go on where it stopped.")
    return soon(task)


@router.delete("/api/task")
def stop_task(subject: str, tasks: Running) -> None:
    if task := tasks.latest(subject):
        task.stopping = True


def create_app(
    folder: str | os.PathLike[str], *, host: str = "127.0.0.1", token: str | None = None
) -> FastAPI:
    """The ASGI app for `folder`. Unless `host` is a loopback address, it needs a token."""
    if not (token or is_loopback(host)):
        raise InputError(f"Listening on {host} needs a token.")
    if token is not None and not re.fullmatch(r"[\w-]{16,200}", token, re.ASCII):
        raise InputError("A token is 16 to 200 letters, digits, hyphens or underscores.")
    mimetypes.add_type("text/javascript", ".js")  # Windows may have it down as plain text
    app = FastAPI(openapi_url=None)
    app.state.folder, app.state.tasks = AppFolder.open(folder), Tasks()
    app.add_middleware(Guard, host=host, token=token)
    for kind in (InputError, OSError, HTTPException, RequestValidationError, ClientDisconnect):
        app.add_exception_handler(kind, _explain)
    for routes in (router, sets.router, improve.router, blocks.router, dates.router):
        app.include_router(routes)
    app.mount("/static", StaticFiles(directory=_STATIC))
    return app


async def _explain(_: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return JSONResponse({"error": error.detail}, error.status_code)
    if isinstance(error, RequestValidationError):
        faults = "; ".join(f"{fault['loc'][-1]}: {fault['msg']}" for fault in error.errors())
        return JSONResponse({"error": f"{faults}."}, 400)
    message = str(error).encode(errors="replace").decode()
    return JSONResponse({"error": message}, _STATUS.get(type(error), 400))


def serve_app(
    folder: str | os.PathLike[str] = "cropload-data",
    port: int = 8642,
    *,
    host: str = "127.0.0.1",
    token: str | None = None,
    on_ready: Callable[[str], None] = lambda address: None,
) -> None:
    """Serve the app until it is interrupted. `on_ready` is told the address to open, with any token."""
    token = token or (None if is_loopback(host) else secrets.token_urlsafe(18))
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise InputError(
            f"Cannot listen on {host}, port {port} ({cause}). If cropload is running already, "
            f"open http://localhost:{port}. Otherwise choose another --port."
        ) from error
    with listener:
        # Otherwise a small answer waits 40 ms for the browser to acknowledge its headers.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        app = create_app(folder, host=host, token=token)
        app.state.folder.drop_drafts()
        name = (
            socket.gethostname() if host in ("0.0.0.0", "::") else f"[{host}]" if ":" in host else host
        )
        on_ready(f"http://{name}:{listener.getsockname()[1]}/" + (f"?token={token}" if token else ""))
        config = uvicorn.Config(
            app, log_level="warning", proxy_headers=False, ws="none", timeout_graceful_shutdown=3
        )
        with suppress(KeyboardInterrupt):
            uvicorn.Server(config).run([listener])
        app.state.tasks.stop_all()
