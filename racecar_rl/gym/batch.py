"""The races behind both environments."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from typing import Annotated, Any, Literal, NamedTuple

import numpy as np
from gymnasium.error import ResetNeeded
from pydantic import Field

from racecar_rl.console import log
from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.gym.spaces import Observer, action_space, decide
from racecar_rl.race.driving import Decision, side_by_side
from racecar_rl.race.env import RaceEnv, Steps
from racecar_rl.race.rewards.choose import make_reward, try_reward
from racecar_rl.race.rewards.footprint import Footprint
from racecar_rl.race.rewards.interface import Reward
from racecar_rl.race.rewards.survey import Survey
from racecar_rl.race.rivals import seen_by
from racecar_rl.race.state import snapshot
from racecar_rl.race.status import INCIDENTS, Status
from racecar_rl.settings.evaluation import MAX_RACERS
from racecar_rl.settings.keywords import flags_of
from racecar_rl.settings.objects import RACERS, ObjectOptions
from racecar_rl.settings.resolve import Resolved, resolve_training
from racecar_rl.settings.sensors import Observation
from racecar_rl.settings.text import MEGABYTE
from racecar_rl.settings.training import MAX_SEED, RewardOptions, StartOptions, TrainingSettings
from racecar_rl.settings.values import parse_value
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.choose import check_downloads, check_simulator, open_simulator
from racecar_rl.sim.interface import STEP_HZ, CarSpec, Simulator
from racecar_rl.track.load import load_track
from racecar_rl.training.job import training_rules

_OPTIONS = (
    *("track", "reward", "model_metadata", "randomise", "car", "simulator", "transfer"),
    *StartOptions.model_fields,
    *(name for name in RewardOptions.model_fields if name != "compile_reward"),
    *ObjectOptions.model_fields,
)
_Extras = tuple[Literal["pose", "params"], ...]
_FIRST_EPISODES = 10**6
"""A seed draws the first episode's number from below this."""
_Episode = Annotated[int, Field(ge=0, le=MAX_SEED)]
_Worlds = Annotated[int, Field(ge=1, le=BuiltinSimulator.max_worlds)]
_Cars = Annotated[int, Field(ge=2, le=MAX_RACERS)]
_STATUS_NAMES = np.array([status.trace_name for status in Status], object)
_IS_INCIDENT = np.isin(list(Status), INCIDENTS)


class Moment(NamedTuple):
    """Every world at one instant. Later steps leave it as it is."""

    steps: Steps
    readings: Observation


class Transition(NamedTuple):
    judged: Moment
    """What the actions answered. Where an episode ends, this is its final moment."""
    rewards: np.ndarray
    terminated: np.ndarray
    truncated: np.ndarray


