import gc
import weakref
from types import SimpleNamespace

import numpy as np

from racecar_rl.algorithms.model_based.links import DataBuffer, ParameterServer
from racecar_rl.algorithms.model_based.messages import StepResult
from racecar_rl.algorithms.model_based.turn import Turn


def test_a_buffer_gives_every_batch_once_and_in_order():
    random, buffer, received = np.random.default_rng(0), DataBuffer(), []
    for number in range(200):
        buffer.push(number)
        if random.random() < 0.3 or number == 199:
            batches, version = buffer.pull("reader")
            received += batches
            assert version == len(received)
    assert received == list(range(200)) and buffer.pull("reader") == (None, 200)


def test_a_stalled_reader_costs_no_memory_and_then_gets_the_newest_once():
    server, alive = ParameterServer(), []
    for number in range(50):
        server.push(np.full(10, number))
        alive.append(weakref.ref(server.pull("quick")[0]))
    gc.collect(0)
    assert sum(weights() is not None for weights in alive) == 1
    assert (server.pull("stalled")[0][0], server.pull("stalled")) == (49, (None, 50))


def test_on_request_one_push_answers_any_number_of_pulls():
    inbox, server = ParameterServer(), ParameterServer()
    learner = SimpleNamespace(step=lambda _, push: StepResult("weights" if push else None, {}, {}))

    def pushes():
        return Turn("learner", inbox, [server], server).take(learner).pushed

    assert [pushes(), pushes()] == [True, False]
    assert server.newest() == "weights" and not pushes()  # a checkpoint's look is no request
    server.pull("a"), server.pull("b")
    assert [pushes(), pushes(), server.version()] == [True, False, 2]


def test_a_turn_pushes_to_every_outbox_and_reports_its_staleness_but_no_weights():
    inbox, outboxes = ParameterServer(), [ParameterServer(), ParameterServer()]
    inbox.push("old")

    def step(pulled):
        inbox.push("newer"), inbox.push("newest")
        return StepResult(f"from {pulled}", {}, {})

    report = Turn("learner", inbox, outboxes, ()).take(SimpleNamespace(step=step))
    assert [outbox.newest() for outbox in outboxes] == ["from old"] * 2
    assert (report.result.message, report.pulled, report.version, report.staleness) == (None, True, 1, 2)
