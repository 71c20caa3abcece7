"""The web server: its routes, and what keeps the folder private."""

import functools
import logging
import os
import re
import select
import socket
from collections.abc import Callable
from contextlib import closing
from pathlib import Path
from typing import NoReturn
from urllib.parse import unquote_to_bytes

import flask
import waitress
from flask import Response, request

from racecar_rl.errors import InputError
from racecar_rl.report.curves import Axis
from racecar_rl.report.dashboard.driver import LapDriver
from racecar_rl.report.dashboard.folder import Folder, find_entries
from racecar_rl.report.dashboard.pages import Page, comparison_page, entry_page, list_page
from racecar_rl.report.dashboard.videos import read_clips
from racecar_rl.report.figures import CURVE_TOOLS, STYLESHEET, plotly_script

LOOPBACK = "127.0.0.1"
LOOPBACK_HOST = re.compile(r"(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", re.IGNORECASE)
"""Any port, for the sake of tunnels. Another site's name that was pointed at loopback is refused."""
_EMPTY_STYLE = "'sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU='"
"""Plotly adds an empty <style>, and fills it by script."""
_HEADERS = {
    "Content-Security-Policy": (
        f"default-src 'none'; script-src 'self'; style-src 'self' {_EMPTY_STYLE}; img-src 'self' data:; "
        "media-src 'self'; connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
    ),
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
_CONNECTIONS, _MAX_BODY = 900, 512 * 1024


def serve(root: Path, port: int, announce: Callable[[str], None]) -> None:
    """Until Ctrl-C. `announce` gets the address once the port is ours."""
    real = Path(os.path.realpath(root))
    with listen(LOOPBACK, port) as listener, closing(LapDriver()) as driver:
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        run_server(make_app(lambda: real, driver), listener, lambda: announce(address))


def listen(address: str, port: int) -> socket.socket:
    """Port 0 takes any that is free."""
    try:
        return socket.create_server((address, port), backlog=1024)
    except OSError as error:
        place = f"port {port}" + f" of {address}" * (address != LOOPBACK)
        cause = os.strerror(error.errno or 0)
        raise InputError(f"Cannot use {place}: {cause}. Choose another with --port.") from error


def run_server(app: flask.Flask, listener: socket.socket, announce: Callable[[], None]) -> None:
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)  # it warns whenever a request has to wait
    server = waitress.create_server(
        app,
        sockets=[listener],
        threads=8,
        max_request_body_size=_MAX_BODY,
        # Windows has only select(), which takes 512 sockets.
        asyncore_use_poll=True,
        connection_limit=_CONNECTIONS if hasattr(select, "poll") else 500,
        channel_timeout=10,
        cleanup_interval=5,
    )
    announce()
    server.run()


def make_app(
    root: Callable[[], Path],
    driver: LapDriver | None,
    is_own_host: Callable[[str], object] = LOOPBACK_HOST.fullmatch,
) -> flask.Flask:
    """A request names runs and videos only by ids that the pages gave out, never by a path.

    `root` gives the folder that the present request may see, with its links resolved.
    """
    app = flask.Flask(__name__)
    app.json.sort_keys = False  # type: ignore[attr-defined]

    @app.before_request
    def check_host() -> None:
        if not is_own_host(request.headers.get("Host", "")):
            flask.abort(400, "This server answers only to its own address.")

    @app.after_request
    def add_headers(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    @app.get("/")
    def index() -> str:
        return flask.render_template("index.html", unwanted_styles=_map_styles())

    @app.get("/style.css")
    def stylesheet() -> Response:
        return flask.send_file(STYLESHEET)

    @app.get("/curve_tools.js")
    def curve_tools() -> Response:
        return flask.send_file(CURVE_TOOLS, "text/javascript")

    @app.get("/plotly.min.js")
    def plotly() -> Response:
        return flask.send_file(plotly_script())

    @app.get("/api/list")
    def listing() -> Page:
        return list_page(root())

    @app.get("/api/entry")
    def entry() -> Page:
        found = [item for item in find_entries(root()) if item[0].id == request.args.get("id")]
        return entry_page(*found[0], _axis()) | {"has_lap": bool(driver)} if found else {"missing": True}

    @app.get("/api/compare")
    def compare() -> Page:
        runs = {folder.id: folder for folder, kind in find_entries(root()) if kind == "run"}
        wanted = dict.fromkeys(request.args.getlist("id"))
        return comparison_page([runs[key] for key in wanted if key in runs], _axis())

    @app.get("/api/lap")
    def lap() -> Response:
        folder = _asked_for(root())
        answer = folder and driver and driver.newest(folder, request.args.get("shown", ""))
        return Response(answer or "null", mimetype="application/json")

    @app.get("/video")
    def video() -> Response:
        folder, file = _asked_for(root()) or _not_found(), request.args.get("file", "")
        if not any(file in clip.views.values() for clip in read_clips(folder)):
            _not_found()
        path = Folder(root(), root()).file(os.fsdecode(unquote_to_bytes(file)))
        return flask.send_file(path, "video/mp4", download_name="video.mp4", etag=False)

    return app


@functools.cache
def _map_styles() -> list[str]:
    """Plotly adds an inline stylesheet for maps, which the policy forbids, unless its id is already taken."""
    return re.findall(r'getElementById\("([0-9a-f]{64})"\)', plotly_script().read_text(encoding="utf-8"))


def _asked_for(root: Path) -> Folder | None:
    return next((folder for folder, _ in find_entries(root) if folder.id == request.args.get("id")), None)


def _axis() -> Axis:
    return "seconds" if request.args.get("along") == "seconds" else "steps"


def _not_found() -> NoReturn:
    flask.abort(404)
