"""What all of the studio's routes share, and what they may ask about the present request."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import flask
import numpy as np
from werkzeug.exceptions import Forbidden, Locked, NotFound

from racecar_rl.studio.database import Database, Row
from racecar_rl.studio.forms import Setting
from racecar_rl.studio.job_queue import COLUMNS, JobQueue
from racecar_rl.studio.people import TEACHER, People
from racecar_rl.track.load import known_tracks, load_track
from racecar_rl.track.track import Track

DRAWN = "drawn_"
"""With its number, the name of a drawn track."""


@dataclass(frozen=True)
class Studio:
    folder: Path
    database: Database
    people: People
    queue: JobQueue
    steps: int
    """The most that one run may have."""
    class_url: str
    """Where students reach it. Empty without a class."""

    @property
    def has_sandbox(self) -> bool:
        """A folder that has had a class may hold students' rewards, however it is opened later."""
        return bool(self.database.setting("has_had_class"))

    def timeout(self, seconds: float) -> float | None:
        """Only a class needs guarding against a job that keeps a worker from the others."""
        return seconds if self.class_url else None


def studio() -> Studio:
    return flask.current_app.config["STUDIO"]


def me() -> Row:
    return flask.g.person


def is_teacher() -> bool:
    return me()["id"] == TEACHER


def require_teacher() -> None:
    if not is_teacher():
        raise Forbidden("Only the teacher may do that.")


def is_locked() -> bool:
    return not is_teacher() and bool(me()["is_locked"] or studio().database.setting("is_locked"))


def require_unlocked() -> None:
    if is_locked():
        raise Locked("The teacher has locked your workspace for now. Your edits are still saved.")


def own_job(number: int, *kinds: str) -> Row:
    """Another person's job is refused just like one that does not exist."""
    job = studio().database.row(f"SELECT {COLUMNS} FROM jobs WHERE id = ? AND owner = ?", number, me()["id"])
    if not job or (kinds and job["kind"] not in kinds):
        raise NotFound("There is no such model or job among yours.")
    return job


def own_model(number: int) -> Row:
    """The task that it was trained from, with its label."""
    if (job := own_job(number, "train"))["state"] != "done":
        raise NotFound(f"{job['label']['name']} has not finished training.")
    return studio().database.value("SELECT task FROM jobs WHERE id = ?", number) | job["label"]


def drawn_tracks() -> dict[str, Any]:
    """The rows of those that this person may use: their own, and the teacher's."""
    rows = studio().database.rows("SELECT id, rows FROM tracks WHERE owner IN (?, ?)", me()["id"], TEACHER)
    return {f"{DRAWN}{row['id']}": row["rows"] for row in rows}


def setting_of(form: Setting) -> Row:
    """The part of a task that says where a model drives. A request never names a file."""
    setting = form.model_dump(include=set(Setting.model_fields))
    if form.track.startswith(DRAWN) and (rows := drawn_tracks().get(form.track)):
        return setting | {"rows": rows}
    if form.track not in known_tracks():
        raise NotFound("There is no such track.")
    return setting


def setting_in(task: Row) -> Row:
    return {key: task[key] for key in (*Setting.model_fields, "rows") if key in task}


def track_of(setting: Row) -> Track:
    if "rows" in setting:
        return Track(setting["track"], np.array(setting["rows"]))
    return load_track(str(known_tracks()[setting["track"]]))
