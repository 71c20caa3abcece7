"""racecar replay"""

from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from racecar_rl.cli.options import with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.console import log
from racecar_rl.errors import InputError
from racecar_rl.settings.formats import parse_json
from racecar_rl.settings.metadata import DEFAULT_METADATA, parse_metadata, read_metadata
from racecar_rl.settings.record import METADATA, read_record
from racecar_rl.settings.resolve import resolve_training
from racecar_rl.settings.text import decode, is_file
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.world import TODAYS_CAR, CarName, NamedCar, generation, older_car

if TYPE_CHECKING:
    import numpy as np

_METADATA = "model_metadata.json"
_SCORE_LINE = "{episode:7} {steps:6} {progress:8.1f}%  {status:12} {logged_reward:14,.2f} {new_reward:14,.2f}"


@click.command("replay")
@click.argument("simtrace", type=click.Path(path_type=Path))
@click.option("--track", "track_name", required=True, metavar="TRACK", help="The track that was driven.")
@click.option(
    "--model-metadata",
    type=click.Path(path_type=Path),
    help="Its version chooses the car. By default, the one beside the trace or in its run.",
)
@click.option("--reward", metavar="FILE", help="Score the recorded driving with this reward function.")
@click.option(
    "--car",
    type=click.Choice(get_args(NamedCar), case_sensitive=False),
    help="The car to drive. By default, the one that made the trace.",
)
@with_options(TrainingSettings, only=("first_step", "waypoints", "sandbox"))
@json_option
def command(
    simtrace: Path,
    track_name: str,
    model_metadata: Path | None,
    reward: str | None,
    car: str | None,
    flags: dict[str, object],
    as_json: bool,
) -> None:
    """Drive a simtrace's actions through our car, and measure how far it is off after 1 s.

    SIMTRACE is a CSV file, a simulator's log, or a .tar.gz of them.
    """
    import numpy as np

    from racecar_rl.evaluation.trace_replay import episode_starts, position_errors, rescore, retrace
    from racecar_rl.race.rewards.choose import make_reward
    from racecar_rl.race.rewards.user import UserReward
    from racecar_rl.race.rules import Rules
    from racecar_rl.track.load import load_track

    settings = resolve_training(flags | ({"reward": reward} if reward else {})).settings
    trace, version, metadata_source = _read(simtrace, model_metadata)
    track = load_track(track_name)
    car = car or _car_of(version, metadata_source)
    steps, errors = retrace(trace, track), position_errors(trace, car)
    if len(errors) == 0 and not reward:
        raise InputError(f"{simtrace} has no episode that drives on for 1 s after its first 5 steps.")
    courses = set(steps.rows["course"].ravel().tolist())
    median, p90 = np.percentile(errors, [50, 90]).tolist() if len(errors) else (None, None)
    result = {
        "track": track.name,
        "direction": "both ways" if len(courses) > 1 else "reversed" if 1 in courses else "forward",
        "rows": len(trace),
        "episodes": len(episode_starts(trace)),
        "model_metadata": metadata_source,
        "car": car,
        "generation": generation(version),
        "windows": len(errors),
        "median_error_m": median,
        "p90_error_m": p90,
    }
    if not metadata_source:
        log.warning(f"No {_METADATA} was found or given, so the car {car} is assumed.")
    if reward:
        with closing(make_reward(settings, [track], Rules())) as scorer:
            if isinstance(scorer, UserReward) and "objects_" in scorer.source:
                log.warning(
                    "A simtrace does not record obstacles or bots, so params['objects_...'] are empty."
                )
            result["rewards"] = [score._asdict() for score in rescore(trace, steps, scorer)]
    if as_json:
        print_json(result)
    else:
        _show(result)


def _read(simtrace: Path, metadata: Path | None) -> tuple["np.ndarray", int, str | None]:
    """The trace, the version of the model that drove it, and the file that gave the version."""
    from racecar_rl.store.archive import is_archive, open_archive
    from racecar_rl.store.simtrace_reader import read_archived_traces, read_simtrace

    if is_archive(simtrace.name):
        trace = read_archived_traces(archive := open_archive(simtrace))
        if not metadata and (key := next((key for key in archive.list() if key.endswith(_METADATA)), None)):
            where = archive.where(key)
            data = parse_json(decode(archive.get(key) or b"", where), where)
            return trace, parse_metadata(data, where).version, where
    else:
        trace = read_simtrace(simtrace)
    if metadata := metadata or _find_metadata(simtrace):
        return trace, read_metadata(metadata).version, str(metadata)
    return trace, DEFAULT_METADATA.version, None


def _car_of(version: int, metadata: str | None) -> CarName:
    """A run of ours knows its car. DeepRacer's traces of version 5 are mostly from its earlier simulator."""
    if metadata is None:
        return TODAYS_CAR
    folder = Path(metadata).parent.parent
    if Path(metadata) == folder / METADATA and (record := read_record(folder)):
        return record.in_force(str(folder)).car_of(version)
    return TODAYS_CAR if version >= 6 else older_car(version)


def _find_metadata(simtrace: Path) -> Path | None:
    """A run's traces are at most two folders below it."""
    folders = simtrace.resolve().parents[:3]
    places = [folders[0] / _METADATA, *(folder / "model" / _METADATA for folder in folders)]
    return next(filter(is_file, places), None)


def _show(result: dict[str, Any]) -> None:
    click.echo("{rows:,} steps in {episodes:,} episodes on {track}, driven {direction}.".format(**result))
    source = f"from {result['model_metadata']}" if result["model_metadata"] else "assumed"
    click.echo(f"Car: {result['car']} ({source}).")
    if result["windows"]:
        click.echo(
            "Position error after 1 s: median {median_error_m:.3f} m, 90th percentile {p90_error_m:.3f} m, "
            "over {windows:,} windows.".format(**result)
        )
    if "rewards" in result:
        click.echo("\nepisode  steps  progress  status        logged reward     new reward")
        click.echo("\n".join(_SCORE_LINE.format(**score) for score in result["rewards"]))
