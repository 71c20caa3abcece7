"""Each launch file's arguments and nodes, as plain data, for `racecar launch` and `ros2 launch`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import PurePath

from racecar_rl.algorithms.registry import traits_of
from racecar_rl.errors import InputError, did_you_mean
from racecar_rl.settings.buckets import storage_flags
from racecar_rl.settings.evaluation import EvaluationSettings, grid_size
from racecar_rl.settings.option import Options, describe
from racecar_rl.settings.resolve import (
    resolve_evaluation,
    resolve_locations,
    resolve_simulation,
    resolve_training,
)
from racecar_rl.settings.simulation import ModelChoice, SimulationSettings
from racecar_rl.settings.storage import S3Options
from racecar_rl.settings.training import TrainingSettings
from racecar_rl.settings.values import is_pair, item_type
from racecar_rl.settings.world import WorldOptions
from racecar_rl.sim.choose import check_simulator

ONLY_WITHOUT_ROS = "device cuda is for `racecar train`, where driving and learning share a process."


@dataclass(frozen=True)
class NodePlan:
    executable: str
    parameters: dict[str, str] = field(default_factory=dict)
    leads: bool = False
    """The job is over when this node exits. Any other's exit ends it only if that is a failure."""
    namespace: str = ""


@dataclass(frozen=True)
class LaunchFile:
    settings: type[Options]
    nodes: Callable[[dict[str, str]], list[NodePlan]]
    defaults: Mapping[str, str] = field(default_factory=dict)
    """Those that differ from the command line's."""
    own_domain: bool = True

    def arguments(self) -> dict[str, str]:
        """Each one's description. An argument left empty is not given, so that a file can still set it."""
        described = {}
        for option in describe(self.settings):
            default = self.defaults.get(option.name, option.default)
            choices = f" One of: {', '.join(option.choices)}." if option.choices else ""
            described[option.name] = (
                option.description + choices + (f" Default: {default}." if default else "")
            )
        return described

    def read(self, words: Sequence[str]) -> dict[str, str]:
        """The values of `name:=value` words. As with flags, only a list may be repeated, which adds to it."""
        options = {option.name: option for option in describe(self.settings)}
        given: dict[str, str] = {}
        for word in words:
            name, sign, value = word.partition(":=")
            if not sign:
                raise InputError(f"{word} is not a launch argument. Write it as name:=value.")
            if name not in options:
                raise InputError(f"There is no launch argument called {name}.{did_you_mean(name, options)}")
            if name not in given:
                given[name] = value
            elif item := item_type(options[name].kind):
                given[name] += (";" if is_pair(item) else ",") + value
            else:
                raise InputError(
                    f"{name} is given more than once, as {given[name]!r} and {value!r}. It takes one value."
                )
        return given

    def plan(self, given: Mapping[str, str]) -> list[NodePlan]:
        return self.nodes({**self.defaults, **{name: value for name, value in given.items() if value}})


def _simulator(settings: WorldOptions) -> NodePlan:
    check_simulator(settings.simulator)  # or the other nodes would have begun to write
    return NodePlan("simulator", {"simulator": settings.simulator})


def _training(given: dict[str, str]) -> list[NodePlan]:
    asked = resolve_locations(given).settings
    if asked.ray:
        raise InputError("ray is for `racecar train`. Here the workers are ROS 2 nodes.")
    storage = storage_flags(asked)
    if asked.resume or asked.parent or asked.storage == "s3":
        from racecar_rl.training.plan import settings_in_force  # slow to import

        settings = settings_in_force(given)
    else:
        settings = resolve_training(given).settings
    if settings.device == "cuda":
        raise InputError(ONLY_WITHOUT_ROS)
    simulator = _simulator(settings)
    if not traits_of(settings.algorithm).model_free:
        return [simulator, NodePlan("training_worker", given, leads=True), NodePlan("mp4_recorder", storage)]
    further = [
        replace(node, namespace=f"worker_{k}")
        for k in range(1, settings.workers)
        for node in (simulator, NodePlan("rollout_worker", storage | {"worker": str(k)}))
    ]
    return [
        simulator,
        NodePlan("training_worker", given),
        NodePlan("rollout_worker", storage, leads=True),
        NodePlan("mp4_recorder", storage),
        *further,
    ]


def _evaluation(given: dict[str, str]) -> list[NodePlan]:
    settings = resolve_evaluation(given).settings
    return [
        _simulator(settings),
        NodePlan("evaluation_worker", given | {"deepracer_defaults": "false"}, leads=True),
        NodePlan("mp4_recorder", storage_flags(settings) | {"cars": str(grid_size(settings))}),
    ]


def _simulation(given: dict[str, str]) -> list[NodePlan]:
    from racecar_rl.evaluation.practice import plan_practice  # slow to import, and only this file needs it

    practice = plan_practice(resolve_simulation(given))  # or both nodes would refuse the same bad model
    nodes = [NodePlan("simulator", given | {"free_running": "true"}, leads=True)]
    if practice.model_cars:
        model = {name: value for name, value in given.items() if name in ModelChoice.model_fields}
        nodes.append(NodePlan("policy_driver", model | {"car": ",".join(practice.model_cars)}))
    if practice.card and practice.card.settings.video:
        storage = {name: value for name, value in given.items() if name in S3Options.model_fields}
        nodes.append(NodePlan("mp4_recorder", storage | {"cars": str(len(practice.cars))}))
    return nodes


LAUNCH_FILES = {
    "training.launch.py": LaunchFile(TrainingSettings, _training),
    "evaluation.launch.py": LaunchFile(EvaluationSettings, _evaluation, {"video": "true"}),
    "simulator.launch.py": LaunchFile(SimulationSettings, _simulation, own_domain=False),
}


def launch_file(name: str) -> LaunchFile:
    name = PurePath(name).name
    if name not in LAUNCH_FILES:
        hint = did_you_mean(f"{name.partition('.')[0]}.launch.py", LAUNCH_FILES)
        raise InputError(f"There is no launch file called {name}.{hint}")
    return LAUNCH_FILES[name]
