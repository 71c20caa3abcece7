import numpy as np
import pytest

from racecar_rl.errors import RacecarError
from racecar_rl.sim.builtin import BuiltinSimulator
from racecar_rl.sim.interface import CarSpec, Mode
from support.contract import SimulatorContract


class TestBuiltinSimulator(SimulatorContract):
    tolerance = 1e-12

    @pytest.fixture
    def simulator(self):
        return BuiltinSimulator()


def test_commands_may_be_a_slice_but_not_plain_numbers(stage_with):
    stage = stage_with(cars=(CarSpec(),) * 2)
    commands = stage.commands(Mode.PLACE, x=[1, 2])[:, ::-1]
    assert stage.simulator.step(stage.name, commands, stage.objects).state["x"].tolist() == [[2, 1]]
    with pytest.raises(RacecarError, match="one command for each car"):
        stage.simulator.step(stage.name, np.zeros((1, 2)), stage.objects)
