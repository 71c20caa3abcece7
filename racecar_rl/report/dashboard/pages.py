"""The data of each page: the list, one run or race, and a comparison."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from racecar_rl.console import command_line, short
from racecar_rl.report.curves import MEASURES, Axis
from racecar_rl.report.dashboard.folder import Folder, Kind, find_entries
from racecar_rl.report.dashboard.races import read_results
from racecar_rl.report.dashboard.runs import RunRecord, read_run
from racecar_rl.report.dashboard.videos import read_clips
from racecar_rl.report.figures import CONFIG, curve_figures, line_style
from racecar_rl.report.run_settings import differences, explanations, seed_groups
from racecar_rl.store.lookup import RUNS

Page = dict[str, Any]


def list_page(root: Path) -> Page:
    runs, races = [], []
    for folder, kind in find_entries(root):
        if kind == "run":
            runs.append(read_run(folder).summary())
        for newest in read_results(folder, 1):
            facts = {"title": newest.title, "time": newest.time, "verdict": newest.verdict}
            races.append({"id": folder.id, "name": folder.location, **facts})
    where = short(str(root))
    return {
        "folder": where if where != "." else root.name,
        "command": command_line("train", *(() if where == str(RUNS) else ("--out", f"{where}/first"))),
        "runs": runs,
        "races": sorted(races, key=lambda race: -race["time"]),
    }


def entry_page(folder: Folder, kind: Kind, along: Axis) -> Page:
    page = {
        "name": folder.location,
        "results": [result._asdict() for result in read_results(folder)],
        "clips": [clip._asdict() for clip in read_clips(folder)],
    }
    if kind == "race":
        return page
    run, meaning = read_run(folder), explanations()
    return page | {
        "run": run.summary(),
        "charts": _charts([run], along),
        "settings": [[name, meaning.get(name, ""), value] for name, value in run.settings.items() if value],
    }


def comparison_page(folders: Sequence[Folder], along: Axis) -> Page:
    runs, meaning = list(map(read_run, folders)), explanations()
    differing = differences([run.settings for run in runs])
    styles = {
        run.folder.location: line_style(k) for k, seeds in enumerate(_groups(runs).values()) for run in seeds
    }
    return {
        "runs": [run.summary() | styles[run.folder.location] for run in runs],
        "charts": _charts(runs, along),
        "settings": [[name, meaning.get(name, ""), *values] for name, values in differing.items()],
    }


def _groups(runs: Sequence[RunRecord]) -> dict[str, list[RunRecord]]:
    named = {run.folder.location: run for run in runs}
    groups = seed_groups({name: run.settings for name, run in named.items()})
    return {title: [named[name] for name in names] for title, names in groups.items()}


def _charts(runs: Sequence[RunRecord], along: Axis) -> list[dict[str, Any]]:
    groups = {name: [run.curves for run in seeds] for name, seeds in _groups(runs).items()}
    figures = curve_figures(groups, along)
    return [
        {"key": key, "title": MEASURES[key].title, "config": CONFIG, **figure}
        for key, figure in figures.items()
    ]
