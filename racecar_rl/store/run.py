"""A run's checkpoints and flags, in DeepRacer's layout."""

import contextlib
import itertools
import json
import logging
import re
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.store.checkpoint import Checkpoint, decode, encode
from racecar_rl.store.interface import Store

SETTINGS = "settings.json"
METADATA = "model/model_metadata.json"
READY, FINISHED = "model/.ready", "model/.finished"
NEWEST, RANKING = "model/.coach_checkpoint", "model/deepracer_checkpoints.json"
BEST_MODEL_TEST = "metrics/best_model.json"
SET_ASIDE = "model/set-aside"

KEPT = 4
"""How many of the newest checkpoints stay, beside the best."""
_NAME = re.compile(r"model/(\d+)_Step-\d+\.ckpt")

log = logging.getLogger(__name__)


class Run:
    def __init__(self, store: Store) -> None:
        self.store = store

    def put_json(self, key: str, data: Any) -> None:
        self.store.put(key, json.dumps(data, indent=2).encode())

    def get_json(self, key: str) -> Any:
        """None if there is no such file."""
        data = self.store.get(key)
        try:
            return None if data is None else json.loads(data)
        except ValueError as error:
            raise InputError(f"{self.store.where(key)} is damaged: {error}.") from error

    def flag(self, key: str) -> None:
        self.store.put(key, b"")

    def has(self, key: str) -> bool:
        return self.store.get(key) is not None

    def checkpoints(self) -> dict[int, str]:
        """File names by number, oldest first."""
        matches = filter(None, map(_NAME.fullmatch, self.store.list("model")))
        return dict(sorted((int(match[1]), match[0].removeprefix("model/")) for match in matches))

    def save(self, checkpoint: Checkpoint) -> str:
        """Store a checkpoint, drop old ones, and return its name."""
        manifest = checkpoint.model.manifest
        name = f"{manifest.checkpoint}_Step-{manifest.steps}.ckpt"
        self.store.put(f"model/{name}", encode(checkpoint))
        self.store.put(NEWEST, name.encode())
        self.store.later(self._prune)
        return name

    def choose(self, which: str) -> str:
        """The name of the checkpoint that is "best", "last" or has that number."""
        names = self.checkpoints()
        if not names:
            raise InputError(f"{self.store.location} holds no racecar_rl checkpoint.")
        if which == "best" and (best := self._ranked("best")) in names.values():
            return str(best)
        if which in ("best", "last"):
            return names[max(names)]
        if int(which) not in names:
            kept = ", ".join(map(str, names))
            raise InputError(f"{self.store.location} has no checkpoint {which}. It has {kept}.")
        return names[int(which)]

    def load(self, name: str) -> Checkpoint:
        key = f"model/{name}"
        return decode(self.store.get(key) or b"", self.store.where(key))

    def load_chosen(self, which: str) -> tuple[str, Checkpoint]:
        """A damaged best or last checkpoint gives way, with a warning, to the newest that is whole."""
        chosen = self.choose(which)
        try:
            return chosen, self.load(chosen)
        except InputError as damage:
            for name in reversed(self.checkpoints().values()) if which in ("best", "last") else ():
                with contextlib.suppress(InputError):
                    checkpoint = self.load(name)
                    log.warning("Warning: %s Using %s instead.", damage, name)
                    return name, checkpoint
            raise

    def set_aside_after(self, number: int) -> None:
        """Move later checkpoints out of a resumed run's way. A later version may yet read them."""
        for later, name in self.checkpoints().items():
            if later > number and (data := self.store.get(f"model/{name}")) is not None:
                places = (f"{SET_ASIDE}/{count}/{name}" for count in itertools.count(1))
                place = next(key for key in places if self.store.get(key) in (None, data))
                self.store.put(place, data)
                self.store.delete(f"model/{name}")
                log.warning("Note: %s is kept as %s.", name, self.store.where(place))

    def _prune(self) -> None:
        """The ranking may be on its way from another process, so what it has yet to judge stays."""
        judged = _NAME.fullmatch(f"model/{self._ranked('last')}")
        best = self._ranked("best")  # second, so that it is at least as new
        for number, old in list(self.checkpoints().items())[:-KEPT]:
            if judged and number <= int(judged[1]) and old != best:
                self.store.delete(f"model/{old}")

    def _ranked(self, which: str) -> str | None:
        ranking = self.get_json(RANKING)
        try:
            return None if ranking is None else ranking[f"{which}_checkpoint"]["name"]
        except (KeyError, TypeError) as error:
            raise InputError(
                f"{self.store.where(RANKING)} is damaged: it names no {which} checkpoint."
            ) from error
