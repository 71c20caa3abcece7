"""racecar dashboard"""

import os

import click

from racecar_rl.cli.output import json_option, print_json
from racecar_rl.console import interrupted, short
from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.paths import absolute


@click.command("dashboard")
@click.argument("folder", required=False)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8050,
    metavar="N",
    help="By default 8050. 0 takes a free one.",
)
@json_option
def command(folder: str | None, port: int, as_json: bool) -> None:
    """Watch and compare runs in a browser. FOLDER is ./runs unless given."""
    from racecar_rl.store.lookup import RUNS

    if folder and "://" in folder:
        raise InputError(f"The dashboard shows a folder on this machine, and {folder} is not one.")
    root = absolute(folder or RUNS)
    exists = os.path.lexists(root)
    if folder and not exists:  # ./runs may be yet to come
        neighbours = os.listdir(root.parent) if os.access(root.parent, os.R_OK | os.X_OK) else ()  # noqa: PTH208
        raise InputError(f"There is no folder {folder}.{did_you_mean(root.name, neighbours)}")
    if exists and not (os.path.isdir(root) and os.access(root, os.R_OK | os.X_OK)):  # noqa: PTH112
        raise InputError(f"{folder or RUNS} is not a folder that can be read.")

    from racecar_rl.report.dashboard.server import serve

    def announce(address: str) -> None:
        if as_json:
            print_json({"url": address, "folder": str(root)})
        else:
            click.echo(f"The dashboard of {short(str(root))} is at {address}\nCtrl-C ends it.")

    serve(root, port, announce)
    if interrupted.is_set():  # the server swallows it
        raise KeyboardInterrupt
