"""Studies as one HTML file that needs nothing else."""

import base64
import gzip
import json
from collections.abc import Sequence
from pathlib import Path

import jinja2

from racecar_rl.report.curves import MEASURES
from racecar_rl.report.figures import CONFIG, CURVE_TOOLS, STYLESHEET, Figure, curve_figures, plotly_script
from racecar_rl.report.page.outline import Panel, Study
from racecar_rl.report.run_settings import differences, explanations, seed_groups

_FOLDER = Path(__file__).parent
_MARK = b'<meta name="generator" content="racecar report">'


def is_report(data: bytes) -> bool:
    return _MARK in data[:200]


def render(studies: Sequence[Study]) -> bytes:
    figures: list[Figure] = []

    def numbered(figure: Figure) -> int:
        figures.append(figure)
        return len(figures) - 1

    named = {study.name: study for study in studies}
    groups = {
        title: [named[name] for name in names]
        for title, names in seed_groups({study.name: study.settings for study in studies}).items()
    }
    seeds = {title: [study.curves for study in members] for title, members in groups.items()}
    curves, by_seconds = curve_figures(seeds), curve_figures(seeds, "seconds")
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(_FOLDER),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {"numbered": numbered, "base64": _base64}
    page = templates.get_template("report.html").render(
        studies=studies,
        curves=[
            Panel(MEASURES[key].title, figure, by_seconds=by_seconds[key]) for key, figure in curves.items()
        ],
        groups=groups,
        differences=differences([*map(_shared_settings, groups.values())]),
        explanations=explanations(),
        style=STYLESHEET.read_text("utf-8") + (_FOLDER / "report.css").read_text("utf-8"),
        script=CURVE_TOOLS.read_text("utf-8") + (_FOLDER / "report.js").read_text("utf-8"),
        plotly=_packed(plotly_script().read_bytes()),
        packed_figures=lambda: _packed(
            json.dumps({"figures": figures, "config": CONFIG}, allow_nan=False).encode()
        ),
    )
    return page.encode(errors="replace")  # a folder's name need not be valid Unicode


def _shared_settings(seeds: Sequence[Study]) -> dict[str, str]:
    return seeds[0].settings | (
        {"seed": ", ".join(each.settings["seed"] for each in seeds)} if seeds[1:] else {}
    )


def _packed(data: bytes) -> str:
    """Plotly alone is nearly 5 MB until it is compressed. The browser unpacks it."""
    return _base64(gzip.compress(data, 6, mtime=0))


def _base64(data: bytes) -> str:
    return base64.b64encode(data).decode()
