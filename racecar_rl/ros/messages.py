"""Between our types and ROS messages. Sequences are filled from array.array, which is copied in one piece."""

import array
from collections.abc import Iterable, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

import racecar_rl.msg as msg
import racecar_rl.srv as srv
from racecar_rl.errors import RacecarError
from racecar_rl.settings.evaluation import MAX_RACERS
from racecar_rl.settings.objects import MAX_OBJECTS
from racecar_rl.settings.sensors import Sensor
from racecar_rl.settings.values import parse_value
from racecar_rl.settings.world import CarName, older_car
from racecar_rl.sim.appearance import CAR_RGB
from racecar_rl.sim.interface import CAR_STATE, POSE, CarSpec, Reading, Scene, Shape
from racecar_rl.track.load import checked_track
from racecar_rl.track.track import Track
from racecar_rl.video.frame import CAR_ON_FILM, Film, Frame
from racecar_rl.video.recorder import Clip


def floats(records: np.ndarray) -> array.array:
    """From an array whose every field is a float64."""
    return array.array("d", records.tobytes())


def records(values: array.array, dtype: np.dtype, shape: tuple[int, ...] = (-1,)) -> np.ndarray:
    return np.frombuffer(values, dtype).reshape(shape)


def array_messages(arrays: Mapping[str, np.ndarray]) -> list[Any]:
    return [
        msg.Array(name=name, dtype=x.dtype.str, shape=list(x.shape), data=array.array("B", x.tobytes()))
        for name, x in arrays.items()
    ]


def arrays_of(messages: Iterable[Any]) -> dict[str, np.ndarray]:
    return {m.name: records(m.data, np.dtype(m.dtype), tuple(m.shape)) for m in messages}


def _track_message(track: Track) -> Any:
    return msg.Track(name=track.name, rows=floats(track.rows), look=track.look)


def _track_of(message: Any) -> Track:
    return replace(checked_track(message.name, np.array(message.rows).reshape(-1, 6)), look=message.look)


def _colour(name: str) -> str:
    if name not in CAR_RGB:
        raise RacecarError(f"{name!r} is not one of the colours {', '.join(CAR_RGB)}.")
    return name


def _model(car: Any) -> str:
    return parse_value(car.model or older_car(car.version), CarName, "A car's model")


def reset_request(name: str, scene: Scene) -> Any:
    return srv.Reset.Request(
        scene=name,
        tracks=list(map(_track_message, scene.tracks)),
        worlds=scene.worlds,
        cars=[msg.Car(model=c.model, sensors=list(map(str, c.sensors)), colour=c.colour) for c in scene.cars],
        objects=list(map(int, scene.objects)),
        seed=scene.seed,
        randomise=scene.randomise,
        transfer=scene.transfer,
    )


def scene_of(request: Any) -> Scene:
    if not (
        request.tracks and 1 <= len(request.cars) <= MAX_RACERS and len(request.objects) <= 2 * MAX_OBJECTS
    ):
        raise RacecarError(
            f"A scene has a track, 1 to {MAX_RACERS} cars and at most {2 * MAX_OBJECTS} objects."
        )
    cars = tuple(
        CarSpec(_model(car), tuple(map(Sensor, car.sensors)), _colour(car.colour)) for car in request.cars
    )
    tracks, objects = tuple(map(_track_of, request.tracks)), tuple(map(Shape, request.objects))
    return Scene(tracks, request.worlds, cars, objects, request.seed, request.randomise, request.transfer)


def step_response(reading: Reading) -> Any:
    sensors = {
        f"{car}/{name}": x for car, seen in enumerate(reading.observations) for name, x in seen.items()
    }
    state = reading.state.view(np.float64).reshape(reading.state.size, -1)
    return srv.Step.Response(
        success=True,
        state=floats(state[:, :-1]),
        slides=floats(state[:, -1]),
        sensors=array_messages(sensors),
    )


def reading_of(response: Any, shape: tuple[int, ...]) -> Reading:
    state = np.column_stack([np.reshape(response.state, (len(response.slides), -1)), response.slides])
    reading = Reading(state.view(CAR_STATE).reshape(shape), [{} for _ in range(shape[1])])
    for name, values in arrays_of(response.sensors).items():
        car, sensor = name.split("/")
        reading.observations[int(car)][Sensor(sensor)] = values
    return reading


def frames_request(clip: Clip, frames: Iterable[Frame]) -> Any:
    def message(frame: Frame) -> Any:
        views = {str(car): np.frombuffer(png, np.uint8) for car, png in enumerate(frame.driver_views)}
        return msg.Frame(
            cars=floats(frame.cars),
            objects=floats(frame.objects),
            driver_views=array_messages(views),
            cut=frame.cut,
        )

    film = clip.film
    return srv.AddFrames.Request(
        track=_track_message(film.track),
        title=film.title,
        laps=film.laps,
        names=film.names,
        colours=film.colours,
        outputs=clip.outputs,
        objects=list(map(int, film.objects)),
        number=clip.number,
        keep_under=clip.keep_under,
        frames=list(map(message, frames)),
    )


def clip_of(request: Any) -> tuple[Clip, list[Frame]]:
    cast = tuple(request.names), tuple(map(_colour, request.colours)), tuple(map(Shape, request.objects))
    film = Film(_track_of(request.track), request.title, request.laps, *cast)
    frames = [
        Frame(
            records(frame.cars, CAR_ON_FILM, (len(film.names),)),
            records(frame.objects, POSE, (len(film.objects),)),
            tuple(view.data.tobytes() for view in frame.driver_views),
            frame.cut,
        )
        for frame in request.frames
    ]
    return Clip(film, tuple(request.outputs), request.number, request.keep_under), frames
