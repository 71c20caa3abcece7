"""The routes of a class's races: entries, the leaderboard, ghosts, heats and the final."""

import math
import time
from collections.abc import Iterator
from statistics import fmean

import flask
from werkzeug.exceptions import Conflict, Forbidden, NotFound

from racecar_rl.studio import forms
from racecar_rl.studio.database import Row
from racecar_rl.studio.forms import received
from racecar_rl.studio.job_queue import COLUMNS
from racecar_rl.studio.people import TEACHER
from racecar_rl.studio.replays import outline
from racecar_rl.studio.state import (
    me,
    own_model,
    require_teacher,
    require_unlocked,
    setting_in,
    setting_of,
    studio,
    track_of,
)
from racecar_rl.studio.workshop import JOB_SECONDS

GRID = 6
"""The most cars in a heat or the final. So at most GRID * GRID qualify."""
FINAL = "Final"
_REMOVED = "(removed)"

routes = flask.Blueprint("races", __name__, url_prefix="/api/races")


@routes.get("")
def listing() -> Row:
    return {"races": [_shown(race) for race in all_races()]}


@routes.post("")
def open_race() -> Row:
    require_teacher()
    form = received(forms.RaceRules)
    rules = form.model_dump(exclude={"minutes"}) | setting_of(form)
    if not track_of(rules).is_loop:
        rules["laps"] = 1
    closes = form.minutes and time.time() + 60 * form.minutes
    return {"id": studio().database.insert("races", rules=rules, closes=closes)}


@routes.get("/<id:number>")
def board(number: int) -> Row:
    """Of others' entries, a student sees only the best one's times."""
    race, place = _race(number), studio().queue.place
    mine = [
        {
            "id": job["id"],
            "state": job["state"],
            "place": place(job["id"]),
            "model": job["label"]["name"],
        }
        | _figures(job, race)
        for job in _jobs(number, "entry", me()["id"])
    ]
    return _shown(race) | {"standings": standings(race), "mine": mine}


@routes.post("/<id:number>/close")
def close(number: int) -> Row:
    require_teacher()
    if _is_open(_race(number)):
        studio().database.update("races", number, closes=time.time())
    return {}


@routes.post("/<id:number>/entries")
def enter(number: int) -> Row:
    require_unlocked()
    chosen = received(forms.Entry).model
    model = own_model(chosen)
    with studio().database.transaction():
        race = _race(number)
        earlier = [job for job in _jobs(number, "entry", me()["id"]) if job["state"] != "failed"]
        if not _is_open(race):
            raise Forbidden("This race has closed.")
        if any(job["label"]["model"] == chosen for job in earlier):
            raise Conflict("That model has been entered already, and would drive the same race again.")
        if len(earlier) >= (limit := race["rules"]["max_entries"]):
            raise Forbidden(f"You have used all your entries: this race allows {limit}.")
        label = {"model": chosen, "name": model["name"], "folder": model["folder"]}
        return {"id": studio().queue.add(me()["id"], "entry", _task(race, [model["folder"]]), label, number)}


@routes.get("/<id:number>/ghosts")
def ghosts(number: int) -> Row:
    """Everyone's best entry in one replay. Bots give way to each car, and those shown are the leader's."""
    require_teacher()
    race = _race(number)
    rows = standings(race)
    replays = [studio().database.value("SELECT replay FROM jobs WHERE id = ?", row["entry"]) for row in rows]
    cars = [replay["cars"][0] | {"name": row["name"]} for row, replay in zip(rows, replays, strict=True)]
    return (replays[0] if replays else {"track": outline(track_of(race["rules"]))}) | {"cars": cars}


@routes.get("/<id:number>/heats")
def heats(number: int) -> Row:
    require_teacher()
    return {
        "heats": [
            {"id": job["id"], "state": job["state"], "error": (job["outcome"] or {}).get("error")}
            | job["label"]
            for job in _jobs(number, "heat")
        ]
    }


@routes.get("/<id:number>/heats/<id:heat>")
def heat_replay(number: int, heat: int) -> Row:
    require_teacher()
    job = next((job for job in _jobs(number, "heat") if job["id"] == heat and job["state"] == "done"), None)
    if not job:
        raise NotFound("That heat has not been raced.")
    replay, names = (
        studio().database.value("SELECT replay FROM jobs WHERE id = ?", heat),
        studio().people.names(),
    )
    for car, entrant in zip(replay["cars"], job["label"]["entrants"], strict=True):
        car["name"] = names.get(entrant["owner"], _REMOVED)
    return replay


@routes.post("/<id:number>/heats")
def next_round(number: int) -> Row:
    """First the heats, which close the race. Then the final, among the best of each.

    A heat that failed is raced again before the next round, or its students would be out for no reason.
    """
    require_teacher()
    database = studio().database
    with database.transaction():
        race, earlier = _race(number), _jobs(number, "heat")
        if any(job["state"] in ("waiting", "running") for job in [*earlier, *_jobs(number, "entry")]):
            raise Conflict("Some cars are still racing. Try again in a moment.")
        if failed := [job for job in earlier if job["state"] == "failed"]:
            for job in failed:
                _race_again(race, job)
            return {}
        if any(job["label"]["title"] == FINAL for job in earlier):
            raise Conflict("The final has been raced.")
        grids = [_finalists(earlier)] if earlier else _seeded(race)
        if len(grids[0]) < 2:
            raise Conflict("A heat needs at least two students who have entered.")
        if _is_open(race):
            database.update("races", number, closes=time.time())
        for k, entrants in enumerate(grids):
            _add_heat(race, FINAL if len(grids) == 1 else f"Heat {k + 1}", entrants)
    return {}


