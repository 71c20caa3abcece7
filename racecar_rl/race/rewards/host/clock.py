"""Simulated time, and the stand-ins for the modules that tell it."""

import datetime
import time
from types import ModuleType
from typing import Any

EPOCH = 1_700_000_000
"""The Unix time at which every car's clock starts."""

_TICK = 1e-6


class Clock:
    """Follows one car. Each reading is a little later than the last, so no difference of two is zero."""

    def __init__(self) -> None:
        self.step_time = 0.0
        self._last_reading = 0.0

    def read(self) -> float:
        self._last_reading = max(self.step_time, self._last_reading + _TICK)
        return self._last_reading

    def modules(self) -> dict[str, ModuleType]:
        """What a reward file gets when it imports these names."""

        def unix() -> float:
            return EPOCH + self.read()

        class Datetime(datetime.datetime):
            @classmethod
            def now(cls, tz: datetime.tzinfo | None = None) -> Any:
                return cls.fromtimestamp(unix(), tz)

            @classmethod
            def utcnow(cls) -> Any:
                return cls.now(datetime.UTC).replace(tzinfo=None)

            @classmethod
            def today(cls) -> Any:
                return cls.now()

        def sleep(seconds: float) -> None:
            pass

        clocks = {"time": unix, "monotonic": self.read, "perf_counter": self.read}
        in_ns = {f"{name}_ns": lambda read=read: round(read() * 1e9) for name, read in clocks.items()}
        logs = dict.fromkeys(("logdebug", "loginfo", "logwarn", "logerr"), _log)
        return {
            "time": _module("time", vars(time) | clocks | in_ns | {"sleep": sleep}),
            "datetime": _module("datetime", vars(datetime) | {"datetime": Datetime}),
            "rospy": _module("rospy", {"get_time": self.read, "sleep": sleep, **logs}),
        }


def _log(message: object, *arguments: object) -> None:
    print(str(message) % arguments if arguments else message)


def _module(name: str, contents: dict[str, Any]) -> ModuleType:
    module = ModuleType(name)
    vars(module).update(contents)
    return module
