"""A run's checkpoints and flags, in DeepRacer's layout."""

import contextlib
import functools
import json
import logging
import math
import operator
import re
from collections.abc import Iterator
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.store.checkpoint import Checkpoint, decode, encode
from racecar_rl.store.interface import Store
from racecar_rl.store.set_aside import copy_aside, move_aside

READY, FINISHED = "model/.ready", "model/.finished"
NEWEST, RANKING = "model/.coach_checkpoint", "model/deepracer_checkpoints.json"
BEST_MODEL_TEST = "metrics/best_model.json"
COMPARISON = "comparison.json"
"""It marks a folder of runs that `racecar compare` made."""
KEPT = 4
"""How many of the newest checkpoints stay, beside the best."""
_NAME = re.compile(r"model/(\d+)_Step-\d+\.ckpt")

log = logging.getLogger(__name__)


class Run:
    def __init__(self, store: Store) -> None:
        self.store = store
        self._spared: set[str] | None = None
        """The checkpoints that were, or may once have been, the best before this trainer started."""

    def put_json(self, key: str, data: Any) -> None:
        self.store.put(key, json.dumps(data, indent=2).encode())

    def get_json(self, key: str) -> Any:
        """None if there is no such file."""
        data = self.store.get(key)
        try:
            return None if data is None else json.loads(data)
        except (ValueError, RecursionError) as error:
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
        """Store a checkpoint that will be ranked, drop old ones that have been, and return its name."""
        name = self.put(checkpoint)
        self.store.later(self._prune_ranked)
        return name

    def put(self, checkpoint: Checkpoint) -> str:
        """Store a checkpoint, and return its name."""
        if self._spared is None:
            self._spared = {*list(self.checkpoints().values())[:-KEPT], *self.possible_best()}
        manifest = checkpoint.model.manifest
        name = f"{manifest.checkpoint}_Step-{manifest.steps}.ckpt"
        self.store.put(f"model/{name}", encode(checkpoint))
        self.store.put(NEWEST, name.encode())
        return name

    def drop_old(self) -> None:
        """After a `put`: drop the old checkpoints, whether or not they have been ranked."""
        self.store.later(self._prune)

    def possible_best(self) -> list[str]:
        """The trained checkpoint that the run's files name as its best, if they name one.

        If the ranking is unreadable and no test is stored, any trained checkpoint may be the one.
        """
        name = self._named(RANKING, "best_checkpoint", "name") or self._named(BEST_MODEL_TEST, "checkpoint")
        if name:
            return [name] if (match := _NAME.fullmatch(f"model/{name}")) and int(match[1]) else []
        return [name for number, name in self.checkpoints().items() if number] if self.has(RANKING) else []

    def choose(self, which: str) -> str:
        """The name of the checkpoint that is "best", "last" or has that number."""
        names = self.checkpoints()
        if not names:
            raise InputError(f"{self.store.location} holds no racecar_rl checkpoint.")
        if which == "best" and (best := [name for name in self.possible_best() if name in names.values()]):
            return best[-1]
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
        """A damaged best or last checkpoint gives way, with a warning, to the newest that is whole.

        One that the store refuses to hand over is an error instead, since it may be whole.
        """
        chosen = self.choose(which)
        data = self.store.get(f"model/{chosen}") or b""
        try:
            return chosen, decode(data, self.store.where(f"model/{chosen}"))
        except InputError as damage:
            for name in reversed(self.checkpoints().values()) if which in ("best", "last") else ():
                with contextlib.suppress(InputError):
                    checkpoint = self.load(name)
                    log.warning("Warning: %s Using %s instead.", damage, name)
                    return name, checkpoint
            raise

    def load_possible_best(self) -> Iterator[tuple[str, Checkpoint]]:
        """One that is missing or damaged is left where it is, with a warning."""
        for name in self.possible_best():
            data = self.store.get(f"model/{name}") or b""
            try:
                yield name, decode(data, self.store.where(f"model/{name}"))
            except InputError as damage:
                log.warning("Warning: %s The best checkpoint is chosen without it.", damage)

    def set_aside_after(self, number: int) -> None:
        """Move later checkpoints out of a resumed run's way. A later version may yet read them."""
        later = [name for each, name in self.checkpoints().items() if each > number]
        if self._named(BEST_MODEL_TEST, "checkpoint") in (None, *later):  # a new one may get the same name
            move_aside(self.store, BEST_MODEL_TEST)
        if not self._named(RANKING, "best_checkpoint", "name"):
            copy_aside(self.store, RANKING)
        for name in later:
            move_aside(self.store, f"model/{name}")

    def _prune_ranked(self) -> None:
        """The ranking may be on its way from another process, so what it has yet to judge stays."""
        if judged := _NAME.fullmatch(f"model/{self._named(RANKING, 'last_checkpoint', 'name')}"):
            self._prune(int(judged[1]))

    def _prune(self, up_to: float = math.inf) -> None:
        kept = {*self.possible_best(), *(self._spared or ())}
        for number, old in list(self.checkpoints().items())[:-KEPT]:
            if number <= up_to and old not in kept:
                self.store.delete(f"model/{old}")

    def _named(self, key: str, *path: str) -> str | None:
        """The name at a path in a JSON file. None if the file is missing or damaged."""
        data = self.store.get(key)
        try:
            name = functools.reduce(operator.getitem, path, json.loads(data or b""))
        except (ValueError, KeyError, TypeError, RecursionError):
            return None
        return name if isinstance(name, str) else None
