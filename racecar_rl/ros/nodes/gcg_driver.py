"""The GCG driver node: explores for a trainer elsewhere, through a car's topics alone."""

from racecar_rl.algorithms.gcg.real_car import RealCar
from racecar_rl.algorithms.gcg.remote_driver import RemoteDriver, open_for_driving
from racecar_rl.console import log, short
from racecar_rl.ros.link import TopicLink
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.settings.resolve import resolve_flags
from racecar_rl.settings.rollouts import GcgDriverSettings


def main() -> None:
    run_node("gcg_driver", _work)


def _work(node: RacecarNode) -> None:
    settings = resolve_flags(node.flags(GcgDriverSettings), GcgDriverSettings)
    with open_for_driving(settings) as job:
        link = TopicLink(node, settings.car)
        driver = RemoteDriver(job, settings.ask)
        timeout = job.settings.worker_timeout
        robot = RealCar(link, job.tracks[0], job.settings.reverse, timeout, job.settings.seed)
        log.info("Driving %s for %s, on %s.", settings.car, short(job.run.store.location), job.tracks[0].name)
        with link.guarded():
            robot.wait_until_healthy(timeout)
            driver.drive(robot)
