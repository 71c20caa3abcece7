"""Someone else's reward_function.py as a batched reward. It runs in Monty, a Python without any access.

Monty is a separate interpreter in a process of its own. It is given no file, variable or function of ours.
"""

import ast
import operator
import time
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
from pydantic_monty import (
    CollectString,
    Monty,
    MontyError,
    MontyRuntimeError,
    MontySyntaxError,
    ResourceLimits,
)

from racecar_rl.errors import did_you_mean
from racecar_rl.race.env import Steps
from racecar_rl.race.rewards.footprint import Footprint
from racecar_rl.race.rewards.host.faults import MAX_REWARD, Fault, not_a_reward
from racecar_rl.race.rewards.interface import RewardError
from racecar_rl.race.rewards.params import KEYS
from racecar_rl.race.rewards.user import Share, UserReward, import_error
from racecar_rl.settings.text import MEGABYTE
from racecar_rl.settings.training import RewardOptions
from racecar_rl.track.track import Track

MAX_SOURCE = 256 * 1024
"""Characters."""
MAX_MEMORY = 128 * MEGABYTE
MAX_OUTPUT = MEGABYTE
"""Bytes, for one batch of calls."""
BATCH_CALLS, BATCH_SECONDS = 512, 5.0
KEPT_OUTPUT = 20_000
"""Characters, from the start of the run."""

_LIMITS: ResourceLimits = {"max_feed_duration_secs": BATCH_SECONDS, "max_memory": MAX_MEMORY}
_HOST = """
functions, rewards = {{}}, []

def load(key):
    names = {{"__name__": "reward_function"}}
    exec(source, names)
    functions[key] = names["reward_function"]

def score(batch):
    rewards.clear()
    for key, rows in batch:
        if key not in functions:
            load(key)
        function = functions[key]
        for row in rows:
            result = function({{{params}}})
            try:
                rewards.append(float(result))
            except Exception:
                rewards.append(result if result is None else repr(result)[:60])
    return rewards
"""
"""Runs inside the sandbox. Each car has a copy of the file, with globals of its own."""
_MODULES = "math, random, statistics, itertools, functools, collections and bisect"


class SandboxReward(UserReward):
    def __init__(self, path: Path, tracks: Sequence[Track], options: RewardOptions, seed: int = 0) -> None:
        super().__init__(path, tracks, options)
        self._keys = self._keys_used()
        self._room_for_output = KEPT_OUTPUT
        values = (
            f"{key!r}: lines[row[{k}]].copy()" if key == "waypoints" else f"{key!r}: row[{k}]"
            for k, key in enumerate(self._keys)
        )
        with ExitStack() as opened:
            pool = opened.enter_context(Monty(request_timeout=3 * BATCH_SECONDS, max_checkouts_per_worker=1))
            self._session = opened.enter_context(
                pool.checkout(
                    limits=_LIMITS,
                    os_policy={"datetime": "call_host", "sleep": "zero", "random_start": {"seed": seed}},
                )
            )
            lines = [line.waypoints for line in self._survey.lines] if "waypoints" in self._keys else []
            inputs = {"source": self.source, "lines": lines}
            self._session.feed_run(_HOST.format(params=", ".join(values)), inputs=inputs)
            self._opened = opened.pop_all()

    def measure(self, steps: Steps | None) -> Footprint:
        """All copies share one limit on memory, so their number needs none."""
        try:
            self._feed("load('measure')")
        except MontyError as error:
            raise import_error(self._fault(error)) from None
        return Footprint()

    def user_files(self) -> dict[str, Path]:
        return {}

    def __call__(self, steps: Steps, scene: str = "training") -> np.ndarray:
        rewards = np.zeros(steps.rows.shape)
        share, done = self._share(steps, scene, np.flatnonzero(steps.rows["driven"])), 0
        for batch in self._batches(share):
            count, began = sum(len(rows) for _, rows in batch), time.perf_counter()
            try:
                results = self._feed("score(batch)", batch=batch)
            except MontyError as error:
                fault, made = self._fault(error), self._calls_made(error)
                if made is None:
                    raise RewardError(fault.message, {}, fault.exception) from None
                raise self._error(steps, share, fault._replace(call=done + min(made, count - 1))) from None
            self.seconds += time.perf_counter() - began
            values = np.array([result if isinstance(result, float) else np.nan for result in results])
            if not (is_reward := np.abs(values) <= MAX_REWARD).all():
                call = int(is_reward.argmin())
                fault = Fault(f"{self.path}: {not_a_reward(results[call])}", call=done + call)
                raise self._error(steps, share, fault)
            rewards.flat[share.chosen[done : done + count]] = values
            done += count
        return rewards

    def close(self) -> None:
        self._opened.close()

    def _keys_used(self) -> list[str]:
        """Sending a value costs more than most rewards do, so keys that cannot be read stay behind."""
        if len(self.source) > MAX_SOURCE:
            raise RewardError(f"{self.path} is longer than the sandbox's limit of {MAX_SOURCE:,} characters.")
        try:
            module = ast.parse(self.source)
        except SyntaxError as error:
            cause = f"{type(error).__name__}: {error.msg}"
            raise RewardError(self._report(error.lineno, cause), {}, type(error).__name__) from None
        except (RecursionError, MemoryError, ValueError):
            raise RewardError(f"{self.path} cannot be read as Python. Is it nested too deeply?") from None
        return keys_read(module)

    def _batches(self, share: Share) -> Iterator[list[tuple[str, list[tuple[Any, ...]]]]]:
        """Each is a list of cars, with the values for each car's calls."""
        pick = operator.itemgetter(*self._keys, "steps", "steps")  # which always gives a tuple
        courses = share.calls.cars["course"].tolist()

        def rows() -> Iterator[tuple[Any, ...]]:
            for params, course in zip(share.calls.params(self._survey.lines), courses, strict=True):
                params["waypoints"] = course
                yield pick(params)[:-2]

        stream, batch, room = rows(), [], BATCH_CALLS
        for turn in share.turns:
            left = turn.calls
            while left:
                count = min(left, room)
                batch.append((repr(turn[:3]), list(islice(stream, count))))
                left, room = left - count, room - count
                if not room:
                    yield batch
                    batch, room = [], BATCH_CALLS
        if batch:
            yield batch

    def _feed(self, code: str, **inputs: Any) -> Any:
        printed = CollectString(MAX_OUTPUT)
        try:
            return self._session.feed_run(code, inputs=inputs, print_callback=printed)
        finally:
            if kept := printed.output[: self._room_for_output]:
                self._output.append(kept)
                self._room_for_output -= len(kept)

    def _calls_made(self, error: MontyError) -> int | None:
        """Of the batch that failed. A sandbox that has met a limit cannot be asked."""
        if not isinstance(error, MontyRuntimeError) or isinstance(
            error.exception(), TimeoutError | MemoryError
        ):
            return None
        return self._session.feed_run("len(rewards)")

    def _fault(self, error: MontyError) -> Fault:
        if not isinstance(error, MontyRuntimeError | MontySyntaxError):
            cause = "It took too much time or memory, so it was stopped. Does it make a huge number?"
            return Fault(f"{self.path}: {cause}")
        lines = [frame.line for frame in error.traceback() if frame.filename == "<string>"]
        exception = error.exception()
        if not lines and isinstance(exception, KeyError):
            return Fault(f"{self.path}: It defines no function reward_function(params).")
        return Fault(
            self._report(lines[-1] if lines else None, _explained(exception)), type(exception).__name__
        )

    def _report(self, line: int | None, cause: str) -> str:
        text = self.source.splitlines()[line - 1 : line] if line else []
        place = f"{self.path}, line {line}" if line else str(self.path)
        return "\n    ".join([f"{place}: {cause}", *(each.strip()[:500] for each in text)])


