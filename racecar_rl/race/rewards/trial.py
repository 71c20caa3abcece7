"""Trying a reward file before training, on instances that are then thrown away."""

import ast
import operator
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from racecar_rl.errors import did_you_mean
from racecar_rl.race.env import Steps
from racecar_rl.race.rewards.file import FileReward
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.race.rewards.params import KEYS
from racecar_rl.race.rewards.trial_drive import drive_trial
from racecar_rl.race.rewards.user import UserReward
from racecar_rl.race.rewards.written_lines import share_on, written_lines
from racecar_rl.race.rules import Rules
from racecar_rl.race.status import Status
from racecar_rl.settings.metadata import ModelMetadata
from racecar_rl.settings.text import MEGABYTE
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.sim.car import WHEELS
from racecar_rl.track.track import Track

_READS_STEPS = re.compile(r"((int|float)\()?[\w.]+(\['steps'\]|\.get\('steps'(, \w+)?\))\)?")
_COMPARISONS: dict[type, Callable[[float, float], bool]] = {
    ast.Eq: operator.eq,
    ast.Lt: operator.lt,
    ast.LtE: operator.le,
}


_SLOW_MICROSECONDS = 100
_OUTPUT_SAMPLE = 2000
_TRACKS_CHECKED = 3


@dataclass(frozen=True)
class Spread:
    calls: int
    min: float
    mean: float
    max: float

    @classmethod
    def of(cls, rewards: np.ndarray) -> "Spread":
        return cls(len(rewards), float(rewards.min()), float(rewards.mean()), float(rewards.max()))


@dataclass(frozen=True)
class RewardTrial:
    overall: Spread
    situations: dict[str, Spread]
    """Those that occurred."""
    microseconds_per_call: float
    output: str
    """The beginning of what one car's instance printed."""
    notes: tuple[str, ...]
    files: dict[str, str]
    """The user's other files that it imported or read: the place of each in a copy of the reward's folder,
    and its present path."""
    cars: int | None
    """How many cars fit, each with its own copies of the file. None for any number."""
    megabytes_per_copy: float
    import_seconds: float


def run_trial(
    settings: TrainingSettings, metadata: ModelMetadata, tracks: Sequence[Track], rules: Rules
) -> RewardTrial:
    """Raises RewardError if the function fails, with the remedy where one is known."""
    with _open(settings, tracks) as reward:  # its process starts while the cars drive
        steps = drive_trial(metadata, tracks, rules)
        try:
            footprint = reward.measure(steps)
            footprint.require_room(settings.reward, 1, len(tracks))
            rewards = reward(steps)
        except RewardError as error:
            remedy = _missing_objects(error, reward.source) or _older_numbering(
                error, settings, tracks, steps
            )
            raise RewardError(f"{error}\n{remedy}".strip(), error.params, error.exception) from None
        files = {name: str(path) for name, path in reward.user_files().items()}
    overall = Spread.of(rewards[steps.rows["driven"]])
    situations = {name: Spread.of(rewards[rows]) for name, rows in _situations(steps.rows) if rows.any()}
    cost = 1e6 * reward.seconds / overall.calls
    name = Path(settings.reward).name
    notes = (
        *_notes(settings, reward.source, overall, cost),
        *_track_notes(name, reward.source, tracks, steps, rewards),
    )
    return RewardTrial(
        overall=overall,
        situations=situations,
        microseconds_per_call=cost,
        output=reward.take_output()[:_OUTPUT_SAMPLE],
        notes=notes,
        files=files,
        cars=footprint.cars(len(tracks)),
        megabytes_per_copy=footprint.memory / MEGABYTE,
        import_seconds=footprint.import_seconds,
    )


def open_reward_file(
    settings: TrainingSettings, tracks: Sequence[Track], seed: int, worker: int = 0
) -> UserReward:
    if settings.sandbox:
        from racecar_rl.race.rewards.sandbox import SandboxReward

        return SandboxReward(Path(settings.reward), tracks, settings, seed)
    return FileReward.for_job(settings, tracks, seed, worker)


def _open(settings: TrainingSettings, tracks: Sequence[Track], **changes: int) -> closing[UserReward]:
    options = settings.model_copy(update={"reward_processes": 1, **changes})
    return closing(open_reward_file(options, tracks, settings.seed))


def _situations(rows: np.ndarray) -> list[tuple[str, np.ndarray]]:
    running, all_on = rows["status"] == Status.IN_PROGRESS, rows["wheels_on"] == len(WHEELS)
    return [
        ("on the track", running & all_on),
        ("over a border", running & ~all_on),
        ("off the track", rows["status"] == Status.OFF_TRACK),
        ("crashed", rows["status"] == Status.CRASHED),
        ("lap complete", rows["status"] == Status.LAP_COMPLETE),
    ]


