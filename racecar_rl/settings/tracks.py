"""The names of generated tracks: random, random:7 and random:0-199, and the same with painted."""

import re
from collections.abc import Iterable
from typing import Any

from pydantic import model_validator

from racecar_rl.errors import InputError
from racecar_rl.settings.option import Options

MAX_TRACKS = 256
MAX_TRACK_SEED = 2**32 - 1
PAINTED = "painted"
"""The same roads as random, each in the colours of one of DeepRacer's worlds."""


def seeds_of(name: str, job_seed: int = 0) -> range:
    """The seeds that a name stands for. Empty if it is not the name of generated tracks."""
    word, colon, seeds = name.partition(":")
    if word.lower() not in ("random", PAINTED):
        return range(0)
    if not colon:
        return range(job_seed, job_seed + 1)
    if match := re.fullmatch(r" *([0-9]{1,10})(?: *- *([0-9]{1,10}))? *", seeds):
        first, last = int(match[1]), int(match[2] or match[1])
        if first <= last <= MAX_TRACK_SEED:
            return range(first, last + 1)
    raise InputError(
        f"{name!r:.80} is not a generated track. Give random, a seed as in random:7, or a rising range as in "
        f"random:0-199. Seeds go up to {MAX_TRACK_SEED}."
    )


def kind_of(name: str) -> str:
    return name.partition(":")[0].lower()


def one_track(name: str, job_seed: int = 0) -> str:
    """The name, with the seed written out if it is a generated track's."""
    seeds = seeds_of(name, job_seed)
    if len(seeds) > 1:
        raise InputError(
            f"{name} is {len(seeds):,} tracks, and only training takes several. "
            f"Name one, such as {kind_of(name)}:{seeds[0]}."
        )
    return f"{kind_of(name)}:{seeds[0]}" if seeds else name


def _each_track(names: Iterable[str], job_seed: int) -> tuple[str, ...]:
    """One name for each track, with the seeds of generated ones written out."""
    named = [(name, seeds_of(name, job_seed)) for name in names]
    if (count := sum(len(seeds) or 1 for _, seeds in named)) > MAX_TRACKS:
        raise InputError(f"--track names {count:,} tracks, and a job takes at most {MAX_TRACKS}.")
    return tuple(
        each for name, seeds in named for each in [f"{kind_of(name)}:{seed}" for seed in seeds] or [name]
    )


class SeededTracks(Options):
    """For a job with a `track` and a `seed`. Past this point, each name stands for one track."""

    @model_validator(mode="before")
    @classmethod
    def _write_out_seeds(cls, values: Any) -> Any:
        match values:
            case {"track": str(name)}:
                return values | {"track": one_track(name, values.get("seed", 0))}
            case {"track": [*names]} if all(isinstance(name, str) for name in names):
                return values | {"track": _each_track(names, values.get("seed", 0))}
        return values
