"""Where a model loses time, bend by bend, against a lap that can be driven."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from racecar_rl.console import short
from racecar_rl.errors import InputError
from racecar_rl.evaluation.summary import table
from racecar_rl.evaluation.trials import play
from racecar_rl.policy.kinds import checked_policy
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.line import Line, minimum_time_line
from racecar_rl.race.line_actions import car_of
from racecar_rl.race.rewards.builtin import BuiltinReward
from racecar_rl.race.rewards.written_lines import share_on, written_lines
from racecar_rl.race.rules import Rules
from racecar_rl.race.status import INCIDENTS
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.study import cached_line
from racecar_rl.settings.evaluation import PenaltyOptions
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.text import read_bytes, read_text
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import STEP_HZ, CarSpec
from racecar_rl.store.lookup import FoundModel, find_model
from racecar_rl.track.load import MAX_FILE_SIZE
from racecar_rl.track.tables import parse_points
from racecar_rl.track.track import Track

TRIALS, RESETS = 40, 10
_RUN_UP = 1.0
"""Seconds after a start or a reset before a bend is timed."""


@dataclass(frozen=True)
class Bend:
    name: str
    turn: str
    waypoints: tuple[int, int]
    incidents: int
    seconds: float | None
    """The mean of the passes without an incident. None if there was none."""
    reference_seconds: float | None
    lost_seconds: float | None
    slowest_speed: float | None
    reference_slowest_speed: float | None


@dataclass(frozen=True)
class Coaching:
    model: str
    track: str
    against: str
    laps: int
    bends: list[Bend]


class _Splits(NamedTuple):
    """For each sector."""

    seconds: np.ndarray
    slowest: np.ndarray
    incidents: np.ndarray


def coach(found: FoundModel, track: Track, reverse: bool, against: str, margin: float) -> Coaching:
    """`against` is "line", "parent", a file of points, a reward file that holds some, or a model."""
    if not track.is_loop:
        raise InputError(f"{track.name} is not a loop, so it has no flying lap to coach.")
    circuit, metadata = Circuit(track, reverse), found.checkpoint.model.manifest.metadata
    if against == "line":
        title = f"the minimum-time line with a margin of {margin:g} m"
        theirs = _of_line(cached_line(circuit.track, car_of(metadata), margin), circuit)
    elif against.lower().endswith((".py", ".csv", ".npy", ".txt")):
        title, path = f"the fastest lap along {short(against)}", _users_line(absolute(against), circuit)
        theirs = _of_line(minimum_time_line(circuit.track, car_of(metadata), path=path), circuit)
    else:
        other = _parent_of(found) if against == "parent" else find_model(against, "best")
        title, theirs = short(other.source), _of_model(other, circuit, metadata.car)
    ours = _of_model(found, circuit, metadata.car)
    figures = np.column_stack(
        [ours.seconds, theirs.seconds, ours.seconds - theirs.seconds, ours.slowest, theirs.slowest]
    )
    known: list[list[Any]] = np.where(np.isnan(figures), np.array(None), figures.round(3)).tolist()
    bends = [
        Bend(sector.name, sector.turn, sector.waypoints, count, *row)
        for sector, count, row in zip(circuit.sectors, ours.incidents.tolist(), known, strict=True)
    ]
    return Coaching(found.source, circuit.name, title, 2 * TRIALS, bends)


def describe_coaching(result: Coaching) -> str:
    def number(value: float | None, form: str = ".2f") -> str:
        return "-" if value is None else format(value, form)

    titles = (
        "Bend",
        "Waypoints",
        "Yours (s)",
        "Theirs (s)",
        "Lost (s)",
        "Your slowest (m/s)",
        "Theirs (m/s)",
        "Incidents",
    )
    rows = [
        (
            *(f"{each.name} {each.turn}", "{} to {}".format(*each.waypoints)),
            *(number(each.seconds), number(each.reference_seconds), number(each.lost_seconds, "+.2f")),
            *(number(each.slowest_speed), number(each.reference_slowest_speed), each.incidents),
        )
        for each in result.bends
    ]
    lines = [
        f"{short(result.model)} on {result.track}, against {result.against}",
        "",
        table(titles, rows, left=0),
        "",
    ]
    lines.append(
        f"Each bend includes the straight after it. Times are means over {result.laps} laps, at speed."
    )
    losses = [each.lost_seconds for each in result.bends if each.lost_seconds is not None]
    if len(losses) == len(result.bends):
        lines.append(f"A lap {'loses' if sum(losses) >= 0 else 'gains'} {abs(sum(losses)):.2f} s in all.")
    for measure, words in (("lost_seconds", "loses most time"), ("incidents", "has most incidents")):
        worst = max(result.bends, key=lambda each: getattr(each, measure) or 0)
        if (getattr(worst, measure) or 0) >= 0.01:
            lines.append(
                "It {} in {}, between waypoints {} and {}.".format(words, worst.name, *worst.waypoints)
            )
    return "\n".join(lines)


def _of_model(found: FoundModel, circuit: Circuit, car: str) -> _Splits:
    """It drives two laps from each start, and is put back after an incident."""
    policy, simulator, track = (
        checked_policy(found.checkpoint.model, found.source),
        BuiltinSimulator(),
        circuit.track,
    )
    rules = Rules(laps=2, start_advance=1 / TRIALS, jitter=True, penalties=PenaltyOptions(resets=RESETS))
    env = RaceEnv(simulator, "coach", [track], rules, TRIALS, [CarSpec(car, policy.sensors)])
    passes: list[list[tuple[float, float]]] = [[] for _ in circuit.sectors]
    incidents = np.zeros(len(passes), int)
    with simulator.running():
        for trial in play(env, [policy], BuiltinReward("progress", [track]), TRIALS):
            rows = trial.rows[:, 0]
            failed = np.isin(rows["status"], INCIDENTS)
            np.add.at(incidents, circuit.sector_at(rows["arc"][failed]), 1)
            for part in np.split(rows, np.flatnonzero(failed)):
                if len(part := part[part["driven"]][round(_RUN_UP * STEP_HZ) :]) > 1:
                    arcs = circuit.follow(np.column_stack([part["x"], part["y"]]))
                    _time(passes, circuit, arcs, np.arange(len(part)) / STEP_HZ, part["measured_speed"])
    return _splits(passes, incidents)


def _of_line(line: Line, circuit: Circuit) -> _Splits:
    passes: list[list[tuple[float, float]]] = [[] for _ in circuit.sectors]
    durations, arcs = np.tile(line.durations, 3), circuit.follow(np.tile(line.points, (3, 1)))
    _time(passes, circuit, arcs, np.cumsum(durations) - durations, np.tile(line.speeds, 3))
    return _splits(passes, np.zeros(len(passes), int))


def _time(
    passes: list[list[tuple[float, float]]],
    circuit: Circuit,
    arcs: np.ndarray,
    times: np.ndarray,
    speeds: np.ndarray,
) -> None:
    """Add the seconds and the lowest speed in each sector that an unbroken drive goes right through."""
    for lap in range(-1, 4):
        for number, gates in enumerate(pairwise(circuit.gates + lap * circuit.track.length)):
            if arcs[0] <= gates[0] and gates[1] <= arcs[-1]:
                entry, end = np.interp(gates, arcs, times)
                passes[number].append((end - entry, np.interp(np.linspace(entry, end), times, speeds).min()))


def _splits(passes: list[list[tuple[float, float]]], incidents: np.ndarray) -> _Splits:
    seconds, slowest = np.array([np.mean(each or [(np.nan, np.nan)], axis=0) for each in passes]).T
    return _Splits(seconds, slowest, incidents)


def _parent_of(found: FoundModel) -> FoundModel:
    layer = found.as_parent.layer
    if "parent" not in layer or not layer["parent"].value:
        raise InputError(f"{short(found.source)} was not trained --from another model, so it has no parent.")
    return find_model(layer["parent"].value, layer["parent_checkpoint"].value)


def _users_line(path: Path, circuit: Circuit) -> np.ndarray:
    """In the direction of driving. A reward file is read, and not run."""
    track = circuit.track
    if path.suffix.lower() == ".py":
        try:
            lines = [points for _, points in written_lines(read_text(path))]
        except SyntaxError as error:
            raise InputError(f"{path}, line {error.lineno}: {error.msg}.") from None
    else:
        lines = [parse_points(read_bytes(path, MAX_FILE_SIZE), str(path)).points]
    if not lines:
        raise InputError(f"{path} holds no list of points that each begin with x and y.")
    points = max(lines, key=lambda each: share_on(track, each))
    if (share := share_on(track, points)) < 0.9:
        raise InputError(f"{path}: {100 * (1 - share):.0f} % of its points do not lie on {track.name}.")
    arcs = circuit.locate(points)[0]
    turns = np.angle(np.exp(2j * np.pi * np.diff(arcs, append=arcs[0]) / track.length)).sum() / (2 * np.pi)
    if abs(round(turns)) != 1:
        raise InputError(f"{path}: its points do not go once round {track.name}.")
    return points if turns > 0 else points[::-1]