def _missing_objects(error: RewardError, source: str) -> str:
    if error.exception != "IndexError" or error.params.get("objects_location") != []:
        return ""
    if "objects_" not in source:
        return ""
    return (
        "The function reads params['objects_...'], as AWS's obstacle sample does, and those lists are empty "
        "in a time trial. Give --race-type OBJECT_AVOIDANCE or HEAD_TO_BOT, or let it allow for empty lists."
    )


def _older_numbering(
    error: RewardError, settings: TrainingSettings, tracks: Sequence[Track], steps: Steps
) -> str:
    if not (error.exception and error.params):
        return ""
    for first_step in reversed(range(settings.first_step)):
        with _open(settings, tracks, first_step=first_step) as reward:
            try:
                reward(steps)
            except RewardError:
                continue
        return (
            f"It works if params['steps'] starts at {first_step}, as older files expect, and here it starts "
            f"at {settings.first_step}. Give --first-step {first_step}."
        )
    return ""


def _notes(settings: TrainingSettings, source: str, overall: Spread, microseconds: float) -> tuple[str, ...]:
    name, notes = Path(settings.reward).name, []
    if awaited := awaited_step(source, settings.first_step):
        line, step = awaited
        notes.append(
            f"{name}, line {line} waits for step {step}, which never comes: params['steps'] starts at "
            f"{settings.first_step}. If it sets up its state there, give --first-step {step}."
        )
    for line, key in misspelt_keys(source):
        notes.append(f"{name}, line {line} reads {key!r}, which params never has.{did_you_mean(key, KEYS)}")
    if overall.min == overall.max:
        notes.append(
            f"{name} gave the constant reward {overall.min:g} in all {overall.calls:,} trial calls, "
            "so only the length of an episode can teach the car anything."
        )
    if microseconds > _SLOW_MICROSECONDS:
        notes.append(
            f"{name} takes {microseconds:,.0f} microseconds a call, which limits training to "
            f"{1e6 / microseconds:,.0f} steps/s for each core"
            + ("." if settings.sandbox else ", unless it can be compiled.")
        )
    return tuple(notes)


def _track_notes(
    name: str, source: str, tracks: Sequence[Track], steps: Steps, rewards: np.ndarray
) -> Iterator[str]:
    driven, wheels_on = steps.rows["driven"], steps.rows["wheels_on"]
    on = rewards[driven & (wheels_on == len(WHEELS))]
    for where, off in (
        ("with wheels off", wheels_on < len(WHEELS)),
        ("for leaving", steps.rows["status"] == Status.OFF_TRACK),
    ):
        # Not means, since cars leave the road more often at speed, which many rewards pay for.
        if (
            len(on)
            and (driven & off).any()
            and (paid := np.median(rewards[driven & off])) > np.quantile(on, 0.75)
        ):
            yield (
                f"{name} pays more {where} the track than on it: "
                f"typically {paid:.3g} against {np.median(on):.3g}. The car may learn to leave it."
            )
            break
    lines = list(written_lines(source))
    for track in tracks[:_TRACKS_CHECKED] if lines else ():
        share, line = max((share_on(track, points), line) for line, points in lines)
        if share < 0.9:
            yield (
                f"{name}, line {line}: {100 * (1 - share):.0f} % of these points do not lie on {track.name}. "
                "They may be for another track."
            )


def misspelt_keys(source: str) -> Iterator[tuple[int, str]]:
    """Each line and key. `params.get` hides such a mistake, and so does a branch that is seldom taken."""
    nodes = list(ast.walk(ast.parse(source)))
    names, known, reads = {"params"}, set(KEYS), []
    for node in nodes:
        match node:
            case ast.FunctionDef("reward_function", ast.arguments(args=[ast.arg(name), *_])):
                names.add(name)
            case ast.Subscript(_, ast.Constant(str() as key), ast.Store()):  # files add keys of their own
                known.add(key)
            case ast.Subscript(ast.Name(name), ast.Constant(str() as key)):
                reads.append((node.lineno, name, key))
            case ast.Call(ast.Attribute(ast.Name(name), "get"), [ast.Constant(str() as key), *_]):
                reads.append((node.lineno, name, key))
    for line, name, key in sorted(set(reads)):
        if name in names and key not in known and did_you_mean(key, KEYS):
            yield line, key


def awaited_step(source: str, first_step: int) -> tuple[int, int] | None:
    """The line of a test such as `steps == 1` that only a step before `first_step` passes, and that step."""
    nodes = list(ast.walk(ast.parse(source)))
    names = {"steps"} | {
        ast.unparse(node.targets[0])
        for node in nodes
        if isinstance(node, ast.Assign) and _READS_STEPS.fullmatch(ast.unparse(node.value))
    }
    for node in nodes:
        match node:
            case ast.Compare(left, [sign], [ast.Constant(int() | float() as limit)]):
                passes, subject = _COMPARISONS.get(type(sign)), ast.unparse(left)
                if passes and (subject in names or _READS_STEPS.fullmatch(subject)):
                    passing = [step for step in range(first_step + 1) if passes(step, limit)]
                    if passing and first_step not in passing:
                        return node.lineno, passing[-1]
    return None
