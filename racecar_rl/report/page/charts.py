"""Figures of a lap's speeds and losses, of the use of actions, and of what laps earned."""

from typing import Any

import numpy as np

from racecar_rl.report.figures import COLOURS, Figure, layout
from racecar_rl.report.page.actions import ActionUse
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.driving import Driving
from racecar_rl.report.page.lap import Comparison
from racecar_rl.report.page.marks import GREY, RED, colour_bar, rounded, scatter
from racecar_rl.settings.actions import DiscreteActions

_MOST_TICKS, _MOST_LABELS, _MOST_LAPS = 9, 40, 1000
_BINS = (21, 12)


def speed_chart(lap: Driving, circuit: Circuit, comparison: Comparison) -> Figure:
    def trace(name: str, arcs: np.ndarray, speeds: np.ndarray, colour: str) -> dict[str, Any]:
        points = np.insert(np.column_stack([arcs, speeds]), np.flatnonzero(np.diff(arcs) < 0) + 1, np.nan, 0)
        return scatter(points, mode="lines", name=name, line={"color": colour}, hovertemplate="%{y:.2f} m/s")

    traces = [
        trace("Minimum-time line", comparison.line_arcs, comparison.line.speeds, COLOURS[1]),
        trace("Fastest lap", comparison.lap_arcs, lap.speeds(), COLOURS[0]),
    ]
    apexes = np.array([sector.apex for sector in circuit.sectors])
    has_room = np.diff(apexes, prepend=-np.inf) > circuit.track.length / 25
    numbers = [str(number) if room else "" for number, room in enumerate(has_room, 1)]
    ticks = {"tickvals": rounded(apexes % circuit.track.length), "ticktext": numbers, "tickangle": 0}
    xaxis = _titled(circuit.sector_word, **ticks)
    return {
        "data": traces,
        "layout": layout(xaxis=xaxis, yaxis={"ticksuffix": " m/s", "rangemode": "tozero"}),
    }


def loss_chart(circuit: Circuit, comparison: Comparison) -> Figure:
    bars = [
        (str(number), str(sector), loss, RED if loss > 0 else COLOURS[2])
        for number, (sector, loss) in enumerate(zip(circuit.sectors, comparison.losses, strict=True), 1)
    ]
    if comparison.start_cost is not None:
        bars.insert(0, ("start", "the standing start, which any car pays for", comparison.start_cost, GREY))
    ticks, names, losses, colours = zip(*bars, strict=True)
    trace = {"type": "bar", "x": ticks, "y": rounded(np.array(losses)), "marker": {"color": colours}}
    trace |= {"customdata": names, "hovertemplate": "%{y:+.2f} s in %{customdata}<extra></extra>"}
    trace |= {"texttemplate": "%{y:.2f}", "textposition": "outside", "cliponaxis": False}
    look = layout(
        xaxis=_titled(circuit.sector_word, type="category"), yaxis={"ticksuffix": " s"}, margin={"t": 18}
    )
    return {"data": [trace], "layout": look}


def action_chart(use: ActionUse) -> Figure:
    """Left is on the left."""
    (right, slow), (left, fast) = use.limits
    if use.counts is not None and isinstance(use.space, DiscreteActions):
        traces = _bubbles(np.array(use.space.choices), use.counts)
        across, up = 0.12 * (left - right) + 1, 0.25 * (fast - slow) + 0.05
    else:
        traces, across, up = [_density(use)], 0, 0
    xaxis = _titled("left ← steering → right", ticksuffix="°", range=[left + across, right - across])
    if len(angles := np.unique(traces[0]["x"])) <= _MOST_TICKS:
        xaxis["tickvals"] = angles.tolist()
    yaxis = {"ticksuffix": " m/s", "range": [slow - up, fast + up]}
    return {"data": traces, "layout": layout(xaxis=xaxis, yaxis=yaxis, showlegend=False)}


def pay_chart(training: Driving) -> Figure:
    laps = training.episodes[training.episodes["lap"]]
    laps = laps[:: -(-len(laps) // _MOST_LAPS)]
    trace = scatter(
        np.column_stack([laps["seconds"], laps["reward"]]),
        mode="markers",
        marker={"color": COLOURS[0], "size": 6, "opacity": 0.5},
        hovertemplate="%{y:,.4~r} in %{x:.2f} s<extra></extra>",
    )
    look = layout(xaxis=_titled("lap time", ticksuffix=" s"), yaxis={"rangemode": "tozero"})
    return {"data": [trace], "layout": look}


def _density(use: ActionUse) -> dict[str, Any]:
    counts, edges = np.histogramdd(use.controls.clip(*use.limits), _BINS, use.limits.T.tolist())
    shares = np.where(counts > 0, 100 * counts / counts.sum(), np.nan)
    return {
        "type": "heatmap",
        **{"x": rounded(edges[0]), "y": rounded(edges[1]), "z": rounded(shares.T)},
        **{"zmin": 0, "zmax": np.nanpercentile(shares, 98), "colorscale": "Viridis"},
        "colorbar": colour_bar("%"),
        "hoverongaps": False,
        "hovertemplate": "%{z:.2f}% of steps<extra></extra>",
    }


def _bubbles(choices: np.ndarray, counts: np.ndarray) -> list[dict[str, Any]]:
    shares, is_used = counts / counts.sum(), counts > 0
    hover = "%{x}° at %{y} m/s: %{customdata:,} steps<extra></extra>"
    texts = [f"{share:.0%}" if share >= 0.01 else "&lt;1%" if share else "never" for share in shares]
    sizes = np.where(is_used, 5 + 30 * np.sqrt(shares / shares.max()), 9)
    marker = {
        "size": rounded(sizes),
        "color": np.where(is_used, COLOURS[0], RED).tolist(),
        "line": {"width": 0},
    }
    return [
        scatter(
            choices,
            mode="markers+text" if len(choices) <= _MOST_LABELS else "markers",
            marker=marker | {"symbol": np.where(is_used, "circle", "x").tolist()},
            text=texts,
            textposition="top center",
            cliponaxis=False,
            customdata=counts.tolist(),
            hovertemplate=hover,
        )
    ]


def _titled(title: str, **axis: Any) -> dict[str, Any]:
    return {"title": {"text": title, "standoff": 6, "font": {"size": 12}}} | axis
