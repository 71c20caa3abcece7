"""racecar evaluate: racing without ROS."""

from dataclasses import asdict
from typing import Any

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.settings.evaluation import EvaluationSettings


@click.command("evaluate", cls=GroupedCommand)
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@with_options(EvaluationSettings, skip=["models"])
@json_option
def command(models: tuple[str, ...], flags: dict[str, Any], as_json: bool) -> None:
    """Race one model, or several together.

    A MODEL is a run's folder or name, a checkpoint, an export, a DeepRacer model (folder, .pb or .tar.gz),
    or a bundled one: pretrained, or pretrained-careful for boxes and bots. With none, the newest run under
    ./runs races, or else the bundled one that suits the race.
    """
    from racecar_rl.api import evaluate
    from racecar_rl.evaluation.summary import describe_race

    result = evaluate(*models, **flags)
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(describe_race(result))
    result.require_saved()
