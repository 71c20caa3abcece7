"""The routes of one person's workspace: a draft, tracks, models, and the jobs that make and try them."""

import itertools
import secrets
from typing import get_args

import flask
import numpy as np
from flask import Response, request
from werkzeug.exceptions import Conflict, Forbidden, NotFound

from racecar_rl.errors import InputError
from racecar_rl.report.dashboard.folder import Folder
from racecar_rl.report.dashboard.videos import read_clips
from racecar_rl.settings.world import NamedCar
from racecar_rl.sim import car
from racecar_rl.store.lookup import PRETRAINED
from racecar_rl.studio import catalogue, forms
from racecar_rl.studio.database import Row
from racecar_rl.studio.forms import received
from racecar_rl.studio.job_queue import COLUMNS
from racecar_rl.studio.replays import outline
from racecar_rl.studio.state import (
    DRAWN,
    drawn_tracks,
    is_locked,
    is_teacher,
    me,
    own_job,
    own_model,
    require_unlocked,
    setting_in,
    setting_of,
    studio,
    track_of,
)
from racecar_rl.track.centre_line import track_from
from racecar_rl.track.tables import Points

USUAL_STEPS = 100_000
MAX_MODELS, MAX_DRAWN_TRACKS = 200, 30
"""For each student."""
SLOWEST_STEPS_PER_SECOND = 4000
"""In a class, a run ends when it has had the time that its steps take at this rate."""
CHECK_SECONDS, JOB_SECONDS = 30, 180

routes = flask.Blueprint("workshop", __name__, url_prefix="/api")


@routes.get("/catalogue")
def offered() -> Row:
    drawn = {
        name: outline(track_of({"track": name, "rows": rows}), catalogue.THUMBNAIL_POINTS)
        for name, rows in drawn_tracks().items()
    }
    saved = studio().database.value("SELECT draft FROM people WHERE id = ?", me()["id"])
    return {
        "draft": saved or catalogue.first_draft(min(USUAL_STEPS, studio().steps)),
        "examples": catalogue.examples(),
        "params": catalogue.PARAMS,
        "tracks": catalogue.thumbnails() | drawn,
        "cars": get_args(NamedCar),
        "limits": {
            "steps": studio().steps,
            "actions": forms.MAX_ACTIONS,
            "speed": [forms.SLOWEST, forms.FASTEST],
        },
        "has_sandbox": studio().has_sandbox,
    }


@routes.put("/draft")
def save_draft() -> Row:
    studio().database.update("people", me()["id"], draft=received(forms.Draft).model_dump())
    return {}


@routes.get("/track")
def track() -> Row:
    return outline(track_of(setting_of(forms.Setting(track=request.args.get("name", "")[:300]))))


@routes.post("/tracks")
def draw_track() -> Row:
    require_unlocked()
    drawing, database = received(forms.Drawing), studio().database
    points = np.array([*drawing.points, drawing.points[0]])
    places = [f"({x:.1f}, {y:.1f})" for x, y in points]
    try:
        drawn, _ = track_from(
            "drawn", Points(points, np.zeros((len(points), 0)), places), "", drawing.width, 1
        )
    except InputError as error:
        cause = str(error).lstrip(":, ").partition(". ")[0].rstrip(".")
        raise InputError(f"That track cannot be driven: {cause}. Move the points further apart.") from None
    with database.transaction():
        count = database.value("SELECT count(*) FROM tracks WHERE owner = ?", me()["id"])
        if not is_teacher() and count >= MAX_DRAWN_TRACKS:
            raise Forbidden(f"You have drawn {MAX_DRAWN_TRACKS} tracks, which is the limit.")
        number = database.insert("tracks", owner=me()["id"], rows=drawn.rows.round(4).tolist())
    return {"name": f"{DRAWN}{number}"}


@routes.get("/desk")
def desk() -> Row:
    """What changes while a workspace is open."""
    statement = (
        f"SELECT {COLUMNS} FROM jobs WHERE owner = ? AND kind = ? AND state != 'cancelled' ORDER BY id DESC"
    )
    models, films = (
        [_shown(job) for job in studio().database.rows(statement, me()["id"], kind)]
        for kind in ("train", "film")
    )
    return {"models": models, "films": films, "is_locked": is_locked(), "failure": studio().queue.failure}


@routes.post("/checks")
def check() -> Row:
    """A check that nobody asked for runs in the sandbox, so that typing or pasting never runs code."""
    draft = received(forms.Draft)
    sandbox = studio().has_sandbox or "is_automatic" in request.args
    task = draft.model_dump() | setting_of(draft) | {"sandbox": sandbox}
    return _add_in_place_of_earlier("check", task, CHECK_SECONDS)


