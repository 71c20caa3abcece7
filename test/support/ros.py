"""A plain rclpy client, on a domain of its own."""

import contextlib
import time

from racecar_rl.ros.environment import lock_domain
from support.commands import environment, started

__all__ = ["ros_environment", "ros_node", "started"]


def ros_environment():
    return environment(ROS_DOMAIN_ID=str(lock_domain()), ROS_AUTOMATIC_DISCOVERY_RANGE="LOCALHOST")


@contextlib.contextmanager
def ros_node(env):
    import rclpy
    from rclpy.executors import SingleThreadedExecutor

    context = rclpy.Context()
    context.init(args=[], domain_id=int(env["ROS_DOMAIN_ID"]))
    node, executor, clients = (
        rclpy.create_node("test", context=context),
        SingleThreadedExecutor(context=context),
        {},
    )
    executor.add_node(node)

    def spin_until(condition, timeout=120):
        deadline = time.monotonic() + timeout
        while not condition():
            assert time.monotonic() < deadline, "timed out"
            executor.spin_once(0.02)

    def send(kind, name, request=None):
        if name not in clients:
            clients[name] = node.create_client(kind, name)
            spin_until(clients[name].service_is_ready, 240)
            time.sleep(0.3)  # a server drops its reply if it has not yet discovered the client
        return clients[name].call_async(request or kind.Request())

    def call(kind, name, request=None):
        future = send(kind, name, request)
        spin_until(future.done)
        return future.result()

    node.spin_until, node.send, node.call = spin_until, send, call
    try:
        yield node
    finally:
        executor.shutdown()
        node.destroy_node()
        context.shutdown()
