"""The policy driver node: drives cars with a model, from their topics alone."""

from contextlib import ExitStack

from racecar_rl.policy.kinds import sensing_policy
from racecar_rl.policy.pilot import Pilot
from racecar_rl.ros.driver import Driver
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.settings.resolve import resolve_driver
from racecar_rl.settings.simulation import DriverSettings
from racecar_rl.store.access import use_storage
from racecar_rl.store.lookup import find_model
from racecar_rl.workers.console import log, short


def main() -> None:
    run_node("policy_driver", _work)


def _work(node: RacecarNode) -> None:
    settings = resolve_driver(node.flags(DriverSettings))
    use_storage(settings)
    found = find_model(settings.model, settings.checkpoint)
    with ExitStack() as on_exit:
        for car in settings.car:
            pilot = Pilot(sensing_policy(found.checkpoint.model, found.source))
            on_exit.callback(Driver(node, car, pilot).park)
            log.info("Driving %s with %s, checkpoint %s.", car, short(found.source), found.checkpoint_name)
        node.serve()
