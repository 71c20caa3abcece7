"""Write docs/options.md from the option declarations. Run as `python -m tools.document_options`."""

from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path

from racecar_rl.algorithms.sac.options import SAC_DEFAULTS
from racecar_rl.settings.evaluation import EvaluationSettings
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.option import OptionInfo, describe
from racecar_rl.settings.rollouts import GcgDriverSettings, RecordingSettings
from racecar_rl.settings.simulation import SimulationSettings
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import spell

PAGE = Path(__file__).parents[1] / "docs" / "options.md"

INTRODUCTION = """\
# Options

<!-- Generated from the options' declarations by `python -m tools.document_options`. -->

The option `race_type` is the flag `--race-type` and the launch argument `race_type:=`. A switch has a `--no-`
form. A list is a repeated flag, or items joined by commas in a launch argument. `none` clears an option that
has no default.

A default in brackets is DeepRacer's. It replaces ours when one of DeepRacer's files is given and lacks the
key. [Input files](inputs.md) describes those files.
"""


def code(words: Iterable[str | None]) -> str:
    return ", ".join(f"`{word}`" for word in words if word)


def row(option: OptionInfo) -> str:
    aliases, default = option.aliases, code([option.default])
    if option.field in SAC_DEFAULTS:
        default += f", SAC `{SAC_DEFAULTS[option.field]}`"
    if aliases.fallback is not None:
        default += f" (`{spell(aliases.fallback)}`)"
    meaning = option.description + (f" One of {code(option.choices)}." if option.choices else "")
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
    return "\n".join(
        [*lines, "## Training, evaluation and the simulator\n", *tables(describe(ObjectOptions))]
    )


if __name__ == "__main__":
    PAGE.write_text(page(), encoding="utf-8")
