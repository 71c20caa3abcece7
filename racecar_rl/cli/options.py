"""A command's flags, made from the option declarations."""

import functools
from collections.abc import Callable, Collection
from typing import Any

import click
from click.core import ParameterSource

from racecar_rl.settings.option import OptionInfo, Options, describe
from racecar_rl.settings.values import bare, is_pair, item_type

Command = Callable[..., Any]


class DeclaredOption(click.Option):
    """Passes text on as it was typed, so that flags, launch arguments and files share one parser."""

    def __init__(self, _declarations: object, info: OptionInfo, repeated: bool, **attributes: Any) -> None:
        item, is_switch = item_type(info.kind), bare(info.kind) is bool
        choices = f" One of: {', '.join(info.choices)}." if info.choices else ""
        default = f"  [default: {info.default}]" if info.default else ""
        super().__init__(
            [f"{info.flag}/--no-{info.flag[2:]}" if is_switch else info.flag, info.field],
            multiple=repeated or item is not None,
            metavar=None if is_switch else _metavar(info),
            help=info.description + choices + default,
            **attributes,
        )
        self.section = info.group


class GroupedCommand(click.Command):
    """Lists the declared options under their groups' titles. Use as `@click.command(cls=GroupedCommand)`."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        sections: dict[str, list[tuple[str, str]]] = {}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                title = parameter.section if isinstance(parameter, DeclaredOption) else "Options"
                sections.setdefault(title, []).append(record)
        for title, records in sections.items():
            with formatter.section(title):
                formatter.write_dl(records)


def with_options(
    settings: type[Options],
    only: Collection[str] | None = None,
    skip: Collection[str] = (),
    repeated: bool = False,
) -> Callable[[Command], Command]:
    """Add a flag for each option. The command gets those that were given, as the dictionary `flags`.

    If they may be `repeated`, each has a tuple of values.
    """
    infos = [
        info for info in describe(settings) if (only is None or info.name in only) and info.name not in skip
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def collect(*arguments: Any, **keywords: Any) -> Any:
            source, flags = click.get_current_context().get_parameter_source, {}
            for info in infos:
                value = keywords.pop(info.field)
                if source(info.field) is ParameterSource.COMMANDLINE:
                    flags[info.name] = value
            return command(*arguments, flags=flags, **keywords)

        for info in reversed(infos):
            click.option(cls=DeclaredOption, info=info, repeated=repeated)(collect)
        return collect

    return decorate


def _metavar(info: OptionInfo) -> str:
    kind = item_type(info.kind) or bare(info.kind)
    if info.choices:
        return "CHOICE"
    return "PAIRS" if is_pair(kind) else {int: "N", float: "NUMBER", str: "TEXT"}.get(kind, "FILE")
