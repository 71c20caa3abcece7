"""Refuses an option that takes one value and is given twice. Click would silently keep the last."""

from collections import Counter

import click

from racecar_rl.errors import InputError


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
