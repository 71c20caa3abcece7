"""The recorder node. Videos are open from the first car's subscription until the last car's ends."""

from functools import partial
from typing import Annotated, Any

from pydantic import Field
from std_srvs.srv import Empty

import racecar_rl.srv as srv
from racecar_rl.console import log
from racecar_rl.errors import RacecarError
from racecar_rl.ros import names
from racecar_rl.ros.messages import clip_of
from racecar_rl.ros.node import RacecarNode, run_node
from racecar_rl.settings.evaluation import MAX_RACERS, car_names
from racecar_rl.settings.resolve import resolve_flags
from racecar_rl.settings.storage import StorageOptions
from racecar_rl.settings.values import parse_value
from racecar_rl.store.access import use_storage
from racecar_rl.video.recorder import Recorder


def main() -> None:
    run_node("mp4_recorder", _work)


def _work(node: RacecarNode) -> None:
    use_storage(resolve_flags(node.flags(StorageOptions), StorageOptions))
    count = node.parameter("cars", 1, "How many cars to offer services for.")
    subscribed: set[str] = set()

    def subscribe(car: str, request: Any, response: Any) -> Any:
        subscribed.add(car)
        return response

    def unsubscribe(car: str, request: Any, response: Any) -> Any:
        subscribed.discard(car)
        if not subscribed:
            recorder.finish()
            recorder.wait()
        return response

    def add(request: Any, response: Any) -> Any:
        try:
            if subscribed:
                recorder.add(*clip_of(request))
        except (RacecarError, ValueError) as error:
            log.warning("Dropped frames that do not match their description: %s", error)
            return response
        return srv.AddFrames.Response(recording=bool(subscribed))

    with Recorder() as recorder:
        node.create_service(srv.AddFrames, names.ADD_FRAMES, add)
        for car in car_names(parse_value(count, Annotated[int, Field(ge=1, le=MAX_RACERS)], "cars")):
            node.create_service(Empty, names.SUBSCRIBE.format(car=car), partial(subscribe, car))
            node.create_service(Empty, names.UNSUBSCRIBE.format(car=car), partial(unsubscribe, car))
        node.serve()
