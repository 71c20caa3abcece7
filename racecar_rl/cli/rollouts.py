"""racecar rollouts: record driving for GCG, label it anew, or drive for a trainer in another process."""

from pathlib import Path

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.settings.resolve import resolve_flags
from racecar_rl.settings.rollouts import DrivingSettings, RecordingSettings
from racecar_rl.settings.storage import S3Options
from racecar_rl.store.access import flush_uploads, open_store, use_storage


@click.group("rollouts")
def command() -> None:
    """Make the driving that GCG learns from."""


@command.command("record", cls=GroupedCommand)
@click.argument("model", required=False)
@with_options(RecordingSettings, skip=["model"])
@json_option
def record(model: str | None, flags: dict[str, object], as_json: bool) -> None:
    """Record any model's driving, with noise. MODEL is as for `racecar evaluate`."""
    from racecar_rl.algorithms.gcg.recording import record_model

    settings = resolve_flags(flags | {"model": model}, RecordingSettings)
    use_storage(settings)
    _report(record_model(settings), str(settings.out), as_json)


@command.command("label", cls=GroupedCommand)
@click.argument("folder")
@click.option("--cues", required=True, type=Path, metavar="FILE", help="A Python file with label(episode).")
@click.option("--out", required=True, metavar="FOLDER", help="Where the copy goes.")
@with_options(S3Options)
@json_option
def label(folder: str, cues: Path, out: str, flags: dict[str, object], as_json: bool) -> None:
    """Copy the rollouts of a run or folder, with labels for further cues."""
    from racecar_rl.algorithms.gcg.labeller import relabel

    use_storage(resolve_flags(flags, S3Options))
    _report(relabel(open_store(folder), cues, open_store(out)), out, as_json)


@command.command("drive", cls=GroupedCommand)
@click.argument("run")
@with_options(DrivingSettings, skip=["run"])
@json_option
def drive(run: str, flags: dict[str, object], as_json: bool) -> None:
    """Drive a simulated car for a RUN that trains with --collect apart."""
    from racecar_rl.algorithms.gcg.remote_driver import RemoteDriver, open_for_driving

    settings = resolve_flags(flags | {"run": run}, DrivingSettings)
    with open_for_driving(settings) as job:
        driver = RemoteDriver(job, settings.ask)
        driver.drive_in_simulator()
    flush_uploads()
    if as_json:
        print_json({"run": job.run.store.location, "steps": driver.delivered})
    else:
        click.echo(f"The run has {driver.delivered:,} steps, and needs no more.")


def _report(counts: dict, out: str, as_json: bool) -> None:
    from racecar_rl.algorithms.gcg.recording import in_words

    flush_uploads()
    if as_json:
        print_json({"out": out, "steps": counts["training"], "held_out_steps": counts["evaluation"]})
    else:
        click.echo(in_words(counts, out))
