"""racecar export"""

from dataclasses import asdict
from typing import TYPE_CHECKING

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.errors import InputError
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.resolve import resolve_evaluation
from racecar_rl.settings.storage import S3Options

if TYPE_CHECKING:
    from racecar_rl.exporting import Drive, Format, Written

_SUFFIXES: "dict[Format, str]" = {"car": ".tar.gz", "onnx": ".onnx"}
_CONDITIONS = {
    "transfer": "in the built-in simulator, with the car and the look varied a little",
    "randomise": "in the built-in simulator, with everything varied as a room varies it",
    "none": "in Gazebo, with DeepRacer's own car",
}


@click.command("export", cls=GroupedCommand)
@click.argument("model", required=False)
@click.option(
    "--out", required=True, metavar="PLACE", help="A folder, NAME.tar.gz or NAME.onnx. It may be on S3."
)
@click.option(
    "--format",
    "format_",
    type=click.Choice(["deepracer", "car", "onnx"], case_sensitive=False),
    help="A folder for DeepRacer's virtual races, an archive for the physical car, or one ONNX file. "
    "The last two follow from --out.",
)
@click.option(
    "--shallow",
    is_flag=True,
    help="With --format deepracer: use the one network that DeepRacer on AWS can clone.",
)
@click.option("--overwrite", is_flag=True, help="Replace that file, or an earlier export in that folder.")
@click.option(
    "--trials",
    type=click.IntRange(0, 10_000),
    metavar="N",
    help="Laps that the export then drives. By default 20, and 5 more in Gazebo if DeepRacer's car is there.",
)
@with_options(
    EvaluationSettings, only=["checkpoint", "model_metadata", "track", "reverse", *S3Options.model_fields]
)
@json_option
def command(
    model: str | None,
    out: str,
    format_: "Format | None",
    shallow: bool,
    overwrite: bool,
    trials: int | None,
    flags: dict[str, object],
    as_json: bool,
) -> None:
    """Write a model for DeepRacer's virtual races, for the physical car, or as one ONNX file.

    MODEL is as for `racecar evaluate`, and by default the newest run under ./runs. The export is checked
    against the model before it is written, and afterwards it drives some laps.
    """
    from racecar_rl.exporting import Exporter
    from racecar_rl.store.access import use_storage
    from racecar_rl.store.lookup import find_model, run_folder

    format_ = _format(out, format_)
    if shallow and format_ != "deepracer":
        raise InputError("--shallow is for --format deepracer. Other formats keep the model's own network.")
    settings = resolve_evaluation(flags).settings
    use_storage(settings)
    found = find_model(model or run_folder(None), settings.checkpoint, settings.model_metadata)
    exporter = Exporter(found, format_, settings.track, settings.reverse)
    written = exporter.write(out, shallow, overwrite)
    click.echo(_describe(written), err=as_json)
    drives = []
    for simulator in exporter.simulators() if trials != 0 else ():
        drives.append(exporter.drive(simulator, trials))
        click.echo(_describe_drive(drives[-1]), err=as_json)
    if as_json:
        print_json(asdict(written) | {"drives": [asdict(drive) for drive in drives]})


def _format(out: str, named: "Format | None") -> "Format":
    by_name = next((format_ for format_, suffix in _SUFFIXES.items() if out.endswith(suffix)), None)
    if named == "deepracer":
        if by_name:
            raise InputError(f"--out cannot be {out}: --format deepracer writes a folder.")
        return named
    if named and named != by_name:
        raise InputError(f"--out cannot be {out}: with --format {named} it must end in {_SUFFIXES[named]}.")
    if not by_name:
        raise InputError(
            f"--out cannot be {out}: it must end in .tar.gz, for the car, or in .onnx. "
            "For a folder that DeepRacer's virtual races take, add --format deepracer."
        )
    return by_name


def _describe(written: "Written") -> str:
    from racecar_rl.console import short

    text = f"Wrote {written.out} ({written.bytes / 1e6:.1f} MB) from {short(written.model)}, "
    text += f"checkpoint {written.checkpoint}, with the {written.network} network.\n"
    if written.agreement is None:
        return text + f"Its outputs are within {written.difference:.1g} of that checkpoint's."
    return (
        text + f"It is a distilled copy, which chose as that checkpoint in {written.agreement:.0%} of steps."
    )


def _describe_drive(drive: "Drive") -> str:
    laps = drive.summary
    pace = f", at a median of {laps.median_lap_seconds:.2f} s" if laps.median_lap_seconds else ""
    where = _CONDITIONS[drive.variation]
    text = f"It finished {laps.completed} of {laps.trials} laps of {drive.track} {where}{pace}."
    if drive.variation == "randomise" and laps.completed < 0.9 * laps.trials:
        text += " For a physical car, train on with --randomise."
    return text
