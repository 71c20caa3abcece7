"""The interface packages that the simulator can do without, since not every ROS 2 has them."""

from importlib.util import find_spec

OPTIONAL = {
    "ackermann_msgs": "the drive topics are not heard",
    "gazebo_msgs": "there is no /gazebo/model_states, get_entity_state or set_entity_state",
    "simulation_interfaces": "its services are not offered",
}
"""With what is lost."""


def installed(package: str) -> bool:
    return find_spec(package) is not None
