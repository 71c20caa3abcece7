"""Figures seen from above: what happened where. Without a circuit, they show the driving alone."""

import math
from typing import Any

import numpy as np

from racecar_rl.race.line import Line
from racecar_rl.race.status import INCIDENTS
from racecar_rl.report.figures import COLOURS, Figure, layout
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.driving import Driving
from racecar_rl.report.page.marks import GREY, RED, colour_bar, rounded, scatter
from racecar_rl.sim.interface import STEP_HZ

_ROAD, _FAINT = "rgba(128, 138, 155, 0.16)", "rgba(128, 138, 155, 0.45)"
_FINEST_CELL, _MOST_CELLS = 0.1, 120
_MOST_POINTS = 1500
_INCIDENT_COLOURS = dict(zip(INCIDENTS, (COLOURS[3], RED, COLOURS[4], COLOURS[5]), strict=True))


def reward_map(driving: Driving, circuit: Circuit | None) -> Figure:
    return _map([_heat(driving, driving.rows["reward"], "")], driving, circuit)


def speed_map(driving: Driving, circuit: Circuit | None) -> Figure:
    return _map([_heat(driving, driving.speeds(), " m/s")], driving, circuit)


def endings_map(driving: Driving, latest: Driving, circuit: Circuit | None) -> Figure:
    """The latest episodes' incidents by kind, over all the others."""
    late, others = latest.rows[latest.incidents], driving.rows[driving.incidents]
    others = others[~np.isin(others["x"] + 1j * others["y"], late["x"] + 1j * late["y"])]
    traces = [_dots("Other episodes", others, _FAINT, 5)] + [
        _dots(kind.label, late[late["episode_status"] == kind], colour, 7)
        for kind, colour in _INCIDENT_COLOURS.items()
    ]
    if circuit is None:
        path = driving.points[:: math.ceil(len(driving.rows) / _MOST_POINTS)]
        traces.insert(0, scatter(path, mode="markers", marker={"color": _ROAD, "size": 9}, hoverinfo="skip"))
    return _map(traces, driving, circuit)


def lap_map(lap: Driving, circuit: Circuit | None, line: Line | None) -> Figure:
    marker = {"color": rounded(lap.speeds()), "colorscale": "Viridis", "colorbar": colour_bar(" m/s", True)}
    hover = "%{marker.color:.2f} m/s<extra></extra>"
    traces = [scatter(lap.points, mode="markers", marker=marker | {"size": 6}, hovertemplate=hover)]
    if line is not None:
        closed, style = np.vstack([line.points, line.points[0]]), {"color": COLOURS[1], "width": 2}
        traces.append(scatter(closed, mode="lines", line=style, name="Minimum-time line", hoverinfo="skip"))
    return _map(traces, lap, circuit)


def _dots(name: str, rows: np.ndarray, colour: str, size: int) -> dict[str, Any]:
    shown = rows[-_MOST_POINTS:]
    return scatter(
        np.column_stack([shown["x"], shown["y"]]),
        mode="markers",
        name=f"{name} ({len(rows):,})",
        marker={"color": colour, "size": size, "opacity": 0.75},
        customdata=shown["closest_waypoint"].tolist(),
        hovertemplate="waypoint %{customdata}<extra></extra>",
    )


def _heat(driving: Driving, values: np.ndarray, unit: str) -> dict[str, Any]:
    """The mean in each square. Starts are everywhere, so the second that follows each is left out."""
    is_rolling = driving.driven & (driving.rows["steps"] > STEP_HZ)
    counted = is_rolling if 2 * is_rolling.sum() > len(is_rolling) else driving.driven
    low, extent = driving.points.min(axis=0), np.ptp(driving.points, axis=0)
    cell = max(_FINEST_CELL, extent.max() / _MOST_CELLS)
    edges = [start + cell * np.arange(side // cell + 2) for start, side in zip(low, extent, strict=True)]
    sums, counts = (np.histogramdd(driving.points, edges, weights=counted * x)[0].T for x in (values, 1.0))
    means = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
    least, most = np.percentile(means[counts > 0], [3, 97]) if counts.any() else (0, 1)
    return {
        "type": "heatmap",
        **{"z": rounded(means), "x0": low[0] + cell / 2, "y0": low[1] + cell / 2, "dx": cell, "dy": cell},
        **{"zmin": min(least, most - 0.2 * abs(most)), "zmax": most},  # small differences must not look large
        **{"colorscale": "Viridis", "colorbar": colour_bar(unit, True), "hoverongaps": False},
        "hovertemplate": f"%{{z:,.3~r}}{unit}<extra></extra>",
    }


def _map(traces: list[dict[str, Any]], driving: Driving, circuit: Circuit | None) -> Figure:
    points = circuit.track.rows.reshape(-1, 2) if circuit else driving.points
    margin = 1.7 * _gap(points)
    (left, bottom), (right, top) = points.min(axis=0) - margin, points.max(axis=0) + margin
    hidden = {"visible": False, "constrain": "domain"}
    look = layout(
        xaxis=hidden | {"range": [left, right]},
        yaxis=hidden | {"range": [bottom, top], "scaleanchor": "x"},
        margin={"l": 0, "r": 0, "t": 24, "b": 36},
        showlegend=True,
        meta={"aspect": float(np.clip(0.85 * (right - left) / (top - bottom), 1.0, 1.6))},
        **(_road(circuit) if circuit else {}),
    )
    return {"data": traces, "layout": look}


def _gap(points: np.ndarray) -> float:
    """Between the road and a label, in metres. Text keeps its size however large the track is."""
    return max(0.3, float(np.ptp(points, axis=0).max()) / 35)


def _road(circuit: Circuit) -> dict[str, Any]:
    """The tarmac, a number beside each bend, and an arrow from the start line."""
    track = circuit.track

    def path(points: np.ndarray) -> str:
        return "M" + "L".join(f"{x:.3f},{y:.3f}" for x, y in points)

    outline = path(np.vstack([track.inner, track.outer[::-1]])) + "Z"
    borders = path(track.inner) + path(track.outer) + path(track.abreast[0].reshape(2, 2))
    shapes = [
        {"type": "path", "path": outline, "fillcolor": _ROAD, "line": {"width": 0}, "layer": "below"},
        {"type": "path", "path": borders, "line": {"color": GREY, "width": 1}},
    ]

    def beside(arc: float, on_the_left: bool) -> list[float]:
        centre = track.points_at(np.array([arc % track.length]))[0, :2]
        across = (track.width / 2 + _gap(track.centre)) * (1 if on_the_left else -1)
        heading = circuit.locate(centre)[2]
        return [centre[0] - across * math.sin(heading), centre[1] + across * math.cos(heading)]

    labels = [
        dict(zip("xy", beside(sector.apex, sector.turn == "right"), strict=True))
        | {"text": f"<b>{number}</b>", "showarrow": False, "hovertext": str(sector)}
        for number, sector in enumerate(circuit.sectors, 1)
    ]
    tail, head = (beside(arc, track.is_clockwise) for arc in (0.0, 0.7))
    arrow = {"ax": tail[0], "ay": tail[1], "x": head[0], "y": head[1], "axref": "x", "ayref": "y"}
    arrow |= {"text": "", "arrowhead": 2, "arrowwidth": 1.5, "arrowcolor": GREY}
    return {"shapes": shapes, "annotations": [*labels, arrow]}