@routes.post("/models")
def train() -> Row:
    require_unlocked()
    draft, database = received(forms.Draft), studio().database
    if draft.steps > studio().steps:
        raise InputError(f"A run may have at most {studio().steps:,} steps here.")
    if len(draft.actions) < 2:
        raise InputError("The car needs at least two different actions to choose between.")
    seconds = studio().timeout(max(draft.steps / SLOWEST_STEPS_PER_SECOND, 20))
    task = {
        **draft.model_dump(),
        **setting_of(draft),
        "parent": None if draft.parent is None else own_model(draft.parent)["folder"],
        "sandbox": studio().has_sandbox,
        "seed": secrets.randbelow(2**31),
        "seconds": seconds,
        "timeout": seconds and seconds + JOB_SECONDS,
    }
    with database.transaction():
        mine = database.rows("SELECT state, label FROM jobs WHERE owner = ? AND kind = 'train'", me()["id"])
        if not is_teacher() and any(job["state"] in ("waiting", "running") for job in mine):
            raise Conflict("You have a model in the queue already. Wait for it, or stop it.")
        if not is_teacher() and len(mine) >= MAX_MODELS:
            raise Forbidden(f"You have trained {MAX_MODELS} models, which is the limit.")
        workspace, taken = studio().people.workspace(me()["id"]), {job["label"]["id"] for job in mine}
        names = (f"model-{number}" for number in itertools.count(1))
        name = next(name for name in names if name not in taken and not (workspace / name).exists())
        task["folder"] = (workspace / name).relative_to(studio().folder).as_posix()
        task["has_video"] = not (studio().class_url and studio().queue.is_busy())
        label = {
            "id": name,
            "name": name,
            "track": draft.track,
            "race_type": draft.race_type,
            "steps": draft.steps,
        }
        database.update("people", me()["id"], draft=draft.model_dump())
        return {"id": studio().queue.add(me()["id"], "train", task, label)}


@routes.get("/models/<id:number>/draft")
def draft_of(number: int) -> Row:
    own_job(number, "train")
    task = studio().database.value("SELECT task FROM jobs WHERE id = ?", number)
    return {key: task[key] for key in forms.Draft.model_fields} | {"parent": None}


@routes.put("/models/<id:number>/name")
def rename(number: int) -> Row:
    label = own_job(number, "train")["label"] | received(forms.Naming).model_dump()
    studio().database.update("jobs", number, label=label)
    return {}


@routes.post("/models/<id:number>/film")
def film(number: int) -> Row:
    """Only once, since the run keeps every video that is made."""
    model = own_model(number)
    if read_clips(Folder(studio().folder, studio().folder / model["folder"])):
        raise Conflict(f"{model['name']} has a video already.")
    task = setting_in(model) | {"folder": model["folder"], "name": model["name"]}
    return _add_in_place_of_earlier("film", task, JOB_SECONDS, model=number)


@routes.post("/models/<id:number>/export")
def export(number: int) -> Row:
    task = {"folder": own_model(number)["folder"], "format": received(forms.Export).format}
    return _add_in_place_of_earlier("export", task, JOB_SECONDS)


@routes.post("/matches")
def match() -> Row:
    """On the track of the first model."""
    form, bundled = received(forms.Match), {"folder": PRETRAINED, "name": PRETRAINED}
    models: list[Row] = [own_model(each) if isinstance(each, int) else bundled for each in form.models]
    if models[0] is bundled:
        raise InputError("The first model of a race must be your own.")
    task = setting_in(models[0]) | {
        "folders": [model["folder"] for model in models],
        "has_contact": form.has_contact,
        "options": {"trials": form.laps},
    }
    constants = car.car_model(models[0]["car"])
    return _add_in_place_of_earlier(
        "match",
        task,
        JOB_SECONDS,
        names=[model["name"] for model in models],
        car={name: float(constants[name]) for name in car.BICYCLE},
        top_speed=max(speed for _, speed in models[0]["actions"]),
    )


@routes.get("/jobs/<id:number>")
def job(number: int) -> Row:
    return _shown(own_job(number))


@routes.get("/jobs/<id:number>/replay")
def replay(number: int) -> Row:
    """`after` leaves out that many of a training run's generations, which the page has already."""
    found = studio().queue.replay(own_job(number)) or {}
    if "generations" in found:
        del found["generations"][: request.args.get("after", 0, int)]
    return found


@routes.post("/jobs/<id:number>/stop")
def stop(number: int) -> Row:
    studio().queue.stop(own_job(number, "train", "film"))
    return {}


@routes.get("/jobs/<id:number>/file")
def download(number: int) -> Response:
    if not (name := (own_job(number, "export")["outcome"] or {}).get("file")):
        raise NotFound("That file is not ready.")
    return flask.send_file(
        studio().queue.scratch(number) / name, "application/octet-stream", as_attachment=True
    )


def _add_in_place_of_earlier(kind: str, task: Row, seconds: float, **label: object) -> Row:
    require_unlocked()
    with studio().database.transaction():
        studio().queue.make_way(me()["id"], kind)
        task["timeout"] = studio().timeout(seconds)
        return {"id": studio().queue.add(me()["id"], kind, task, label)}


def _shown(job: Row) -> Row:
    place = studio().queue.place(job["id"]) if job["state"] == "waiting" else None
    return {"place": place, **{key: job[key] for key in ("id", "state", "label", "outcome")}}
