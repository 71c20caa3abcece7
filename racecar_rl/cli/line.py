"""racecar tracks line"""

import io
import json
from dataclasses import replace
from typing import TYPE_CHECKING

import click

from racecar_rl.cli.output import (
    json_option,
    local_folder,
    print_json,
    refuse_to_replace,
    write_file,
    write_png,
)
from racecar_rl.console import command_line, short
from racecar_rl.heartbeat import busy
from racecar_rl.settings.paths import absolute

if TYPE_CHECKING:
    from racecar_rl.race.line import Line

ENDINGS = {
    "picture": "line.png",
    "table": "line.csv",
    "python": "line.py",
    "model_metadata": "model_metadata.json",
}


@click.command("line")
@click.argument("name", metavar="TRACK")
@click.option(
    "--model-metadata", metavar="FILE", help="Its car and ranges of actions. By default, the widest."
)
@click.option(
    "--margin",
    type=click.FloatRange(0, 5),
    default=0.0,
    metavar="METRES",
    help="Keep this far from where the last wheel would leave the road. 0.2 keeps all four on it.",
)
@click.option("--reverse", is_flag=True, help="Drive against the order of the waypoints.")
@click.option(
    "--out", metavar="DIR", help="The folder. By default the current one, where nothing is replaced."
)
@json_option
def command(
    name: str, model_metadata: str | None, margin: float, reverse: bool, out: str | None, as_json: bool
) -> None:
    """Find the fastest flying lap: a picture, a table, a list for a reward, and actions to suit."""
    from racecar_rl.race.line import Car, minimum_time_line
    from racecar_rl.race.line_actions import car_of, suggested_actions
    from racecar_rl.report.page.circuit import Circuit
    from racecar_rl.settings.metadata import DEFAULT_METADATA, read_metadata
    from racecar_rl.track.load import load_track
    from racecar_rl.video.line_picture import line_picture

    track = load_track(name).reversed() if reverse else load_track(name)
    metadata = read_metadata(absolute(model_metadata)) if model_metadata else DEFAULT_METADATA
    paths = {key: local_folder(out or ".") / f"{track.name}_{ending}" for key, ending in ENDINGS.items()}
    if not out:
        refuse_to_replace(*paths.values())

    car = car_of(metadata) if model_metadata else Car()
    with busy("Searching for the line"):
        line = minimum_time_line(track, car, margin)
    suggested = replace(metadata, actions=suggested_actions(line, car), algorithm="ppo")
    write_png(paths["picture"], line_picture(track, line))
    circuit = Circuit(track)
    waypoints = [*map(circuit.waypoint, circuit.follow(line.points))]
    write_file(paths["table"], _table(line, waypoints))
    write_file(paths["python"], _python(line, waypoints))
    write_file(paths["model_metadata"], json.dumps(suggested.to_json(), indent=2).encode())
    if as_json:
        print_json({"track": track.name, "seconds": line.seconds} | {key: str(p) for key, p in paths.items()})
        return
    picture, table, python, actions = (short(str(path)) for path in paths.values())
    training = ["--track", name, *["--reverse"] * reverse, "--model-metadata", actions]
    click.echo(
        f"{track.name}: {line.seconds:.2f} s, at {line.speeds.min():.1f} to {line.speeds.max():.1f} m/s.\n"
        f"Picture: {picture}\nTable:   {table}\nPython:  {python}\nActions: {actions}\n"
        f"Train:   {command_line('train', *training, '--reward', 'lap-time')}"
    )


def _python(line: "Line", waypoints: list[int]) -> bytes:
    """To paste into a reward file. The columns are those that the usual racing-line rewards expect."""
    rows = zip(line.points, line.speeds, line.durations, waypoints, strict=True)
    lines = [f"    [{x:.4f}, {y:.4f}, {v:.3f}, {t:.4f}],  # waypoint {k}\n" for (x, y), v, t, k in rows]
    return "".join(
        ["# x, y, speed, and seconds to the next point\nRACING_LINE = [\n", *lines, "]\n"]
    ).encode()


def _table(line: "Line", waypoints: list[int]) -> bytes:
    import numpy as np

    seconds = np.cumsum(line.durations) - line.durations
    rows = np.column_stack([seconds, line.points, line.speeds, np.degrees(line.angles), waypoints])
    header = "seconds,x,y,speed,steering_deg,waypoint"
    np.savetxt(file := io.BytesIO(), rows, ["%.4f"] * 5 + ["%d"], ",", header=header, comments="")
    return file.getvalue()
