"""One car's copy of a reward file."""

import builtins
import importlib
import logging
import os
import random
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any, NamedTuple

import numpy as np

from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.race.rewards.host.clock import Clock
from racecar_rl.race.rewards.host.program import Program
from racecar_rl.race.rewards.host.snapshot import (
    Definitions,
    definitions_in,
    restore_variables,
    save_variables,
)
from racecar_rl.race.rewards.params import Params

NAME = "reward_function"
"""Of the function, and of its module whatever the file is called."""


class SavedInstance(NamedTuple):
    modules: list[str]
    variables: bytes
    clock: dict[str, float]
    random_state: Any
    numpy_state: Any


class Instance:
    """Has its own modules, clock, loggers and random streams, so it cannot tell who shares its process."""

    def __init__(self, program: Program, seed: str, parameters: dict[str, Any], generation: int = 0) -> None:
        """`parameters` are those of training_params.yaml, with this car's own track as WORLD_NAME."""
        self.generation = generation
        self.clock = Clock()
        self.function: Callable[[Params], Any] | None = None
        self._program, self._stand_ins = program, self.clock.modules()
        self._parameters = parameters
        vars(self._stand_ins["rospy"]).update(get_param=self._get_param, has_param=self._has_param)
        self._definitions: Definitions = {}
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
        self._program.on_import = self._record_definitions
        os.environ["WORLD_NAME"] = self._parameters["WORLD_NAME"]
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
        module, package = ModuleType(NAME), self._program.package
        module.__file__ = str(self._program.path)
        module.__package__ = package
        module.__spec__ = ModuleSpec(f"{package}.{self._program.path.stem.replace('.', '_')}", None)
        for name in (NAME, module.__spec__.name):  # a helper may import it in turn
            sys.modules[name] = module
            self._program.module_names.add(name)
        self._program.run(module)
        function = vars(module).get(NAME)
        if not callable(function):
            others = (name for name, value in vars(module).items() if callable(value))
            hint = did_you_mean(NAME, others).replace("Did you mean", "Is that the one called")
            raise InputError(f"It defines no function {NAME}(params).{hint}")
        self.function = function
        return function

    def save(self) -> SavedInstance:
        with self.active():
            variables = save_variables(self._definitions)
        modules = list(dict.fromkeys(name for name, _ in self._definitions))
        streams = self._random_state, self._numpy_stream.state
        return SavedInstance(modules, variables, vars(self.clock), *streams)

    def restore(self, saved: SavedInstance) -> None:
        with self.active():
            self.load()
            for name in saved.modules:  # some are imported only by a call
                importlib.import_module(name)
            restore_variables(self._definitions, saved.variables)
        vars(self.clock).update(saved.clock)
        self._random_state, self._numpy_stream.state = saved.random_state, saved.numpy_state

    def discard(self) -> None:
        """Free what it keeps now, since its modules and their functions refer to each other."""
        for module in self._modules.values():
            vars(module).clear()

    def _record_definitions(self, module: ModuleType) -> None:
        self._definitions |= definitions_in(module, self._program.module_names)

    def _has_param(self, name: str) -> bool:
        return name.lstrip("/") in self._parameters

    def _get_param(self, param_name: str, default: Any = KeyError) -> Any:
        if default is KeyError or self._has_param(param_name):
            return self._parameters[param_name.lstrip("/")]
        return default

    def _import(
        self, name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0
    ) -> ModuleType:
        if level == 0 and name in self._stand_ins:
            return self._stand_ins[name]
        return __import__(name, globals, locals, fromlist, level)
