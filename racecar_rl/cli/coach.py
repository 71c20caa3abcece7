"""racecar coach"""

from dataclasses import asdict

import click

from racecar_rl.cli.options import GroupedCommand, with_options
from racecar_rl.cli.output import json_option, print_json
from racecar_rl.heartbeat import busy
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.storage import S3Options


@click.command("coach", cls=GroupedCommand)
@click.argument("model", required=False)
@click.option(
    "--against",
    default="line",
    metavar="WHAT",
    help="Another model, parent, your own line in a CSV, .npy or reward file, or ours.  [default: line]",
)
@click.option(
    "--margin",
    type=click.FloatRange(0, 5),
    default=0.2,
    metavar="METRES",
    help="How far our line keeps from where the last wheel would leave the road.  [default: 0.2]",
)
@with_options(EvaluationSettings, only=["track", "reverse", "checkpoint", *S3Options.model_fields])
@json_option
def command(model: str | None, against: str, margin: float, flags: dict[str, object], as_json: bool) -> None:
    """Show where a model loses time, bend by bend, with the waypoints' numbers.

    By default, MODEL is the newest run under ./runs.
    """
    with busy("Timing the bends"):
        from racecar_rl.evaluation.conditions import choose_conditions
        from racecar_rl.evaluation.entrants import enter
        from racecar_rl.experiments.coach import coach, describe_coaching
        from racecar_rl.settings.resolve import resolve_evaluation
        from racecar_rl.store.access import use_storage

        settings = resolve_evaluation(flags | ({"models": [model]} if model else {})).settings
        use_storage(settings)
        entrant = enter(settings, 0, [], {})
        conditions, numbering = (
            choose_conditions(settings, [entrant]),
            entrant.found.as_parent.layer.get("waypoints"),
        )
        track = (
            conditions.track.without_repeats()
            if numbering and numbering.value == "unique"
            else conditions.track
        )
        result = coach(entrant.found, track, conditions.rules.reverse, against, margin)
    if as_json:
        print_json(asdict(result))
    else:
        click.echo(describe_coaching(result))
