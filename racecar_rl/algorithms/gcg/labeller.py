"""A user's file of cues. `CUES` declares them, and `label(episode)` gives their readings."""

import copy
import re
import runpy
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from racecar_rl.errors import InputError
from racecar_rl.policy.gcg.design import CUES, REWARD, Cue
from racecar_rl.settings.goals import CUE_NAME
from racecar_rl.settings.text import is_file
from racecar_rl.store.interface import Store
from racecar_rl.store.rollouts import PURPOSES, Counts, Episode, Rollouts

MAX_CUES = 16


class Labeller:
    """Like a reward function, it is the user's own code, and runs unsandboxed. Racing never runs it."""

    def __init__(self, path: Path | None) -> None:
        self._path = path
        if path and not is_file(path):
            raise InputError(f"{path} is not a file.")
        try:
            names = runpy.run_path(str(path)) if path else {}
        except (Exception, SystemExit) as error:
            raise InputError(f"{path} fails as it is loaded: {type(error).__name__}: {error}") from error
        self._label, declared = names.get("label"), names.get("CUES", {})
        if path and not (self._label or declared):
            raise InputError(f"{path} has neither CUES nor a function label(episode).")
        if not isinstance(declared, dict) or len(declared) > MAX_CUES:
            raise InputError(f"{path}: CUES should be a dictionary of at most {MAX_CUES} cues.")
        self.cues = {self._name(name): self._cue(name, fields) for name, fields in declared.items()}

    def __call__(self, episode: Episode) -> Episode:
        if not self._label:
            return episode
        given = {"frames": episode.frames, "controls": episode.controls, "infos": episode.infos or None}
        given = {name: x for name, x in (given | episode.cues).items() if x is not None}
        try:
            labels = self._label(copy.deepcopy(given))
            labels = {name: np.asarray(x, np.float32) for name, x in labels.items()}
        except (Exception, SystemExit) as error:
            raise InputError(
                f"{self._path}: label(episode) fails: {type(error).__name__}: {error}"
            ) from error
        for name, values in labels.items():
            if values.shape != (episode.steps,) or np.isinf(values).any():
                raise InputError(f"{self._path}: {name} should have one finite number or NaN for each step.")
        return episode._replace(cues=episode.cues | {self._name(name): x for name, x in labels.items()})

    def complete(self, episode: Episode) -> Episode:
        """Labelled, for a learner of every declared cue."""
        episode = self(episode)
        if missing := self.cues.keys() - episode.cues.keys() - CUES.keys():
            raise InputError(f"{self._path} declares {min(missing)}, and an episode has no labels for it.")
        return episode

    def _name(self, name: Any) -> str:
        if not re.fullmatch(CUE_NAME, str(name)) or name in (REWARD, "frames", "controls", "infos"):
            raise InputError(
                f"{self._path}: a cue cannot be called {name!r}. Choose another lower-case word."
            )
        return name

    def _cue(self, name: str, fields: Any) -> Cue:
        """A built-in cue keeps the fields that are not given."""
        try:
            cue = Cue.model_validate(
                dict(CUES.get(name, Cue())) | fields if isinstance(fields, dict) else fields
            )
        except ValidationError as error:
            problem = error.errors()[0]
            where = ": ".join(map(str, (name, *problem["loc"][:1])))
            raise InputError(f"{self._path}: {where}: {problem['msg']}.") from error
        if cue.loss == "cross-entropy" and cue.transform != "sigmoid":
            raise InputError(f"{self._path}: {name}: cross-entropy needs the sigmoid transform.")
        return cue


def relabel(source: Store, cues: Path, out: Store) -> Counts:
    """A copy, with the file's labels added. A labeller that fails half way leaves nothing behind."""
    labeller, counts = Labeller(cues), dict.fromkeys(PURPOSES, 0)
    if out.list("rollouts"):
        raise InputError(f"{out.location} already holds rollouts. Choose another --out.")
    try:
        for purpose in PURPOSES:
            for episodes in Rollouts(source, purpose).news():
                Rollouts(out, purpose).write(list(map(labeller.complete, episodes)))
                counts[purpose] += sum(episode.steps for episode in episodes)
    except BaseException:
        for key in out.list("rollouts"):
            out.delete(key)
        raise
    if not any(counts.values()):
        raise InputError(f"{source.location} holds no rollouts.")
    return counts
