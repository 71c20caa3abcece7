"""racecar evaluate: the evaluation worker, in one process."""

from dataclasses import asdict

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.settings.evaluation import EvaluationSettings


@click.command("evaluate", cls=GroupedCommand)
@click.argument("models", nargs=-1, metavar="[MODEL]...")
@with_options(EvaluationSettings, skip=["models"])
@json_option
def command(models: tuple[str, ...], flags: dict[str, object], as_json: bool) -> None:
    """Race one model, or several together.

    A MODEL is a run's folder or name, a checkpoint, an export, a DeepRacer model (folder, .pb or .tar.gz),
    or pretrained. With none, the newest run under ./runs races, or else pretrained.
    """
    from racecar_rl.sim.choose import open_simulator
    from racecar_rl.workers.event import plan_event
    from racecar_rl.workers.recorder import Recorder
    from racecar_rl.workers.summary import describe_race

    event = plan_event(flags | ({"models": models} if models else {}))
    with Recorder() as recorder, open_simulator(event.settings.simulator) as simulator:
        result = event.run(simulator, recorder)
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(describe_race(result))
    result.require_saved()
