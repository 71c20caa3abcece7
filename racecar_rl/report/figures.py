"""Plotly figures of learning curves, as the plain JSON that plotly.js takes."""

import html
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path
from typing import Any

from racecar_rl.report.curves import MEASURES, Axis, Curve, Curves, band_of

Figure = dict[str, Any]
STYLESHEET = Path(__file__).with_name("style.css")
CURVE_TOOLS = Path(__file__).with_name("curve_tools.js")
COLOURS = ("#2f7ded", "#f0762b", "#17a673", "#c655c9", "#d9a406", "#22b0cc", "#e5484d", "#8472e8")
"""These and the greys below can be read on a light page and on a dark one."""
CONFIG = {"responsive": True, "displayModeBar": False, "showTips": False}
_INK, _GRID = "#7a8494", "rgba(128, 138, 155, 0.18)"
_DASHES = ("solid", "dash", "dot")
_MARKED_POINTS = 25
_RANGES: dict[str, dict[str, Any]] = {
    "completion": {"range": [0, 104]},
    "finished": {"range": [-2, 104]},
    "speed": {"rangemode": "tozero"},
}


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


def line_style(number: int) -> dict[str, str]:
    """Of the run at that place in a comparison."""
    turn, colour = divmod(number, len(COLOURS))
    return {"color": COLOURS[colour], "dash": _DASHES[turn % len(_DASHES)]}


def curve_figures(groups: Mapping[str, Sequence[Curves]], along: Axis = "steps") -> dict[str, Figure]:
    """By key of MEASURES, for those that some run has. A group of seeds keeps its colour."""
    figures = {}
    for key, measure in MEASURES.items():
        traces = [
            trace
            for number, (name, runs) in enumerate(groups.items())
            if (seeds := [run.by_measure[key] for run in runs if key in run.by_measure])
            for trace in _traces(name, number, seeds, along, key)
        ]
        if not traces:
            continue
        yaxis = {"ticksuffix": f" {measure.unit}".rstrip(), **_RANGES.get(key, {})}
        xaxis = {"title": {"text": along, "standoff": 6, "font": {"size": 12}}, "rangemode": "tozero"}
        has_legend = len(groups) > 1 or any(len(runs) > 1 for runs in groups.values())
        figures[key] = {"data": traces, "layout": layout(xaxis=xaxis, yaxis=yaxis, showlegend=has_legend)}
    return figures


def _traces(name: str, number: int, seeds: Sequence[Curve], along: Axis, key: str) -> list[dict[str, Any]]:
    """The mean, over a band from the lowest seed to the highest. `meta` is for saving it as a table."""
    band, style = band_of(seeds, along), line_style(number)
    mean, lowest, highest = ([float(f"{value:.5g}") for value in values] for values in band[1:])
    shared = {"type": "scatter", "x": band.x.round(2).tolist(), "legendgroup": str(number)}
    shape = "hv" if key == "lap_time" else "linear"
    edge = shared | {
        "mode": "lines",
        "line": {"width": 0, "shape": shape},
        "showlegend": False,
        "hoverinfo": "skip",
    }
    shade = "rgba({}, {}, {}, 0.18)".format(*bytes.fromhex(style["color"][1:]))
    line = shared | {
        "name": label(name),
        "y": mean,
        "meta": {"name": name, "seeds": len(seeds), "lowest": lowest, "highest": highest},
        "mode": "lines+markers" if len(mean) <= _MARKED_POINTS else "lines",
        "marker": {"size": 5},
        "line": {**style, "width": 2, "shape": shape},
        "hovertemplate": f"%{{y:,.4~r}} {MEASURES[key].unit} after %{{x:,.0f}} {along}",
    }
    edges = [edge | {"y": lowest}, edge | {"y": highest, "fill": "tonexty", "fillcolor": shade}]
    return [*edges * (len(seeds) > 1), line]
