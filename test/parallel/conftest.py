import pytest
from parallel.private_network import needs_private_ray

from racecar_rl.parallel.pool import Pool
from racecar_rl.parallel.ray_actors import RayActors


@pytest.fixture(scope="module", params=[1, 2, 4, pytest.param("ray", marks=needs_private_ray)])
def any_pool(request):
    """Shared between tests, as it may be between a program's samplers and executors."""
    with Pool(RayActors(2, "local") if request.param == "ray" else request.param) as pool:
        yield pool
