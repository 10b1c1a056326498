"""`cropload serve`."""

import sys
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from cropload.core.errors import InputError


def serve(
    folder: Annotated[
        Path, Argument(help="Where the app keeps photos, corrections and results; made if need be.")
    ] = Path("cropload-data"),
    port: Annotated[int, Option(min=0, max=65535, help="0 takes any free one.")] = 8642,
    host: Annotated[
        str, Option(help="0.0.0.0 lets in other devices, such as a phone, with a token.")
    ] = "127.0.0.1",
    token: Annotated[
        str | None,
        Option(envvar="CROPLOAD_TOKEN", help="The token. Default with --host: a new random one."),
    ] = None,
    browser: Annotated[bool, Option(help="Open the app in a browser, if run from a terminal.")] = True,
) -> None:
    """Open the web app: count photos, correct them by clicking, improve the model, survey a block."""
    if not all(map(find_spec, ("fastapi", "uvicorn", "tomlkit"))):
        raise InputError('The app needs the `web` extra. In the checkout: pip install ".[web]"')
    from cropload.web.server import serve_app

    def announce(address: str) -> None:
        typer.echo(f"cropload is at {address}")
        typer.echo(f"Your work is kept in {folder.resolve()}. Leave this window open; Ctrl+C stops it.")
        if browser and sys.stdout.isatty():
            typer.launch(address)

    serve_app(folder, port, host=host, token=token, on_ready=announce)
