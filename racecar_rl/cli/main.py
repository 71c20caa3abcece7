"""The racecar command. Each subcommand's module is imported only when it is used."""

import importlib
from collections import Counter

import click

from racecar_rl.console import run_and_exit
from racecar_rl.errors import InputError, did_you_mean

COMMANDS = (
    "train",
    "evaluate",
    "compare",
    "tune",
    "coach",
    "studio",
    "dashboard",
    "report",
    "launch",
    "check",
    "replay",
    "export",
    "rollouts",
    "tracks",
    "doctor",
)


class RepeatCheckingGroup(click.Group):
    """Checks every command under it, however deep."""

    def resolve_command(
        self, ctx: click.Context, args: list[str]
    ) -> tuple[str | None, click.Command | None, list[str]]:
        name, command, arguments = super().resolve_command(ctx, args)
        _refuse_repeats(command, arguments, ctx)
        return name, command, arguments


def _refuse_repeats(command: click.Command | None, arguments: list[str], parent: click.Context) -> None:
    if command is None:
        return
    context = click.Context(command, parent, resilient_parsing=True, **command.context_settings)
    _, rest, given = command.make_parser(context).parse_args(list(arguments))
    for option, count in Counter(given).items():
        if count == 1 or not isinstance(option, click.Option) or option.multiple:
            continue
        if not option.is_flag:
            raise InputError(f"{option.opts[-1]} is given {count} times, and takes one value.")
        if set(option.opts) & set(arguments) and set(option.secondary_opts) & set(arguments):
            raise InputError(f"Give {option.opts[-1]} or {option.secondary_opts[-1]}, not both.")
    if isinstance(command, click.Group) and rest:
        _refuse_repeats(command.get_command(context, rest[0]), rest[1:], context)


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
