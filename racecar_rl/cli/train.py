"""racecar train: the training and rollout workers, without ROS."""

from dataclasses import asdict

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.settings.training import TrainingSettings


@click.command("train", cls=GroupedCommand)
@with_options(TrainingSettings)
@json_option
def command(flags: dict[str, object], as_json: bool) -> None:
    """Train a model."""
    from racecar_rl.workers.families import train
    from racecar_rl.workers.opening import open_for_training
    from racecar_rl.workers.summary import describe_training

    with open_for_training(flags) as job:
        result = train(job)
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(describe_training(result))
