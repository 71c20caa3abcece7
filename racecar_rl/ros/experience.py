"""The Experience service's messages: a worker's driving goes to the trainer, and a model comes back."""

import array
from typing import Any

import racecar_rl.srv as srv
from racecar_rl.policy.model import Manifest, Model
from racecar_rl.ros.messages import array_messages, arrays_of
from racecar_rl.state_dict import StateDict
from racecar_rl.training.interface import Update
from racecar_rl.training.rollout import Rollout
from racecar_rl.training.rollout_worker import Delivery


def experience_request(delivery: Delivery) -> Any:
    return srv.Experience.Request(
        worker=delivery.worker,
        checkpoint=delivery.rollout.checkpoint,
        arrays=array_messages(delivery.rollout.to_arrays()),
        activities=list(delivery.seconds),
        seconds=list(delivery.seconds.values()),
        state=array_messages(delivery.state),
    )


def delivery_of(request: Any) -> Delivery:
    rollout = Rollout.from_arrays(request.checkpoint, arrays_of(request.arrays))
    seconds = dict(zip(request.activities, request.seconds, strict=True))
    return Delivery(request.worker, rollout, seconds, arrays_of(request.state))


def experience_response(update: Update, state: StateDict) -> Any:
    """Records stay behind. They are a simulator's state, which the one behind the services cannot restore."""
    return srv.Experience.Response(
        manifest=update.model.manifest.model_dump_json(),
        graph=array.array("B", update.model.graph),
        stored_as=update.stored_as,
        finished=update.finished,
        seconds=update.seconds,
        state=array_messages({name: array for name, array in state.items() if array.dtype.names is None}),
    )


def update_of(response: Any) -> Update:
    model = Model(Manifest.model_validate_json(response.manifest), response.graph.tobytes())
    return Update(model, response.stored_as, response.finished, response.seconds)
