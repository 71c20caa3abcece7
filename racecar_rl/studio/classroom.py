"""The teacher's routes: the list of students, and the export of their results and work."""

import contextlib
import io
import re
import tempfile
import zipfile

import flask
import segno
from flask import Response
from werkzeug.exceptions import Forbidden

from racecar_rl.settings.csv_file import csv_file
from racecar_rl.studio import forms
from racecar_rl.studio.database import Row
from racecar_rl.studio.forms import received
from racecar_rl.studio.job_queue import COLUMNS, UNFINISHED
from racecar_rl.studio.people import TEACHER
from racecar_rl.studio.races import all_races, heat_results, standings
from racecar_rl.studio.state import Studio, require_teacher, studio

_RESULT_COLUMNS = ("race", "round", "position", "name", "time", "best", "mean", "total", "laps", "incidents")

routes = flask.Blueprint("classroom", __name__, url_prefix="/api/class")
routes.before_request(require_teacher)


def invitation(of: Studio) -> segno.QRCode:
    """The code is in the fragment, which a browser never sends."""
    return segno.make(f"{of.class_url}#code={of.database.setting('join_code')}", error="l", micro=False)


@routes.get("")
def overview() -> Row:
    database, place = studio().database, studio().queue.place
    theirs = "FROM jobs WHERE owner = people.id AND kind = 'train'"
    students = database.rows(
        f"""SELECT id, name, code, is_locked,
            (SELECT count(*) {theirs} AND state = 'done') AS models,
            (SELECT id {theirs} AND {UNFINISHED}) AS job
        FROM people WHERE id != ? AND NOT is_removed ORDER BY name COLLATE NOCASE""",
        TEACHER,
    )
    return {
        "url": studio().class_url,
        **{name: database.setting(name) for name in ("join_code", "is_locked", "is_closed")},
        "students": [student | {"place": place(student["job"])} for student in students],
        "failure": studio().queue.failure,
    }


@routes.patch("")
def change_class() -> Row:
    for name, value in received(forms.ClassChanges).model_dump(exclude_none=True).items():
        studio().database.set(name, value)
    return {}


@routes.get("/qr.svg")
def qr_code() -> Response:
    invitation(studio()).save(picture := io.BytesIO(), "svg", light="white", omitsize=True)
    return Response(picture.getvalue(), mimetype="image/svg+xml")


@routes.patch("/students/<id:number>")
def change_student(number: int) -> Row:
    changes = received(forms.StudentChanges)
    _require_student(number)
    if changes.name:
        studio().people.rename(number, changes.name)
    if changes.is_locked is not None:
        studio().database.update("people", number, is_locked=changes.is_locked)
    return {}


@routes.delete("/students/<id:number>")
def remove_student(number: int) -> Row:
    """Their keys stop working, and they leave the leaderboards. Their work stays in the folder."""
    _require_student(number)
    studio().database.update("people", number, is_removed=True)
    for job in studio().database.rows(f"SELECT {COLUMNS} FROM jobs WHERE owner = ? AND {UNFINISHED}", number):
        studio().queue.stop(job)
    return {}


@routes.get("/results.csv")
def results() -> Response:
    return flask.send_file(
        io.BytesIO(_results()), "text/csv", as_attachment=True, download_name="results.csv"
    )


@routes.get("/work.zip")
def work() -> Response:
    """The results, and each student's latest draft and run folders. It holds no key or code."""
    file = tempfile.TemporaryFile()  # noqa: SIM115 - the response closes it
    with zipfile.ZipFile(file, "w") as archive:
        archive.writestr("results.csv", _results())
        for student in studio().database.rows("SELECT id, name, draft FROM people WHERE id != ?", TEACHER):
            home = f"{student['id']}-" + re.sub(r"\W+", "_", student["name"])
            if student["draft"]:
                archive.writestr(f"{home}/draft.py", student["draft"]["reward"])
            workspace = studio().people.workspace(student["id"])
            for path in sorted(workspace.rglob("*")):
                with contextlib.suppress(FileNotFoundError):  # a run under way drops old checkpoints
                    if not path.name.endswith((".lock", ".writer", ".partial")):
                        archive.write(path, f"{home}/{path.relative_to(workspace).as_posix()}")
    file.seek(0)
    return flask.send_file(file, "application/zip", as_attachment=True, download_name="work.zip")


def _require_student(number: int) -> None:
    if studio().people.get(number)["id"] == TEACHER:
        raise Forbidden("The teacher is not a student.")


def _results() -> bytes:
    rows = (
        {"race": race["rules"]["name"], "round": "Leaderboard"} | row
        for race in reversed(all_races())
        for row in (*standings(race), *heat_results(race))
    )
    return csv_file(_RESULT_COLUMNS, ({name: row[name] for name in _RESULT_COLUMNS} for row in rows))
