"""The pieces that the report's figures share."""

from typing import Any

import numpy as np

GREY, RED = "#8a93a3", "#e5484d"


def rounded(values: np.ndarray) -> list[Any]:
    """To five significant figures of the largest, as JSON, in which a gap is null."""
    known = np.isfinite(values)
    decimals = 4 - int(np.log10(np.abs(values[known]).max(initial=1e-9)) // 1)
    return np.where(known, np.round(values, decimals).astype(object), np.array(None)).tolist()


def scatter(points: np.ndarray, **style: Any) -> dict[str, Any]:
    x, y = map(rounded, points.T)
    return {"type": "scatter", "x": x, "y": y, "showlegend": "name" in style} | style


def colour_bar(suffix: str, below: bool = False) -> dict[str, Any]:
    place = {"orientation": "h", "y": 0, "yanchor": "top", "ypad": 2, "nticks": 5} if below else {}
    return {"thickness": 9, "len": 0.9, "outlinewidth": 0, "ticksuffix": suffix, **place}
