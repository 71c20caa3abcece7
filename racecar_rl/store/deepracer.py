"""Finds the network in a DeepRacer model's folder or archive. Nothing in there is run or changed."""

import logging
import re
from collections.abc import Sequence
from pathlib import PurePosixPath

from racecar_rl.errors import InputError
from racecar_rl.policy.bundle import DATA, INDEX, read_bundle
from racecar_rl.policy.model import Model
from racecar_rl.policy.variables import model_of, policy_prefix
from racecar_rl.settings.formats import parse_json
from racecar_rl.settings.metadata import ModelMetadata, parse_metadata
from racecar_rl.settings.text import MEGABYTE, decode
from racecar_rl.store.archive import METADATA_FILE
from racecar_rl.store.interface import Store

_NUMBERED = re.compile(r"model_(\d{1,9})\.pb|(\d{1,9})_Step-\d+\.ckpt\.index")
_CHECKPOINT = re.compile(r"(\d{1,9})_Step-\d+")

log = logging.getLogger(__name__)


def graphs_in(store: Store) -> list[str]:
    """The keys of the networks in a model's prefix, in its model/ folder, or in an unpacked archive."""
    keys = store.list("model") or (store.list() if store.get(METADATA_FILE) is not None else [])
    return graphs_among(keys)


def graphs_among(keys: Sequence[str]) -> list[str]:
    """The index of each TensorFlow checkpoint that has its data, and then the frozen graphs."""
    shown = [key for key in keys if not PurePosixPath(key).name.startswith(".")]
    checkpoints = [key for key in shown if key.endswith(INDEX) and key.removesuffix(INDEX) + DATA in shown]
    return checkpoints + [key for key in shown if key.endswith(".pb")]


def choose_graph(store: Store, graphs: Sequence[str], which: str) -> str:
    """The one that is "best", "last" or has that number. Of two with one number, it is the frozen graph."""
    matches = ((key, _NUMBERED.fullmatch(PurePosixPath(key).name)) for key in graphs)
    numbered = {int(match[1] or match[2]): key for key, match in matches if match}
    if len(graphs) == 1 and not numbered:
        return graphs[0]
    folders = {PurePosixPath(key).parent for key in numbered.values()}
    if len(folders) != 1:
        found = ", ".join(graphs[:5]) or "none"
        raise InputError(
            f"{store.location} should hold one model's .pb files or checkpoints, and holds: {found}."
        )
    if which in ("best", "last"):
        newest, number = numbered[max(numbered)], _recorded(store, folders.pop(), which)
        number = number or None  # graph 0 is from before training, and may stay the best for a while
        if number is not None and number not in numbered:
            log.warning(
                "Warning: %s has no model_%d.pb, its %s. Using %s.", store.location, number, which, newest
            )
        return newest if number is None else numbered.get(number, newest)
    if int(which) not in numbered:
        kept = ", ".join(map(str, sorted(numbered)))
        raise InputError(f"{store.location} has no checkpoint {which}. It has {kept}.")
    return numbered[int(which)]


def import_model(store: Store, key: str, content: bytes, source: str) -> Model:
    """From the `content` of `key`, which is a frozen graph or the index of a TensorFlow checkpoint."""
    metadata = _metadata(store, key, source)
    if not key.endswith(INDEX):
        from racecar_rl.policy.frozen.read import thaw  # TensorBoard is slow to import

        return thaw(content, metadata, source)
    if (data := store.get(key.removesuffix(INDEX) + DATA)) is None:
        raise InputError(f"{source} needs the file beside it whose name ends in {DATA}.")
    return model_of(read_bundle(content, data, policy_prefix(metadata), source), metadata, source)


def _metadata(store: Store, key: str, source: str) -> ModelMetadata:
    """That beside the file at `key`, or else one folder up, as in the car's archive."""
    for folder in PurePosixPath(key).parents[:2]:
        if (text := _text(store, folder / METADATA_FILE)) is not None:
            where = store.where(str(folder / METADATA_FILE))
            return parse_metadata(parse_json(text, where), where)
    raise InputError(f"{source} needs its {METADATA_FILE}, beside it or one folder up, to know its actions.")


def _recorded(store: Store, folder: PurePosixPath, which: str) -> int | None:
    """Models from before there was a ranking name one checkpoint, which serves as best and last."""
    key = folder / "deepracer_checkpoints.json"
    ranking = {} if (text := _text(store, key)) is None else parse_json(text, store.where(str(key)))
    ranked = ranking.get(f"{which}_checkpoint")
    records = (str(ranked), _text(store, folder / ".coach_checkpoint"), _text(store, folder / "checkpoint"))
    return next((int(match[1]) for each in records if (match := _CHECKPOINT.search(each or ""))), None)


def _text(store: Store, key: PurePosixPath) -> str | None:
    data, where = store.get(str(key)), store.where(str(key))
    if data is not None and len(data) > MEGABYTE:
        raise InputError(f"{where} is larger than the limit of 1 MB.")
    return None if data is None else decode(data, where)
