"""Reads one run, and decides what its page shows. Nothing in the run is executed or changed."""

import contextlib
import dataclasses
import hashlib
import io
import zipfile
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np

from racecar_rl.cache import cache_folder
from racecar_rl.errors import InputError, RacecarError
from racecar_rl.race import line as search
from racecar_rl.race.line import Car, Line, minimum_time_line
from racecar_rl.race.line_actions import car_of
from racecar_rl.race.status import Status
from racecar_rl.report.curves import curves_of_episodes, read_curves
from racecar_rl.report.page import sections
from racecar_rl.report.page.actions import action_use
from racecar_rl.report.page.driving import Driving
from racecar_rl.report.page.matching import Stint, stints_of
from racecar_rl.report.page.outline import Study, attempt
from racecar_rl.report.page.traces import read_traces
from racecar_rl.report.run_settings import read_objects, read_settings
from racecar_rl.report.saved_model import read_saved_model
from racecar_rl.settings.formats import parse_json
from racecar_rl.settings.metadata import DEFAULT_METADATA, ModelMetadata, parse_metadata
from racecar_rl.settings.record import METADATA, is_record
from racecar_rl.settings.text import decode
from racecar_rl.sim.car import car_model
from racecar_rl.store.archive import METADATA_FILE
from racecar_rl.store.inputs import stored_metadata, stored_record
from racecar_rl.store.interface import Store
from racecar_rl.store.local import LocalStore
from racecar_rl.store.lookup import trained_tracks
from racecar_rl.store.run import Run
from racecar_rl.track.track import Track

_LISTED = 3


def study_run(name: str, store: Store, asked: Sequence[Track]) -> Study:
    """`asked` are the tracks that the user named."""
    study, metadata = Study(name, store.location), None
    with attempt(study.messages, "The learning curves are missing"):
        study.curves = read_curves(store)
    with attempt(study.messages, "The settings are missing"):
        study.settings = read_settings(store)
    with attempt(study.messages, "The saved model cannot be checked"):
        study.saved = read_saved_model(Run(store))
        study.messages += study.saved.problems
    with attempt(study.messages, "The action space and the car are not known"):
        metadata = _metadata(store)
    with attempt(study.messages, "The driving cannot be shown"):
        driving = _driving(study, store)
        if (driving.rows["episode_status"] == Status.CRASHED).any():
            with attempt(study.messages, "What the car crashed into is not known"):
                study.objects = read_objects(store)
        _add_sections(study, store, driving, _stints(study, store, driving, asked), metadata)
    return study


def _add_sections(
    study: Study, store: Store, driving: Driving, stints: list[Stint], metadata: ModelMetadata | None
) -> None:
    lead, use = stints[0], action_use(driving.latest(), metadata.actions if metadata else None)
    car = car_of(ModelMetadata(use.space, car=(metadata or DEFAULT_METADATA).car))
    with ThreadPoolExecutor() as threads:  # the lines are found while the rest is made
        searches = [
            threads.submit(cached_line, circuit.track, car) if circuit and part.fastest_lap() else None
            for part, circuit, _ in stints
        ]
        maps = [sections.maps_section(study, stint) for stint in stints]
        actions = sections.actions_section(study, driving, use, lead)
        attention = sections.attention_section(store, lead.circuit)
        for stint, line, where in zip(stints, searches, maps, strict=True):
            study.sections += [where, sections.lap_section(study, stint, car, line)]
    study.sections += [actions, attention]

    study.track = lead.circuit.name if lead.circuit else None
    if lap := lead.driving.fastest_lap():
        study.fastest_lap_seconds = round(float(lap.episodes["seconds"][0]), 3)
    if (search := searches[0]) and not search.exception():
        study.line_seconds = round(search.result().seconds, 3)


def _metadata(store: Store) -> ModelMetadata | None:
    if is_record(stored_record(run := Run(store))):
        return stored_metadata(run)
    for key in (METADATA, METADATA_FILE):
        if (data := store.get(key)) is not None:
            where = store.where(key)
            return parse_metadata(parse_json(decode(data, where), where), where)
    return None


def _driving(study: Study, store: Store) -> Driving:
    driving, files, unread, damage = read_traces(store)
    study.messages += damage[:_LISTED]
    if len(damage) > _LISTED:
        study.messages.append(f"In all, {len(damage):,} trace files are damaged.")
    if not driving.driven.any():
        raise InputError(f"the run has no simtrace {'that can be read' if files else 'yet'}.")
    if unread:
        study.left_out.append(
            f"Maps, laps and findings are from {files - unread:,} of its {files:,} trace files: "
            "the newest, and an even spread of the rest."
        )
    elif not study.curves.by_measure and len(episodes := (training := driving.training()).episodes):
        seconds = episodes["seconds"]
        progress = np.maximum.reduceat(training.rows["progress"], training.starts)
        study.curves = curves_of_episodes(seconds.cumsum(), seconds, episodes["reward"], progress)
    return driving


def _stints(study: Study, store: Store, driving: Driving, asked: Sequence[Track]) -> list[Stint]:
    own = []
    with attempt(study.messages, "The run's own track cannot be used"):
        own = trained_tracks(store)
    stints = stints_of(driving, asked, own)
    if asked and stints[0].source != "asked":
        names = " or ".join(f"{track.name} ({track.length:.2f} m)" for track in asked[:_LISTED])
        study.messages.append(f"`--track` is not used, since the run's traces do not lie on {names}.")
    total = len(driving.episodes)
    if (hidden := total - sum(len(stint.driving.episodes) for stint in stints)) > 0.01 * total:
        study.left_out.append(
            f"{hidden:,} of {total:,} traced episodes were on another track or went the other way, "
            "and have no map. `--track` chooses a track."
        )
    return stints


def cached_line(track: Track, car: Car, margin: float = 0.0) -> Line:
    """A file is named after all that decides the line, the search's source included. A bad one is ignored."""
    inputs = (
        track.rows.tobytes(),
        repr((car, margin, car_model(car.model))).encode(),
        Path(search.__file__).read_bytes(),
    )
    name = f"{hashlib.sha256(b''.join(inputs)).hexdigest()[:32]}.npz"
    cache = LocalStore(cache_folder() / "lines")
    with contextlib.suppress(RacecarError, EOFError, ValueError, TypeError, zipfile.BadZipFile):
        return Line(**np.load(io.BytesIO(cache.get(name) or b"")))
    line = minimum_time_line(track, car, margin)
    np.savez(file := io.BytesIO(), **dataclasses.asdict(line))
    with contextlib.suppress(RacecarError):
        cache.put(name, file.getvalue())
    return line
