"""racecar launch: a launch file's nodes, also where `ros2 launch` is not installed."""

from dataclasses import asdict, replace

import click

from racecar_rl.cli.output import json_option, print_json
from racecar_rl.heartbeat import busy
from racecar_rl.settings.values import spell


@click.command("launch")
@click.argument("file")
@click.argument("arguments", nargs=-1, metavar="[NAME:=VALUE]...")
@click.option("-s", "--show-args", is_flag=True, help="List the file's arguments.")
@click.option("--plan", is_flag=True, hidden=True)  # how the files in launch/ learn which nodes to start
@json_option
def command(file: str, arguments: tuple[str, ...], show_args: bool, plan: bool, as_json: bool) -> int:
    """Start the ROS 2 nodes of a launch file, such as training.launch.py or evaluation.launch.py."""
    from racecar_rl.ros.graph import launch_file
    from racecar_rl.ros.launcher import launch

    chosen = launch_file(file)
    given = chosen.read(arguments)
    if show_args and as_json:
        print_json(chosen.arguments())
    elif show_args:
        click.echo("\n".join(f"{name}:=\n    {text}" for name, text in chosen.arguments().items()))
    elif plan:
        print_json({"nodes": list(map(asdict, chosen.plan(given))), "own_domain": chosen.own_domain})
    else:
        output = {"json": spell(as_json)}
        nodes = [replace(n, parameters=n.parameters | output) if n.leads else n for n in chosen.plan(given)]
        with busy("Running"):
            return launch(nodes, chosen.own_domain)
    return 0
