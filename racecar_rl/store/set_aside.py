"""Keeps the files that a resumed run would otherwise delete or write over."""

import itertools
import logging
from pathlib import PurePosixPath

from racecar_rl.store.interface import Store

SET_ASIDE = "model/set-aside"

log = logging.getLogger(__name__)


def copy_aside(store: Store, key: str) -> None:
    """A missing or empty file needs no copy, and nor does one that has been copied before."""
    if not (data := store.get(key)):
        return
    places = (f"{SET_ASIDE}/{count}/{PurePosixPath(key).name}" for count in itertools.count(1))
    place = next(place for place in places if store.get(place) in (None, data))
    if store.get(place) is None:
        store.put(place, data)
        log.warning("Note: %s is kept as %s.", key, store.where(place))


def move_aside(store: Store, key: str) -> None:
    copy_aside(store, key)
    store.delete(key)
