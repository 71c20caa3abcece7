"""One car's copy of a reward file."""

import builtins
import logging
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from types import ModuleType
from typing import Any

import numpy as np

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.race.rewards.host.clock import Clock
from racecar_rl.race.rewards.host.program import Program
from racecar_rl.race.rewards.params import Params

NAME = "reward_function"
"""Of the function, and of its module whatever the file is called."""


class Instance:
    """Has its own modules, clock, loggers and random streams, so it cannot tell who shares its process."""

    def __init__(self, program: Program, seed: str) -> None:
        self.clock = Clock()
        self.function: Callable[[Params], Any] | None = None
        self._program, self._stand_ins = program, self.clock.modules()
        self._builtins = vars(builtins) | {"__import__": self._import}
        self._modules: dict[str, ModuleType] = {}
        self._loggers = logging.Manager(logging.RootLogger(logging.WARNING))
        stream = random.Random(seed)
        self._numpy_stream = np.random.MT19937(stream.getrandbits(128))
        self._random_state = stream.getstate()

    @contextmanager
    def active(self) -> Iterator[None]:
        """Put what belongs to this instance in the places where Python looks for it."""
        self._program.builtins = self._builtins
        sys.modules.update(self._modules)
        logging.root = logging.Logger.root = self._loggers.root
        logging.Logger.manager = self._loggers
        np.random.set_bit_generator(self._numpy_stream)  # type: ignore[attr-defined]
        random.setstate(self._random_state)
        try:
            yield
        finally:
            self._random_state = random.getstate()
            names = self._program.module_names & sys.modules.keys()
            self._modules = {name: sys.modules.pop(name) for name in names}

    def load(self) -> Callable[[Params], Any]:
        """Import the file, while active."""
        module = sys.modules[NAME] = ModuleType(NAME)
        module.__file__ = str(self._program.path)
        self._program.module_names.add(NAME)
        self._program.run(module)
        function = vars(module).get(NAME)
        if not callable(function):
            others = (name for name, value in vars(module).items() if callable(value))
            hint = did_you_mean(NAME, others).replace("Did you mean", "Is that the one called")
            raise InputError(f"It defines no function {NAME}(params).{hint}")
        self.function = function
        return function

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level == 0 and name in self._stand_ins:
            return self._stand_ins[name]
        return __import__(name, globals, locals, fromlist, level)
