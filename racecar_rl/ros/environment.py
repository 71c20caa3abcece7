"""The environment of a launch's nodes. Standard library only, since `ros2 launch` imports this."""

import os
import random
import socket
from pathlib import Path

from racecar_rl.errors import InputError, RacecarError

LAUNCHER_PID = "RACECAR_LAUNCHER_PID"
DISCOVERY = "RACECAR_ROS_DISCOVERY"
DISCOVERY_RANGES = ("LOCALHOST", "SUBNET", "SYSTEM_DEFAULT")
DOMAINS = range(20, 102)
"""Up to 101, a domain's ports are clear of Linux's ephemeral ones. People pick low numbers by hand."""

_locks: list[socket.socket] = []


def node_environment(own_domain: bool) -> dict[str, str]:
    """Variables to add. With `own_domain` and no ROS_DOMAIN_ID, this process locks a free one."""
    added = {LAUNCHER_PID: str(os.getpid()), "PYTHONUNBUFFERED": "1"}
    if own_domain and not os.environ.get("ROS_DOMAIN_ID"):
        added["ROS_DOMAIN_ID"] = str(lock_domain())
    return added


def discovery_range() -> str:
    """ROS's own variable cannot say what the user wants, since sourcing Jazzy sets it to SUBNET."""
    asked = os.environ.get(DISCOVERY) or "LOCALHOST"
    if asked.upper() not in DISCOVERY_RANGES:
        raise InputError(f"{DISCOVERY} cannot be {asked!r:.80}: it is one of {', '.join(DISCOVERY_RANGES)}.")
    return asked.upper()


def limit_discovery() -> None:
    """Call this before ROS starts in a process. Peers and servers are contacted whatever the range is."""
    os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = discovery_range()
    if discovery_range() == "LOCALHOST":
        os.environ.pop("ROS_STATIC_PEERS", None)
        os.environ.pop("ROS_DISCOVERY_SERVER", None)


def describe_discovery() -> str:
    if discovery_range() == "LOCALHOST":
        return f"The nodes stay on this machine. {DISCOVERY}=SUBNET lets them find others."
    return f"The nodes look for others on the network, since {DISCOVERY} is {discovery_range()}."


def lock_domain() -> int:
    """The lock is a TCP port that is bound but never listens, so it cannot outlive its holder."""
    for domain in random.SystemRandom().sample(DOMAINS, len(DOMAINS)):
        lock, first_port = socket.socket(), 7400 + 250 * domain
        try:
            lock.bind(("127.0.0.1", first_port))
            with socket.socket(type=socket.SOCK_DGRAM) as probe:
                probe.bind(("127.0.0.1", first_port + 10))  # taken by the first DDS participant in a domain
        except OSError:
            lock.close()
            continue
        _locks.append(lock)
        return domain
    raise RacecarError("No ROS domain is free. Set ROS_DOMAIN_ID to choose one.")


def executable(name: str) -> Path:
    """One of the package's programs, in the colcon install that this module belongs to."""
    for prefix in Path(__file__).parents:
        if (path := prefix / "lib" / "racecar_rl" / name).is_file():
            return path
    raise RacecarError(
        "Launching needs ROS 2, and this package built by colcon. In a checkout, use ./run launch."
    )
