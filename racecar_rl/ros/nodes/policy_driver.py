"""The policy driver node: drives cars with a model, from their topics alone."""

from contextlib import ExitStack
from typing import Any

from rcl_interfaces.msg import SetParametersResult

from racecar_rl.console import log, short
from racecar_rl.errors import InputError
from racecar_rl.policy.kinds import aim, sensing_policy
from racecar_rl.policy.pilot import Pilot
from racecar_rl.race.driving import Policy
from racecar_rl.ros.driver import TopicDriver
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.settings.goals import GoalOptions
from racecar_rl.settings.resolve import resolve_flags
from racecar_rl.settings.simulation import DriverSettings
from racecar_rl.store.access import use_storage
from racecar_rl.store.lookup import find_model


def main() -> None:
    run_node("policy_driver", _work)


def _work(node: RacecarNode) -> None:
    settings = resolve_flags(node.flags(DriverSettings, changeable=["goal"]), DriverSettings)
    use_storage(settings)
    found = find_model(settings.model, settings.checkpoint)
    policies = [sensing_policy(found.checkpoint.model, found.source) for _ in settings.car]
    with ExitStack() as on_exit:
        for car, policy in zip(settings.car, policies, strict=True):
            aim(policy, settings.goal, found.source)
            on_exit.callback(TopicDriver(node, car, Pilot(policy)).actuators.park)
            log.info("Driving %s with %s, checkpoint %s.", car, short(found.source), found.checkpoint_name)
        node.add_on_set_parameters_callback(lambda changed: _change_goal(changed, policies, found.source))
        node.serve()


def _change_goal(parameters: list[Any], policies: list[Policy], source: str) -> Any:
    try:
        for value in (parameter.value for parameter in parameters if parameter.name == "goal"):
            goals = resolve_flags({"goal": value}, GoalOptions).goal
            for policy in policies:
                aim(policy, goals, source)
            log.info("The goal is now: %s.", ", ".join(goals) or "the model's own")
    except InputError as error:
        return SetParametersResult(successful=False, reason=str(error))
    return SetParametersResult(successful=True)
