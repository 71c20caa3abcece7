"""Where a pool's workers run."""

from racecar_rl.parallel.processes import Processes
from racecar_rl.parallel.transport import Transport


def open_transport(size: int, ray: str | None) -> Transport:
    """Processes, or actors on the Ray cluster at that address."""
    if not ray:
        return Processes(size)
    from racecar_rl.parallel.ray_actors import RayActors  # Ray is an extra

    return RayActors(size, ray)
