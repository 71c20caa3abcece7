"""racecar train: training without ROS."""

from dataclasses import asdict
from typing import Any

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.heartbeat import busy
from racecar_rl.settings.training import TrainingSettings


@click.command("train", cls=GroupedCommand)
@with_options(TrainingSettings)
@json_option
def command(flags: dict[str, Any], as_json: bool) -> None:
    """Train a model."""
    with busy("Starting"):
        from racecar_rl.api import train
        from racecar_rl.evaluation.summary import describe_training

        result = train(**flags).result
    assert result
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(describe_training(result))
