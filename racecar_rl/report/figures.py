"""Plotly figures of learning curves, as the plain JSON that plotly.js takes."""

import html
from collections.abc import Mapping
from importlib import resources
from pathlib import Path
from typing import Any, Literal

from racecar_rl.report.curves import MEASURES, Curve, Curves

Figure = dict[str, Any]
Axis = Literal["steps", "seconds"]

STYLESHEET = Path(__file__).with_name("style.css")
COLOURS = ("#2f7ded", "#f0762b", "#17a673", "#c655c9", "#d9a406", "#22b0cc", "#e5484d", "#8472e8")
"""These and the greys below can be read on a light page and on a dark one."""
CONFIG = {"responsive": True, "displayModeBar": False, "showTips": False}
_INK, _GRID = "#7a8494", "rgba(128, 138, 155, 0.18)"
_DASHES = ("solid", "dash", "dot")
_MARKED_POINTS = 25
_RANGES: dict[str, dict[str, Any]] = {"completion": {"range": [0, 104]}, "speed": {"rangemode": "tozero"}}


def plotly_script() -> Path:
    return Path(str(resources.files("plotly") / "package_data" / "plotly.min.js"))


def label(name: str) -> str:
    """Plotly reads tags, entities and %{templates} in every label, and a name must stay text."""
    return html.escape(name, quote=False).replace("%", "&#37;")


def layout(**changes: Any) -> dict[str, Any]:
    """The look that every chart shares. A change that is a dictionary is merged into its section."""
    axis = {"gridcolor": _GRID, "linecolor": _GRID, "zeroline": False, "automargin": True}
    shared: dict[str, Any] = {
        "font": {"family": "system-ui, sans-serif", "size": 12, "color": _INK},
        "paper_bgcolor": "rgba(0, 0, 0, 0)",
        "plot_bgcolor": "rgba(0, 0, 0, 0)",
        "margin": {"l": 44, "r": 12, "t": 8, "b": 36},
        "hoverlabel": {"bgcolor": "#1c2330", "font": {"color": "#ffffff"}, "namelength": 40},
        "legend": {"orientation": "h", "x": 0, "y": 1, "yanchor": "bottom"},
        "xaxis": axis,
        "yaxis": axis,
    }
    return shared | {
        key: shared.get(key, {}) | change if isinstance(change, dict) else change
        for key, change in changes.items()
    }


def curve_figures(runs: Mapping[str, Curves], along: Axis = "steps") -> dict[str, Figure]:
    """By key of MEASURES, for those that some run has. The page sets the titles. A run keeps its colour."""
    figures = {}
    for key, measure in MEASURES.items():
        lines = [
            _line(name, number, curves.by_measure[key], along, key)
            for number, (name, curves) in enumerate(runs.items())
            if key in curves.by_measure
        ]
        if not lines:
            continue
        yaxis = {"ticksuffix": f" {measure.unit}".rstrip(), **_RANGES.get(key, {})}
        xaxis = {"title": {"text": along, "standoff": 6, "font": {"size": 12}}, "rangemode": "tozero"}
        figures[key] = {"data": lines, "layout": layout(xaxis=xaxis, yaxis=yaxis, showlegend=len(runs) > 1)}
    return figures


def line_style(number: int) -> dict[str, str]:
    """Of the run at that place in a comparison."""
    turn, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "dash": _DASHES[turn % len(_DASHES)]}


def _line(name: str, number: int, curve: Curve, along: Axis, key: str) -> dict[str, Any]:
    return {
        "type": "scatter",
        "name": label(name),
        "x": getattr(curve, along).round(2).tolist(),
        "y": [float(f"{value:.5g}") for value in curve.values],
        "mode": "lines+markers" if len(curve.values) <= _MARKED_POINTS else "lines",
        "marker": {"size": 5},
        "line": {**line_style(number), "width": 2, "shape": "hv" if key == "lap_time" else "linear"},
        "hovertemplate": f"%{{y:,.4~r}} {MEASURES[key].unit} after %{{x:,.0f}} {along}",
    }
