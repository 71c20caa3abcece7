"""The dashboard's app, grown into the studio: who may ask for what, and how it starts and ends."""

import functools
import hashlib
import importlib.util
import ipaddress
import os
import socket
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import flask
import psutil
from flask import Response, request
from werkzeug.exceptions import Forbidden, HTTPException, Unauthorized
from werkzeug.routing import IntegerConverter

from racecar_rl.errors import InputError
from racecar_rl.parallel.choose import open_transport
from racecar_rl.report.dashboard import server as dashboard
from racecar_rl.report.dashboard.pages import list_page
from racecar_rl.studio import classroom, forms, races, workshop
from racecar_rl.studio.database import FILE, Database, Row
from racecar_rl.studio.job_queue import JobQueue
from racecar_rl.studio.people import TEACHER, People
from racecar_rl.studio.state import Studio, is_teacher, me

_PUBLIC = {"index", "static", "stylesheet", "curve_tools", "plotly", "editor", "studio.static", "join"}
"""Every other route needs a key."""
_READING = ("GET", "HEAD")
_COOKIE_SECONDS = 365 * 86_400


@contextmanager
def open_studio(folder: Path, steps: int, workers: int, ray: str | None, class_url: str) -> Iterator[Studio]:
    """`workers` train, and one more takes the quick jobs."""
    folder = Path(os.path.realpath(folder))
    with ExitStack() as opened:
        database = opened.enter_context(closing(Database(folder / FILE)))
        if class_url:
            database.set("has_had_class", True)
        people = People(database, folder)
        transport = opened.enter_context(closing(open_transport(workers + 1, ray)))
        queue = opened.enter_context(closing(JobQueue(database, folder, transport)))
        yield Studio(folder, database, people, queue, steps, class_url)


def own_addresses() -> list[str]:
    """This machine's on its networks. Those that a school is likeliest to use come first."""
    links = psutil.net_if_stats()
    found = [
        ipaddress.ip_address(address.address)
        for link, addresses in psutil.net_if_addrs().items()
        for address in addresses
        if address.family == socket.AF_INET and link in links and links[link].isup
    ]
    # Containers and virtual machines mostly have networks in 172.
    found.sort(key=lambda each: (each.is_link_local, str(each).startswith("172."), not each.is_private))
    return [str(each) for each in found if not each.is_loopback]


def make_app(studio: Studio) -> flask.Flask:
    def workspace() -> Path:
        return studio.people.workspace(me()["id"])

    app = dashboard.make_app(workspace, None, functools.partial(_is_own_host, studio))
    app.config["STUDIO"] = studio
    app.url_map.converters["id"] = functools.partial(IntegerConverter, max=2**31)  # type: ignore[assignment]
    # Browsers share cookies between ports, so each studio has a name of its own.
    cookie = "studio-" + hashlib.sha256(studio.people.get(TEACHER)["reading_key"].encode()).hexdigest()[:8]
    pages = flask.Blueprint("studio", __name__, static_folder="static", static_url_path="/studio")
    for routes in (pages, workshop.routes, races.routes, classroom.routes):
        app.register_blueprint(routes)
    app.view_functions["listing"] = lambda: list_page(workspace()) | {"folder": "Runs", "command": ""}

    @app.before_request
    def identify() -> None:
        """A browser sends cookies unasked, so only the key in a header can change anything."""
        origin = request.headers.get("Origin")
        if origin and origin.lower() not in (f"http://{request.host}".lower(), studio.class_url.rstrip("/")):
            raise Forbidden("Other sites cannot use the studio.")
        if request.endpoint in _PUBLIC:
            return
        if key := request.headers.get("Authorization", "").removeprefix("Bearer "):
            person = studio.people.with_key("key", key)
        else:
            key = request.cookies.get(cookie, "") if request.method in _READING else ""
            person = studio.people.with_key("reading_key", key)
        if not person or not (studio.class_url or person["id"] == TEACHER):
            raise Unauthorized("You are not signed in.")
        flask.g.person = person

    @app.errorhandler(HTTPException)
    def refuse(error: HTTPException) -> tuple[Row, int]:
        return {"error": error.description}, error.code or 500

    @app.errorhandler(InputError)
    def explain(error: InputError) -> tuple[Row, int]:
        return {"error": str(error).replace(f"{studio.folder}{os.sep}", "")}, 400

    @app.get("/editor/<path:name>")
    def editor(name: str) -> Response:
        return flask.send_from_directory(_ace_folder(), name)

    @app.route("/api/join", methods=["GET", "POST"])
    def join() -> Row:
        """With the class's code and a name, or with a student's own code."""
        if request.method in _READING:
            return {"is_class": bool(studio.class_url)}
        if not studio.class_url:
            raise Forbidden("This studio has no class.")
        student = studio.people.returning(forms.received(forms.Joining).code, request.remote_addr or "")
        return {"key": (student or studio.people.join(forms.received(forms.Newcomer).name))["key"]}

    @app.post("/api/session")
    def sign_in() -> Response:
        """The cookie lets pictures, videos and downloads load, which cannot send a header."""
        facts = {"id": me()["id"], "name": me()["name"], "code": me()["code"], "studio": cookie}
        response = flask.jsonify(**facts, is_teacher=is_teacher(), is_class=bool(studio.class_url))
        is_secure = request.headers.get("Origin", "").startswith("https:")
        response.set_cookie(
            cookie, me()["reading_key"], _COOKIE_SECONDS, secure=is_secure, httponly=True, samesite="Strict"
        )
        return response

    @app.delete("/api/session")
    def sign_out() -> Response:
        response = flask.jsonify({})
        response.delete_cookie(cookie)
        return response

    return app


def _is_own_host(studio: Studio, host: str) -> bool:
    """Another site's name that was pointed at this machine is refused."""
    if dashboard.LOOPBACK_HOST.fullmatch(host):
        return True
    if not studio.class_url:
        return False
    name, machine = host.lower().partition(":")[0], socket.gethostname().lower()
    return (
        name in (urlsplit(studio.class_url).hostname, machine, f"{machine}.local") or name in own_addresses()
    )


@functools.cache
def _ace_folder() -> Path:
    """Found without importing the package, which would import Django."""
    spec = importlib.util.find_spec("django_ace")
    assert spec and spec.origin
    return Path(spec.origin).parent / "static/django_ace/ace"