class Worlds:
    """One car in each of several worlds. A world starts its next episode in the step that ends the last."""

    now: Moment

    def __init__(self, worlds: int, observation: str | Sequence[str], keywords: Mapping[str, object]) -> None:
        self.worlds: int = parse_value(worlds, _Worlds, "num_envs")
        self._observer = Observer(observation)
        self._extras = parse_value(keywords.get("info", ()), _Extras, "info")
        resolved = _resolve({name: value for name, value in keywords.items() if name != "info"})
        self._settings, self._metadata = resolved.settings, resolved.metadata
        self.tracks = [load_track(name) for name in self._settings.track]
        check_simulator(self._settings.simulator)
        check_downloads(self._settings.simulator, self._metadata.car, self.tracks)
        self.rules = training_rules(self._settings, self.tracks)
        trial = try_reward(self._settings, self._metadata, self.tracks, self.rules)
        for note in (*resolved.notes, *(trial.notes if trial else ())):
            log.warning("Note: %s", note)
        if trial and trial.cars and self.worlds > trial.cars:
            footprint = Footprint(trial.megabytes_per_copy * MEGABYTE, trial.import_seconds)
            footprint.require_room(self._settings.reward, self.worlds, len(self.tracks))
            copies = self.worlds * len(self.tracks)
            log.warning(
                f"Note: each car has its own copy of the reward for each track. Together they take "
                f"{copies * trial.megabytes_per_copy:,.0f} MB, and {copies * trial.import_seconds:,.0f} s to "
                f"import after each seeded reset. racecar train would drive {trial.cars} cars."
            )
        self.observation_space = self._observer.space
        self.action_space = action_space(self._metadata.actions)
        self._reward: Reward | None = None
        self._opened = ExitStack()
        if "params" in self._extras:
            unique = self._settings.waypoints == "unique"
            numbered = [track.without_repeats() if unique else track for track in self.tracks]
            self._survey = Survey(numbered, self._settings.first_step)

    def reset(self, random: np.random.Generator, is_seeded: bool, options: Mapping[str, Any] | None) -> None:
        """Go on to new episodes. After a seed, nothing of the past remains."""
        episode = _chosen_episode(options or {})
        if is_seeded or self._reward is None:
            self._build(seed=int(random.integers(MAX_SEED)))
            first = int(random.integers(_FIRST_EPISODES))
        else:
            first = int(self._race.worlds["episode"].max()) + 1
        self._race.reset(first if episode is None else episode)
        self._settle()

    def step(self, actions: np.ndarray) -> Transition:
        if self._reward is None:
            raise ResetNeeded("Call reset() before step().")
        decision = decide(self._metadata.actions, actions, self.worlds)
        judged = Moment(self._drive(decision), self.now.readings)
        self._settle()
        rows, objects = judged.steps
        rewards = self._reward(Steps(rows[None], objects[None]))[0, :, 0]
        if output := self._reward.take_output():
            print(output, end="")
        ended, incident = rows["done"][:, 0] & rows["driven"][:, 0], _IS_INCIDENT[rows["status"][:, 0]]
        return Transition(judged, rewards, ended & incident, ended & ~incident)

    def observe(self, moment: Moment) -> Any:
        return self._observer(self._race.courses, *moment)

    def infos(self, moment: Moment, scored: Moment | None = None) -> dict[str, np.ndarray]:
        """`scored` is the step whose rewards were just given. Before the first, there are no params."""
        rows = moment.steps.rows[:, 0]
        infos = {
            "status": _STATUS_NAMES[rows["status"]],
            "progress": rows["progress"].copy(),
            "seconds": rows["steps"] / STEP_HZ,
        }
        if "pose" in self._extras:
            infos |= {name: rows[name].copy() for name in ("x", "y", "yaw")}
        if "params" in self._extras and scored:
            calls = self._survey.calls(*scored.steps, np.arange(self.worlds))
            infos["params"] = np.array([*calls.params(self._survey.lines)], object)
        return infos

    def close(self) -> None:
        self._opened.close()
        if self._reward is not None:
            self._reward.close()
        self._reward = None

    def _build(self, seed: int) -> None:
        self.close()
        rules = replace(self.rules, seed=seed)
        simulator: Simulator = BuiltinSimulator()  # which has nothing to close, and so can be copied
        if self._settings.simulator != "builtin":
            simulator = self._opened.enter_context(open_simulator(self._settings.simulator))
        worlds, cars = self._layout()
        if worlds > simulator.max_worlds:
            raise InputError(f"num_envs cannot be {worlds}: this simulator has {simulator.max_worlds}.")
        simulator.unpause()
        grid = [CarSpec(self._metadata.car, self._observer.sensors, colour) for colour in CAR_RGB][:cars]
        self._race = RaceEnv(simulator, "gymnasium", self.tracks, rules, worlds, grid)
        self._reward = make_reward(self._settings, self.tracks, rules)

    def _settle(self) -> None:
        """An agent's every action should act."""
        race = self._race
        race.skip_preparation()
        self.now = self._moment(Steps(snapshot(race.racers), snapshot(race.objects)))

    def _layout(self) -> tuple[int, int]:
        """The worlds that are simulated, and the cars in each."""
        return self.worlds, 1

    def _drive(self, decision: Decision) -> Steps:
        return self._race.step(*side_by_side([decision]))

    def _moment(self, steps: Steps) -> Moment:
        return Moment(steps, self._race.observations[0])


class Grid(Worlds):
    """Several cars in one world. Each is shown as a world of its own, in which the others are bots."""

    def __init__(self, cars: int, observation: str | Sequence[str], keywords: Mapping[str, object]) -> None:
        super().__init__(parse_value(cars, _Cars, "cars"), observation, keywords)

    def _layout(self) -> tuple[int, int]:
        return 1, self.worlds

    def _drive(self, decision: Decision) -> Steps:
        controls, numbers = side_by_side([decision])
        return self._by_car(self._race.step(controls.swapaxes(0, 1), numbers.T))

    def _moment(self, steps: Steps) -> Moment:
        seen = self._race.observations
        return Moment(self._by_car(steps), {key: np.concatenate([x[key] for x in seen]) for key in seen[0]})

    def _by_car(self, steps: Steps) -> Steps:
        views = (seen_by(self._race.courses, steps, car) for car in range(self.worlds))
        return Steps(*map(np.concatenate, zip(*views, strict=True)))


def _chosen_episode(options: Mapping[str, Any]) -> int | None:
    for name in options.keys() - {"episode"}:
        raise InputError(f"reset() has no option called {name}. Its only option is episode.")
    return parse_value(options["episode"], _Episode, "episode") if options else None


def _resolve(keywords: Mapping[str, object]) -> Resolved[TrainingSettings]:
    for name in keywords:
        if name == "seed":
            raise InputError("An environment takes its seed from reset(seed=...).")
        if name not in _OPTIONS:
            raise InputError(f"An environment has no option called {name}.{_hint(name)}")
    # Steps are scored one at a time, which seldom pays for a second process.
    resolved = resolve_training({"reward_processes": 1, "transfer": False, **flags_of(keywords)})
    if (race_type := resolved.settings.race_type) in RACERS:
        raise InputError(
            f"For several agents, use racecar_rl.gym.parallel.parallel_env(cars=N), not {race_type}."
        )
    return resolved


def _hint(name: str) -> str:
    if name in TrainingSettings.model_fields:
        return " It belongs to racecar train."
    return did_you_mean(name, (*_OPTIONS, "observation", "info", "render_mode"))
