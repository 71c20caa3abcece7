import gc
import weakref

import numpy as np

from racecar_rl.algorithms.model_based.messages import Buffers, ParameterServer


def test_every_reader_gets_every_batch_once_and_in_order():
    random, buffers, received = np.random.default_rng(0), Buffers("ab"), {"a": [], "b": []}
    for number in range(200):
        buffers.push(number)
        if random.random() < 0.3:
            reader = random.choice(["a", "b"])
            received[reader] += buffers.pull(reader)
    assert all(batches + buffers.pull(reader) == list(range(200)) for reader, batches in received.items())


def test_a_stalled_reader_costs_no_memory_and_then_gets_the_newest_once():
    server, alive = ParameterServer(), []
    for number in range(50):
        server.push(np.full(10, number))
        alive.append(weakref.ref(server.pull("quick")))
    gc.collect(0)
    assert sum(weights() is not None for weights in alive) == 1
    assert (server.pull("stalled")[0], server.pull("stalled"), server.held_by("stalled")) == (49, None, 50)


def test_one_push_answers_any_number_of_requests():
    server = ParameterServer()
    server.pull("a"), server.pull("b")
    assert server.asked
    server.push("weights")
    assert not server.asked
