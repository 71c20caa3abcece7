"""racecar studio"""

import io
import ipaddress
import re

import click
import psutil

from racecar_rl.cli.output import json_option, print_json
from racecar_rl.console import interrupted, short
from racecar_rl.errors import InputError
from racecar_rl.parallel.cores import usable_cores
from racecar_rl.settings.paths import absolute
from racecar_rl.settings.record import SETTINGS
from racecar_rl.settings.text import MEGABYTE

CLASS_STEPS, OWN_STEPS = 200_000, 10_000_000
_EVERYWHERE = "0.0.0.0"
_MEMORY_PER_WORKER = 1024 * MEGABYTE
"""Twice what one takes, which leaves half of the machine to everything else."""


@click.command("studio")
@click.argument("folder", required=False)
@click.option("--class", "is_class", is_flag=True, help="Let students join from other machines.")
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    default=8060,
    metavar="N",
    help="By default 8060. 0 takes a free one.",
)
@click.option(
    "--steps",
    type=click.IntRange(10_000, 10**9),
    metavar="N",
    help=f"The most steps that a run may have. By default {CLASS_STEPS:,} in a class.",
)
@click.option(
    "--workers",
    type=click.IntRange(1, 1024),
    metavar="N",
    help="How many runs train at once. By default, one for each core in a class, and otherwise one.",
)
@click.option(
    "--ray", metavar="ADDRESS", help="Put the workers on this Ray cluster, whose nodes must share FOLDER."
)
@click.option(
    "--listen",
    type=ipaddress.IPv4Address,
    metavar="ADDRESS",
    help="With --class, listen on this one of the machine's IPv4 addresses, and not on all.",
)
@click.option(
    "--public-url", metavar="URL", help="With --class, the address of a proxy that students reach it by."
)
@json_option
def command(
    folder: str | None,
    is_class: bool,
    port: int,
    steps: int | None,
    workers: int | None,
    ray: str | None,
    listen: ipaddress.IPv4Address | None,
    public_url: str | None,
    as_json: bool,
) -> None:
    """Write rewards, train and race in a browser. FOLDER is ./runs, or ./classroom with --class."""
    if (listen or public_url) and not is_class:
        raise InputError(
            "--listen and --public-url are for --class. Alone, the studio stays on this machine."
        )
    if public_url and not re.fullmatch(r"https?://[\w.-]+(:\d+)?/?", public_url):
        raise InputError(
            f"--public-url {public_url} should look like https://racing.example.org, with no path."
        )
    if folder and "://" in folder:
        raise InputError(f"The studio keeps its work in a folder on this machine, and {folder} is not one.")
    root = absolute(folder or ("classroom" if is_class else "runs"))
    if (root / SETTINGS).exists():
        raise InputError(f"{folder} is a run. Give the studio a folder for many runs.")

    from racecar_rl.report.dashboard import server as dashboard
    from racecar_rl.studio.classroom import invitation
    from racecar_rl.studio.people import TEACHER
    from racecar_rl.studio.server import make_app, open_studio, own_addresses

    address = str(listen or (_EVERYWHERE if is_class else dashboard.LOOPBACK))
    room = max(psutil.virtual_memory().total // _MEMORY_PER_WORKER, 1)
    workers = workers or (min(usable_cores(), room) if is_class else 1)
    with dashboard.listen(address, port) as listener:
        is_everywhere = address == _EVERYWHERE
        hosts = [*own_addresses(), dashboard.LOOPBACK] if is_everywhere else [address]
        urls = [f"http://{host}:{listener.getsockname()[1]}/" for host in hosts]
        class_url = (f"{public_url.lower().rstrip('/')}/" if public_url else urls[0]) if is_class else ""
        with open_studio(
            root, steps or (CLASS_STEPS if is_class else OWN_STEPS), workers, ray, class_url
        ) as studio:
            own_url = f"{urls[-1]}#key={studio.people.get(TEACHER)['key']}"
            code = studio.database.setting("join_code")

            def announce() -> None:
                if as_json:
                    joining = {"class_url": class_url, "join_code": code} if is_class else {}
                    return print_json({"url": own_url, "folder": str(root), **joining})
                if is_class:
                    invitation(studio).terminal(picture := io.StringIO(), compact=True)
                    click.echo(f"{picture.getvalue()}Students open {class_url} and give the code {code}.")
                    if others := urls[1:-1]:
                        click.echo(f"This machine is also at {' and '.join(others)}.")
                    if is_everywhere and len(urls) == 1 and not public_url:
                        click.echo("This machine is on no network, so only its own browsers can join.")
                whose = "The teacher's link, which students must not see," if is_class else "The studio"
                click.echo(f"{whose} is {own_url}\nThe work is kept in {short(str(root))}. Ctrl-C ends it.")

            dashboard.run_server(make_app(studio), listener, announce)
    if interrupted.is_set():  # the server swallows it
        raise KeyboardInterrupt
