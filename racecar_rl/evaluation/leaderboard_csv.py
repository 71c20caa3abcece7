"""A leaderboard's standings as a file for spreadsheets."""

import csv
import io
import re

from racecar_rl.evaluation.results import RaceResult

_FIGURES = (
    "completed",
    "trials",
    "clean",
    "total_seconds",
    "penalty_seconds",
    "best_lap_seconds",
    "mean_progress",
)
_COLUMNS = ("position", "name", *_FIGURES, "model", "checkpoint", "error", "track", "direction", "car")
_MONTH = (
    "jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?|sep(?:t|tember)?|oct(?:ober)?"
    "|nov(?:ember)?|dec(?:ember)?"
)
_NOT_TEXT = re.compile(
    rf"""[=+@-].*                                                       # a formula
    | true | false | \#[a-z/0]+[!?]?                                    # a truth value or an error
    | (?=.*\d) [($€£]? [\d.,]+ (?:e[+-]?\d+)? [%)]?                     # a number
    | (?=.*\d) (?:(?:\d{{1,4}}(?!\d) | {_MONTH} | [ap]m) [-/:.,\ ]*)+   # a date or a time
    """,
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def leaderboard_csv(result: RaceResult) -> bytes:
    """Without a byte order mark, Excel would read it in the machine's own code page."""
    text = io.StringIO()
    writer = csv.DictWriter(text, _COLUMNS)
    writer.writeheader()
    conditions = {"track": result.track, "direction": result.direction, "car": result.car}
    for car in result.standings:
        figures = {
            name: round(value, 3) for name in _FIGURES if (value := getattr(car.summary, name)) is not None
        }
        words = {"name": car.name, "model": car.model, "checkpoint": car.checkpoint}
        writer.writerow({"position": car.position} | figures | _as_text(words | conditions))
    for model, reason in (result.failures or {}).items():
        writer.writerow(_as_text({"name": model.rpartition("/")[2], "model": model, "error": reason}))
    return text.getvalue().encode("utf-8-sig", errors="replace")


def _as_text(cells: dict[str, str]) -> dict[str, str]:
    """An apostrophe keeps a spreadsheet from running a cell, or turning it into a number or a date."""
    return {key: f"'{text}" if _NOT_TEXT.fullmatch(text.strip()) else text for key, text in cells.items()}
