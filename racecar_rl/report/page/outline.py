"""What the page says about one run."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from racecar_rl.errors import RacecarError
from racecar_rl.report.curves import Curves
from racecar_rl.report.figures import Figure
from racecar_rl.report.page.findings import Finding
from racecar_rl.report.saved_model import SavedModel
from racecar_rl.settings.objects import ObjectOptions


class Panel(NamedTuple):
    title: str
    content: Figure | bytes
    """A chart, or a PNG."""
    caption: str = ""
    by_seconds: Figure | None = None
    """A learning curve, along seconds in place of steps."""


@dataclass
class Section:
    title: str
    text: str = ""
    panels: list[Panel] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)
    """What is missing from it, and why."""
    featured: bool = False
    """Its first panel is as large as the other two together."""


@dataclass
class Study:
    name: str
    location: str
    curves: Curves = field(default_factory=Curves)
    saved: SavedModel = field(default_factory=SavedModel)
    settings: dict[str, str] = field(default_factory=dict)
    objects: ObjectOptions = field(default_factory=ObjectOptions)
    """The boxes and bots that it trained among."""
    track: str | None = None
    """The one that was driven most, to which the two times belong."""
    fastest_lap_seconds: float | None = None
    line_seconds: float | None = None
    left_out: list[str] = field(default_factory=list)
    """Sentences on the traces that the page does not use."""
    findings: list[Finding] = field(default_factory=list)
    sections: list[Section] = field(default_factory=list)
    messages: list[str] = field(default_factory=list)

    def note(self, *findings: Finding | None) -> None:
        self.findings += filter(None, findings)

    def summary(self) -> dict[str, Any]:
        return {
            "name": self.name,
            "run": self.location,
            "track": self.track,
            "steps": self.curves.steps,
            "test": self.saved.test_json(),
            "completion": self.curves.latest.get("completion"),
            "completion_episodes": self.curves.latest_episodes,
            "fastest_lap_seconds": self.fastest_lap_seconds,
            "line_seconds": self.line_seconds,
            "findings": [finding._asdict() for finding in self.findings],
            "messages": self.messages + [each for section in self.sections for each in section.messages],
        }


@contextmanager
def attempt(messages: list[str], what: str) -> Iterator[None]:
    """A part that cannot be made costs the page that part alone."""
    try:
        yield
    except RacecarError as error:
        messages.append(f"{what}: {error}")
    except Exception as error:  # a damaged file can hold anything
        messages.append(f"{what}: unexpected {type(error).__name__}: {error}")
