import pytest

from racecar_rl.sim.builtin import BuiltinSimulator
from support.contract import Stage


@pytest.fixture
def stage_with():
    """Loads a scene into a running simulator."""
    with (simulator := BuiltinSimulator()).running():
        yield lambda **scene: Stage(simulator, **scene)