def all_races() -> list[Row]:
    return studio().database.rows("SELECT * FROM races ORDER BY id DESC")


def standings(race: Row) -> list[Row]:
    """Each person's best entry. Those with a time come first, and the rest by how far they came."""
    names, best, counts = studio().people.names(), dict[int, Row](), dict[int, int]()
    entries = [
        {"owner": job["owner"], "name": names[job["owner"]], "entry": job["id"], **_figures(job, race)}
        for job in _jobs(race["id"], "entry")
        if job["state"] == "done" and job["owner"] in names
    ]
    for entry in sorted(entries, key=_rank):
        best.setdefault(entry["owner"], entry)
        counts[entry["owner"]] = counts.get(entry["owner"], 0) + 1
    ranks = [_rank(row) for row in best.values()]
    return [
        row | {"position": 1 + ranks.index(_rank(row)), "entries": counts[owner]}
        for owner, row in best.items()
    ]


def heat_results(race: Row) -> Iterator[Row]:
    names = studio().people.names()
    for job in _jobs(race["id"], "heat"):
        for position, (entrant, result) in enumerate(_finishers(job) if job["state"] == "done" else ()):
            name = names.get(entrant["owner"], _REMOVED)
            yield {
                "round": job["label"]["title"],
                "position": position + 1,
                "name": name,
                **_times(result, "total"),
            }


def _race(number: int) -> Row:
    if not (race := studio().database.row("SELECT * FROM races WHERE id = ?", number)):
        raise NotFound("There is no such race.")
    return race


def _jobs(race: int, kind: str, owner: int | None = None) -> list[Row]:
    statement = (
        f"SELECT {COLUMNS} FROM jobs WHERE race = ? AND kind = ? AND owner = coalesce(?, owner) ORDER BY id"
    )
    return studio().database.rows(statement, race, kind, owner)


def _is_open(race: Row) -> bool:
    return race["closes"] is None or time.time() < race["closes"]


def _shown(race: Row) -> Row:
    rules = {key: value for key, value in race["rules"].items() if key != "rows"}
    return {"id": race["id"], "closes": race["closes"], "is_open": _is_open(race), **rules}


def _task(race: Row, folders: list[str]) -> Row:
    """The race's number is the seed, so every entry meets the same start and the same objects."""
    rules = race["rules"]
    options = {key: rules[key] for key in ("off_track_penalty", "collision_penalty")}
    return setting_in(rules) | {
        "folders": folders,
        "has_contact": True,
        "options": options | {"trials": rules["laps"], "seed": race["id"]},
        "timeout": studio().timeout(JOB_SECONDS),
    }


def _add_heat(race: Row, title: str, entrants: list[Row]) -> None:
    task = _task(race, [entrant["folder"] for entrant in entrants])
    studio().queue.add(TEACHER, "heat", task, {"title": title, "entrants": entrants}, race["id"])


def _race_again(race: Row, heat: Row) -> None:
    """Without removed students, so that the teacher can get past a model that is damaged."""
    studio().database.rows("DELETE FROM jobs WHERE id = ?", heat["id"])
    present = studio().people.names()
    if entrants := [entrant for entrant in heat["label"]["entrants"] if entrant["owner"] in present]:
        _add_heat(race, heat["label"]["title"], entrants)


def _figures(entry: Row, race: Row) -> Row:
    if entry["state"] != "done":
        return entry["outcome"] or {}
    return _times(entry["outcome"]["results"][0], race["rules"]["ranking"])


def _times(result: Row, ranking: str) -> Row:
    """A mean or a total needs every lap."""
    laps, is_whole = result["laps"], result["completed"] == result["trials"]
    times = {
        "best": min(laps, default=None),
        "mean": fmean(laps) if is_whole else None,
        "total": sum(laps) if is_whole else None,
    }
    rounded = {name: seconds and round(seconds, 3) for name, seconds in times.items()}
    facts = {"laps": len(laps), "covered": round(result["covered"], 3), "incidents": result["incidents"]}
    return {"time": rounded[ranking], **rounded, **facts}


def _rank(row: Row) -> tuple[float, float]:
    return (row["time"], 0) if row["time"] else (math.inf, -row["covered"])


def _seeded(race: Row) -> list[list[Row]]:
    """The leaderboard is dealt out back and forth, so that the heats are equally strong."""
    folders = {job["id"]: job["label"]["folder"] for job in _jobs(race["id"], "entry")}
    best = [
        {"owner": row["owner"], "folder": folders[row["entry"]]} for row in standings(race)[: GRID * GRID]
    ]
    grids: list[list[Row]] = [[] for _ in range(max(math.ceil(len(best) / GRID), 1))]
    for place, entrant in enumerate(best):
        turn, seat = divmod(place, len(grids))
        grids[-1 - seat if turn % 2 else seat].append(entrant)
    return grids


def _finishers(heat: Row) -> list[tuple[Row, Row]]:
    pairs = zip(heat["label"]["entrants"], heat["outcome"]["results"], strict=True)
    return sorted(pairs, key=lambda pair: _rank(_times(pair[1], "total")))


def _finalists(heats: list[Row]) -> list[Row]:
    """All the winners, then the quickest of those who came second, and so on."""
    present = studio().people.names()
    ranked = [
        (position, _rank(_times(result, "total")), entrant)
        for heat in heats
        for position, (entrant, result) in enumerate(_finishers(heat))
        if entrant["owner"] in present
    ]
    return [entrant for *_, entrant in sorted(ranked, key=lambda each: each[:2])[:GRID]]
