"""An object on a Ray actor of its own. The pool's caller and its workers each call it directly."""

import pickle
from collections.abc import Callable
from typing import Any

from racecar_rl.errors import RacecarError
from racecar_rl.parallel.transport import Job, Worker, encode

Send = Callable[[str, bytes], bytes]
"""From the object's name and an encoded job to the encoded reply."""


class Hosted:
    """Made by `RayActors.host`. A job's argument may hold one. The object answers one call at a time."""

    def __init__(self, name: str, send: Send) -> None:
        self._name = name
        self._send = send

    def call(self, method: str, *arguments: Any) -> Any:
        reply = pickle.loads(self._send(self._name, encode(Job(_invoke, (method, *arguments)))))
        if reply.traceback:
            raise RacecarError(f"The {self._name} failed:\n{reply.traceback.rstrip()}")
        return reply.result

    def __reduce__(self) -> tuple[Any, ...]:
        return _in_worker, (self._name,)


def _invoke(host: Worker, method: str, *arguments: Any) -> Any:
    return getattr(host.state["object"], method)(*arguments)


def _in_worker(name: str) -> Hosted:
    from racecar_rl.parallel.ray_driver import call_from_worker  # imports Ray

    return Hosted(name, call_from_worker)
