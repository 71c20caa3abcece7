"""Write docs/options.md and docs/commands.md from the code. Run as `python -m tools.document_options`."""

import html
import inspect
import re
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

import click

from racecar_rl.algorithms.sac.options import SAC_DEFAULTS
from racecar_rl.cli.main import racecar
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.option import OptionInfo, describe
from racecar_rl.settings.parent import NOT_INHERITED
from racecar_rl.settings.rollouts import GcgDriverSettings, RecordingSettings
from racecar_rl.settings.simulation import SimulationSettings
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell

PAGE = Path(__file__).parents[1] / "docs" / "options.md"
COMMANDS_PAGE = PAGE.with_name("commands.md")

INTRODUCTION = """\
# Options

<!-- Generated from the options' declarations by `python -m tools.document_options`. -->

The option `race_type` is the flag `--race-type` and the launch argument `race_type:=`. A switch has a `--no-`
form. A list is a repeated flag, or items joined by commas in a launch argument. `none` clears an option that
has no default. An option that takes one value is refused if it is given twice.

A default in brackets is DeepRacer's. It replaces ours when one of DeepRacer's files is given and lacks the
key. [Input files](inputs.md) describes those files.
"""

COMMANDS_INTRODUCTION = """\
# Commands

<!-- Generated from the commands' help by `python -m tools.document_options`. -->

`racecar` and `./run` take the same arguments. `--json` prints one object on stdout, and progress goes to
stderr. The exit status is 0 on success, 2 for bad input, 130 after Ctrl-C, and 1 for any other failure.
"""


def code(words: Iterable[str | None]) -> str:
    return ", ".join(f"`{word}`" for word in dict.fromkeys(words) if word)


def row(option: OptionInfo) -> str:
    aliases, default = option.aliases, code([option.default])
    if option.field in SAC_DEFAULTS and option in describe(TrainingSettings):
        default += f", SAC `{SAC_DEFAULTS[option.field]}`"
    if aliases.fallback is not None:
        default += f" (`{spell(aliases.fallback)}`)"
    meaning = html.escape(option.description, quote=False)
    if option.choices:
        meaning += f" One of {code(option.choices)}."
    keys = code([aliases.hyperparameter, *aliases.yaml, *aliases.env])
    return f"| `{option.name}` | {default.strip()} | {meaning} | {keys} |"


def tables(options: Iterable[OptionInfo]) -> Iterator[str]:
    for title, members in groupby(options, lambda option: option.group):
        yield f"### {title}\n\n| Option | Default | Meaning | DeepRacer's keys |\n|---|---|---|---|"
        yield from map(row, members)
        yield ""


def page() -> str:
    lines = [INTRODUCTION]
    jobs = {
        "Training": describe(TrainingSettings),
        "Evaluation": describe(EvaluationSettings),
        "The free-running simulator": describe(SimulationSettings),
        "`racecar rollouts record`": describe(RecordingSettings),
        "`racecar rollouts drive` and `gcg_driver`": describe(GcgDriverSettings),
    }
    for title, options in jobs.items():
        own = (option for option in options if option.field not in ObjectOptions.model_fields)
        lines += [f"## {title}\n", *tables(own)]
    lines += ["## Training, evaluation and the simulator\n", *tables(describe(ObjectOptions))]
    withheld = NOT_INHERITED - {"car", "model_metadata"}  # these two come with the parent's model
    names = code(option.name for option in describe(TrainingSettings) if option.field in withheld)
    lines += ["## Options that a child does not inherit\n", f"`--from` never passes these on: {names}.\n"]
    return "\n".join(lines)


def commands(group: click.Group, parent: click.Context) -> Iterator[click.Context]:
    for name in group.list_commands(parent):
        context = click.Context(command := group.get_command(parent, name), parent, name)
        yield from commands(command, context) if isinstance(command, click.Group) else [context]


def command_section(context: click.Context, documented: set[tuple[str, str]]) -> Iterator[str]:
    """Options that the other page has, by name and meaning, are left to it."""
    command = context.command
    usage = " ".join([context.command_path, *command.collect_usage_pieces(context)])
    yield f"## {context.command_path}\n\n```text\n{usage}\n```\n"
    yield inspect.cleandoc(command.help or "").replace("\b\n", "") + "\n"
    options = [option for option in command.params if isinstance(option, click.Option) and not option.hidden]
    own = [
        option
        for option in options
        if not any(f"--{name}" in option.opts and text in (option.help or "") for name, text in documented)
    ]
    if len(own) < len(options):
        yield "It also takes flags that are described under [Options](options.md).\n"
    if own:
        yield "| Flag | Meaning |\n|---|---|"
        for option in own:
            flag, meaning = (text.replace("|", ", ") for text in option.get_help_record(context))
            meaning = re.sub(r"\[(\S+)<=x<=(\S+)]", r"From \1 to \2.", meaning)
            meaning = re.sub(r"\[(default: .*?|required)]", r"(\1)", meaning).replace("  ", " ")
            yield f"| `{flag}` | {html.escape(meaning, quote=False)} |"
        yield ""


def commands_page() -> str:
    jobs = (TrainingSettings, EvaluationSettings, RecordingSettings, GcgDriverSettings)
    documented = {(each.name.replace("_", "-"), each.description) for job in jobs for each in describe(job)}
    contexts = commands(racecar, click.Context(racecar, info_name="racecar"))
    lines = (line for context in contexts for line in command_section(context, documented))
    return "\n".join([COMMANDS_INTRODUCTION, *lines])


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
    COMMANDS_PAGE.write_text(commands_page(), encoding="utf-8")
