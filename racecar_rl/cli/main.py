"""The racecar command. Each subcommand's module is imported only when it is used."""

import importlib

import click

from racecar_rl.cli.repeats import RepeatCheckingGroup
from racecar_rl.console import run_and_exit
from racecar_rl.errors import InputError, did_you_mean

COMMANDS = (
    "train",
    "evaluate",
    "dashboard",
    "report",
    "launch",
    "check",
    "replay",
    "export",
    "rollouts",
    "tracks",
)


class _Commands(RepeatCheckingGroup):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return list(COMMANDS)

    def get_command(self, ctx: click.Context, name: str) -> click.Command:
        if name not in COMMANDS:
            raise InputError(f"There is no command called {name}.{did_you_mean(name, COMMANDS)}")
        return importlib.import_module(f"racecar_rl.cli.{name}").command


@click.group(
    cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 110}
)
@click.version_option(package_name="racecar_rl")
def racecar() -> None:
    """Train a camera-driven racecar, and race it."""


def main() -> None:
    run_and_exit(_run)


def _run() -> int | None:
    try:
        return racecar(prog_name="racecar", standalone_mode=False)
    except click.exceptions.NoArgsIsHelpError as error:
        error.show()
        return error.exit_code
    except click.ClickException as error:
        raise InputError(error.format_message()) from error
    except click.Abort as error:
        raise KeyboardInterrupt from error