def keys_read(module: ast.Module) -> list[str]:
    """All of them, unless the one reward_function uses its argument only as in params["speed"]."""
    nodes = list(ast.walk(module))
    names = [node.id for node in nodes if isinstance(node, ast.Name)]
    match [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name == "reward_function"]:
        case [ast.FunctionDef(_, ast.arguments(args=[ast.arg(argument)]), _, [])]:
            keys = [
                node.slice.value
                for node in nodes
                if isinstance(node, ast.Subscript)
                and isinstance(node.slice, ast.Constant)
                and getattr(node.value, "id", None) == argument
            ]
            is_plain = not {"reward_function", "eval", "exec", "locals", "vars"} & {*names}
            if is_plain and len(keys) == names.count(argument):
                return [key for key in KEYS if key in keys]
    return list(KEYS)


def _explained(error: BaseException) -> str:
    """In words for a beginner, where the sandbox is the cause."""
    text = str(error)[:500]
    plain = f"{type(error).__name__}: {text}".removesuffix(": ")
    match error:
        case TimeoutError():
            return "It took too long, so it was stopped. Is there a loop that never ends?"
        case MemoryError() if str(MAX_OUTPUT) in text:
            return "It printed too much, so it was stopped. Print less, or only now and then."
        case MemoryError():
            return "It used too much memory, so it was stopped. Does a list or a text keep growing?"
        case RecursionError():
            return "A function keeps calling itself, so it was stopped."
        case ImportError():
            return f"{plain}. A reward runs in a sandbox here. It can import {_MODULES}."
        case PermissionError():
            return "A reward runs in a sandbox here, so it cannot open files. Put the numbers in the code."
        case RuntimeError() if "time" in text.partition(" ")[0] or "date" in text.partition(" ")[0]:
            return "A reward runs in a sandbox here, without a clock. params['sim_time'] is the car's time."
        case NotImplementedError():
            return f"The sandbox runs only part of Python. {text.rstrip('.')}. Write this in a plainer way."
        case RuntimeError() if "not supported" in text:
            return f"A reward runs in a sandbox here, and cannot see the computer: {text}."
        case KeyError():
            return f"{plain}.{did_you_mean(text.strip(chr(39)), KEYS)}"
    return plain
