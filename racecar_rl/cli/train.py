"""racecar train: the training and rollout workers, wired together in one process."""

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
    from racecar_rl.workers.job import create_job

    job = create_job(flags)  # before the slow imports, so that bad input is refused at once

    from racecar_rl.sim.builtin import BuiltinSimulator
    from racecar_rl.workers.recorder import Recorder
    from racecar_rl.workers.rollout import roll_out
    from racecar_rl.workers.summary import describe_training
    from racecar_rl.workers.training import InlineChannel, Trainer

    with Recorder() as recorder, Trainer(job) as trainer:
        result = roll_out(job, BuiltinSimulator(), InlineChannel(trainer), recorder)
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(describe_training(result))
