"""racecar tune"""

from dataclasses import asdict
from typing import Any

import click

from racecar_rl.cli.compare import NOT_FOR_MANY_RUNS
from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, local_folder, print_json
from racecar_rl.console import command_line, short
from racecar_rl.heartbeat import busy
from racecar_rl.settings.training import TrainingSettings

_SET_BY_THE_SEARCH = {"seconds", "steps", "max_episodes", "workers"}


@click.command("tune", cls=GroupedCommand)
@click.option(
    "--seconds",
    type=click.FloatRange(1, 7 * 86400),
    default=600.0,
    metavar="NUMBER",
    help="The time for it all.  [default: 600]",
)
@click.option(
    "--out", metavar="DIR", help="The folder for the winner and the trials' table. By default, runs/<time>."
)
@click.option(
    "--jobs",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="Trials at a time. By default, one for each core.",
)
@with_options(TrainingSettings, skip=(NOT_FOR_MANY_RUNS - {"seed"}) | _SET_BY_THE_SEARCH)
@json_option
def command(flags: dict[str, Any], seconds: float, out: str | None, jobs: int | None, as_json: bool) -> None:
    """Search for the fastest reliable model on a track.

    It varies the action space, the hyperparameters, and each number in the reward file that is marked like
    `WEIGHT = 1.5  # tune: 0.5 to 3`. An option that you give stays as it is.
    """
    with busy("Searching"):
        from racecar_rl.experiments.tuning import Search
        from racecar_rl.settings.record import PARAMS
        from racecar_rl.store.lookup import new_run_folder

        search = Search(flags, seconds)
        result = search.run(local_folder(out or new_run_folder()), jobs)
    if as_json:
        return print_json(asdict(result))
    run = short(result.run)
    values = ", ".join(f"{name} {value}" for name, value in result.values.items())
    click.echo(
        f"Made {result.trials} trials in {result.seconds:.0f} s, and stopped {result.stopped_early} early.\n"
        f"Winner:  {values}\n"
        f"Result:  a mean lap of {result.lap_seconds:.3f} s with penalties; "
        f"{result.clean:.0f} % of {result.test_trials} new trials were clean.\n"
        f"Model:   {run}\n"
        f"Race it: {command_line('evaluate', run, '--video')}\n"
        f"Repeat:  {command_line('train', '--params', f'{run}/{PARAMS}')}"
    )
