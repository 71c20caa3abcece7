"""When the world steps: by the wall clock while it plays, and on request while it is paused."""

import time
from collections.abc import Callable, Collection
from enum import IntEnum

from rclpy.clock import Clock, ClockType
from rclpy.task import Future

from racecar_rl.race.free_drive import Car
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim.interface import STEP_HZ, Simulator

PATIENCE_SECONDS = 1.0
"""How long a step waits for a late command, if it waits at all."""
REQUESTED_STEP_SECONDS = 0.001
"""Between the steps of a request, so that commands and other calls are heard."""


class State(IntEnum):
    """Numbered as in simulation_interfaces."""

    STOPPED = 0
    PLAYING = 1
    PAUSED = 2
    QUITTING = 3


class Playback:
    """A ROS timer drops the ticks that it misses, so a busy machine slows time and never rushes it."""

    def __init__(
        self,
        node: RacecarNode,
        simulator: Simulator,
        step: Callable[[], None],
        real_time_factor: float,
        awaited: Collection[Car],
    ) -> None:
        """A step waits for the next command of each `awaited` car that is being driven."""
        self._node = node
        self._simulator = simulator
        self._step = step
        self._awaited = awaited
        self._stepped_at = 0.0
        self._steps_left = 0
        self._request = Future()
        wall_clock = Clock(clock_type=ClockType.STEADY_TIME)
        self._play_timer, self._request_timer = (
            node.create_timer(period, self._tick, clock=wall_clock, autostart=False)
            for period in (1 / (STEP_HZ * real_time_factor), REQUESTED_STEP_SECONDS)
        )
        self.state = State.STOPPED
        self.change(State.PLAYING)

    @property
    def stepping(self) -> bool:
        """Whether requested steps are under way."""
        return not self._request_timer.is_canceled()

    def change(self, state: State) -> None:
        """This ends any requested steps. Nothing follows QUITTING."""
        if self.state in (state, State.QUITTING):
            return
        self.state = state
        if self.stepping:
            self._end_request()
        if state is State.PLAYING:
            self._simulator.unpause()
            self._play_timer.reset()
        else:
            self._play_timer.cancel()
            self._simulator.pause()

    async def advance(self, steps: int) -> int:
        """Take steps while paused and not `stepping`. Returns how many were left when the state changed."""
        if not steps:
            return 0
        self._steps_left, self._request = steps, Future()
        self._stepped_at = time.monotonic()
        self._simulator.unpause()
        self._request_timer.reset()
        return await self._request

    def _tick(self) -> None:
        if self.state is not State.PLAYING and not self.stepping:
            return  # the timer was already due when it was cancelled
        answered = all(car.joints.answered for car in self._awaited)
        if answered or time.monotonic() - self._stepped_at >= PATIENCE_SECONDS:
            self._steps_left = max(self._steps_left - 1, 0)
            self._step()
            self._stepped_at = time.monotonic()
            if self.stepping and not self._steps_left:
                self._end_request()

    def _end_request(self) -> None:
        self._request_timer.cancel()
        self._simulator.pause()
        self._request.set_result(self._steps_left)
        self._node.wake()
