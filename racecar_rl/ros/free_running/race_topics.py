"""A race's laps, incidents and standings, as topics and in the log."""

import math
import time
from typing import Any

from rclpy.duration import Duration

import racecar_rl.msg as msg
from racecar_rl.console import PEER_TIMEOUT, QUIET_SECONDS, log
from racecar_rl.errors import RacecarError
from racecar_rl.evaluation.live_race import LiveRace
from racecar_rl.kernels import Record
from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.ros import names
from racecar_rl.ros.free_running.geometry import now
from racecar_rl.ros.node import RacecarNode
from racecar_rl.sim.interface import STEP_HZ

DEPTH = 100


class RaceTopics:
    def __init__(self, node: RacecarNode, race: LiveRace) -> None:
        self._race, self._drive = race, race.drive
        self._laps = node.create_publisher(msg.Lap, names.LAPS, DEPTH)
        self._incidents = node.create_publisher(msg.Incident, names.INCIDENTS, DEPTH)
        self._standings = node.create_publisher(msg.Standings, names.STANDINGS, DEPTH)
        self._waiting_since = time.monotonic()
        self._reminded_at = -math.inf

    def publish(self) -> None:
        """Once after each step."""
        if self._drive.race_steps:
            self._waiting_since = time.monotonic()
            self._publish_events()
        else:
            self._wait()
        if self._standings.get_subscription_count():
            self._standings.publish(self._table())

    def flush(self) -> None:
        """Wait for the last messages to be heard, since the node is about to exit."""
        for publisher in (self._laps, self._incidents, self._standings):
            publisher.wait_for_all_acked(Duration(seconds=2))

    def _wait(self) -> None:
        cars, moment = " and ".join(self._drive.driverless), time.monotonic()
        if cars and moment - self._waiting_since > PEER_TIMEOUT:
            raise RacecarError(f"Gave up after {PEER_TIMEOUT:g} s of waiting for commands for {cars}.")
        if cars and moment - self._reminded_at > QUIET_SECONDS:
            log.info("The race starts when every car is being driven. Waiting for commands for %s.", cars)
            self._reminded_at = moment

    def _publish_events(self) -> None:
        if self._drive.race_steps == 1:
            log.info("The race has started.")
        for car, row in enumerate(self._drive.judged.rows[-1]):
            if row["status"] in INCIDENTS:
                self._publish_incident(car, row)
            if (row["lap_done"] or row["done"]) and row["status"] != Status.PARK:
                self._publish_lap(car)

    def _publish_incident(self, car: int, row: Record) -> None:
        status, seconds = Status(row["status"]), int(row["pause_steps"]) / STEP_HZ
        resets_before = self._drive.judged.rows["resets"][-2, car]  # the first step is spent preparing
        log.info("%s: %s.", self._race.card.entries[car].name, status.label.lower())
        self._incidents.publish(
            msg.Incident(
                stamp=now(self._drive),
                car=self._drive.cars[car].name,
                kind=status.trace_name,
                lap=int(row["lap"]) + 1,
                x=float(row["x"]),
                y=float(row["y"]),
                penalty_seconds=seconds,
                retired=bool(row["resets"] == resets_before),
            )
        )

    def _publish_lap(self, car: int) -> None:
        lap = self._race.laps(car)[-1]
        outcome = f"in {lap.seconds:.3f} s" if lap.complete else f"ended at {lap.progress:.0f} %"
        log.info("%s: lap %d %s.", self._race.card.entries[car].name, lap.trial, outcome)
        self._laps.publish(
            msg.Lap(
                stamp=now(self._drive),
                car=self._drive.cars[car].name,
                lap=lap.trial,
                complete=lap.complete,
                progress=lap.progress,
                seconds=lap.seconds,
                penalty_seconds=lap.penalty_seconds,
                incidents=lap.incidents,
            )
        )

    def _table(self) -> Any:
        drive, card = self._drive, self._race.card
        cars = [
            msg.Standing(car=car.name, name=entry.name, position=place, best_lap_seconds=math.nan)
            for place, (car, entry) in enumerate(zip(drive.cars, card.entries, strict=True), 1)
        ]
        table = msg.Standings(stamp=now(drive), state=msg.Standings.WAITING, laps=card.settings.trials)
        if drive.race_steps:
            table.state = msg.Standings.FINISHED if drive.finished else msg.Standings.RACING
            for car, row, (position, summary) in zip(
                cars, drive.judged.rows[-1], self._race.standings(), strict=True
            ):
                car.position = position
                car.laps = summary.completed
                car.progress = float(row["progress"])
                car.seconds = summary.total_seconds
                car.best_lap_seconds = summary.best_lap_seconds or math.nan
                car.penalty_seconds = summary.penalty_seconds
                car.incidents = summary.incidents
                car.done = bool(row["done"])
        table.cars = sorted(cars, key=lambda car: car.position)
        return table
