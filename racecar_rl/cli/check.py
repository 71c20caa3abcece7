"""racecar check"""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import asdict
from typing import TYPE_CHECKING, Any

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.settings.actions import ActionSpace, DiscreteActions
from racecar_rl.settings.document import DEFAULT
from racecar_rl.settings.option import describe
from racecar_rl.settings.resolve import Resolved, resolve_training
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell
from racecar_rl.track.track import Track

if TYPE_CHECKING:
    from racecar_rl.race.rewards.trial import RewardTrial

_OUTPUT_LINES = 5


@click.command("check", cls=GroupedCommand)
@with_options(TrainingSettings)
@json_option
def command(flags: dict[str, object], as_json: bool) -> None:
    """Show how the options of `train` are understood, and try the reward function."""
    from racecar_rl.race.rewards.choose import builtin_name, compile_if_it_pays, make_reward
    from racecar_rl.settings.world import generation
    from racecar_rl.training.job import training_rules
    from racecar_rl.training.plan import plan_training

    plan = plan_training(flags)
    resolved, metadata = plan.resolved, plan.resolved.metadata
    facts = [_track_facts(track, resolved.settings) for track in plan.tracks]
    if not as_json:  # before the trial, which may fail
        _section("Tracks", (line for each in facts for line in _track_lines(each)))
        _section("Model", _model_lines(resolved))
        _section("Settings that differ from the defaults", _setting_lines(resolved))

    trial = plan.try_reward()
    resolved = plan.fitted_to(trial).resolved
    settings = resolved.settings
    notes = [*resolved.notes, *(trial.notes if trial else ())]
    compiling = None
    if trial:
        rules = training_rules(settings, plan.tracks)
        with closing(
            make_reward(settings.model_copy(update={"reward_processes": 1}), plan.tracks, rules)
        ) as reward:
            compiling = compile_if_it_pays(reward, settings, metadata, plan.tracks, rules)
    if as_json:
        print_json(
            {
                "settings": settings.model_dump(mode="json", by_alias=True),
                "origins": resolved.origins,
                "metadata": metadata.to_json(),
                "car": metadata.car,
                "generation": generation(metadata.version),
                "tracks": facts,
                "notes": notes,
                "trial": asdict(trial) if trial else None,
                "compiling": compiling,
            }
        )
    else:
        builtin = builtin_name(settings.reward)
        lines = [*_trial_lines(settings.reward, trial)] if trial else [f"{builtin}, built in"]
        _section("Reward", [*lines, compiling] if compiling else lines)
        _section("Notes", notes)


def _section(title: str, lines: Iterable[str]) -> None:
    click.secho(title, bold=True)
    click.echo("".join(f"  {line}\n" for line in list(lines) or ["none"]))


def _track_facts(track: Track, settings: TrainingSettings) -> dict[str, Any]:
    unique = len(track.without_repeats().rows)
    sense = "clockwise" if track.is_clockwise != settings.reverse else "anticlockwise"
    return {
        "name": track.name,
        "length_m": track.length,
        "width_m": track.width,
        "is_loop": track.is_loop,
        "sense": "both ways" if settings.alternate else sense if track.is_loop else "end to end",
        "repeated_rows": len(track.rows) - unique,
        "numbering": settings.waypoints,
        "waypoints": unique if settings.waypoints == "unique" else len(track.rows),
    }


def _track_lines(facts: dict[str, Any]) -> Iterator[str]:
    yield "{name}: {length_m:.2f} m long, {width_m:.2f} m wide, driven {sense}".format(**facts)
    fate = "dropped (--waypoints file keeps them)"
    if facts["numbering"] == "file":
        fate = "kept (--waypoints unique drops them)"
    repeats = (
        f"repeated rows: {facts['repeated_rows']}, {fate}" if facts["repeated_rows"] else "no repeated rows"
    )
    yield f"  waypoints 0 to {facts['waypoints'] - 1}; {repeats}"


def _model_lines(resolved: Resolved[TrainingSettings]) -> Iterator[str]:
    metadata = resolved.metadata
    yield f"from {resolved.settings.model_metadata or 'the defaults'}"
    yield f"actions: {_actions(metadata.actions)}"
    yield f"sensors: {', '.join(metadata.sensors)}"
    yield f"learner: {resolved.settings.algorithm.upper()}; declared network: {metadata.network}"
    yield f"version {metadata.version}, in the car {metadata.car}"


def _actions(actions: ActionSpace) -> str:
    if isinstance(actions, DiscreteActions):
        kind, (steering, speed) = f"{actions.size} discrete", zip(*actions.choices, strict=True)
    else:
        kind, (steering, speed) = "continuous", zip(actions.low, actions.high, strict=True)
    return f"{kind}, {min(steering):g} to {max(steering):g} degrees, {min(speed):g} to {max(speed):g} m/s"


def _setting_lines(resolved: Resolved[TrainingSettings]) -> Iterator[str]:
    usual = resolve_training({}).settings  # some defaults follow from others
    for option in describe(TrainingSettings):
        value = getattr(resolved.settings, option.field)
        origin = resolved.origins[option.name]
        if spell(value) != option.default and (origin, value) != (DEFAULT, getattr(usual, option.field)):
            yield f"{f'{option.flag} {spell(value)}':44}  ({origin})"


def _trial_lines(path: str, trial: "RewardTrial") -> Iterator[str]:
    yield f"{path}: {trial.microseconds_per_call:,.1f} microseconds a call"
    yield f"{'':14} {'calls':>6} {'min':>11} {'mean':>11} {'max':>11}"
    for name, spread in (trial.situations | {"all": trial.overall}).items():
        yield f"{name:14} {spread.calls:6,} {spread.min:11.5g} {spread.mean:11.5g} {spread.max:11.5g}"
    if trial.files:
        yield f"It also reads {', '.join(trial.files.values())}"
    if trial.output:
        yield "Its output begins:"
        yield from (f"  {line:.200}" for line in trial.output.splitlines()[:_OUTPUT_LINES])
