"""Writes a model for use elsewhere, and then drives what was written."""

from dataclasses import dataclass, replace
from typing import Literal

from racecar_rl.console import log
from racecar_rl.errors import InputError
from racecar_rl.evaluation.announcing import say_car
from racecar_rl.evaluation.results import LapSummary
from racecar_rl.evaluation.trials import play
from racecar_rl.policy.embedding import can_embed
from racecar_rl.policy.kinds import policy_of, require_network
from racecar_rl.policy.model import Model
from racecar_rl.policy.runner import checked_network
from racecar_rl.race.env import RaceEnv
from racecar_rl.race.laps import Lap
from racecar_rl.race.rewards.builtin import BUILTIN_REWARDS, BuiltinReward
from racecar_rl.race.rules import Rules
from racecar_rl.settings.objects import ObjectOptions
from racecar_rl.settings.record import REWARD
from racecar_rl.settings.training import DEFAULT_TRACK
from racecar_rl.settings.world import TODAYS_CAR, SimulatorName, car_for
from racecar_rl.sim.choose import check_downloads, check_simulator, open_simulator
from racecar_rl.sim.interface import CarSpec
from racecar_rl.store.access import flush_uploads, open_beside, open_store
from racecar_rl.store.export import as_onnx, for_the_car, for_virtual_races
from racecar_rl.store.lookup import FoundModel
from racecar_rl.store.virtual_race import Training, require_room, write_folder
from racecar_rl.track.load import load_track
from racecar_rl.track.simapp import has_car
from racecar_rl.track.track import Track

Format = Literal["deepracer", "car", "onnx"]

TRIALS: dict[SimulatorName, int] = {"builtin": 20, "gazebo": 5}
DISTILLING_STEPS = 120_000
_MOST_STEPS = 5000
"""Of a trial, so that a model that creeps along cannot hold the command up."""


@dataclass(frozen=True)
class Written:
    """`--json` prints this, with the drives."""

    model: str
    checkpoint: str
    out: str
    format: Format
    network: str
    bytes: int
    difference: float
    """The largest between the outputs of the file and those of the network that it was written from."""
    agreement: float | None
    """If that network was distilled from the model: the share of steps in which they chose alike."""


@dataclass(frozen=True)
class Drive:
    simulator: SimulatorName
    track: str
    car: str
    variation: Literal["none", "transfer", "randomise"]
    summary: LapSummary


class Exporter:
    """`track` is where the model will race, and by default the first that it trained on."""

    def __init__(self, found: FoundModel, format_: Format, track: str | None, reverse: bool | None) -> None:
        require_network(found.checkpoint.model, found.source, "exported")
        checked_network(found.checkpoint.model, found.source)
        self._found, self._format = found, format_
        self._tracks = [load_track(track)] if track else _known_tracks(found)
        self._track = self._tracks[0]
        self._reverse = found.reverse() if reverse is None else reverse
        self._exported: Model | None = None

    def write(self, out: str, shallow: bool, overwrite: bool) -> Written:
        found, model, agreement = self._found, self._found.checkpoint.model, None
        if self._format == "deepracer":
            require_room(store := open_store(out), overwrite)
            if not can_embed(model.manifest, shallow):
                model, agreement = self._distil(shallow)
            notes: list[str] = []
            export = for_virtual_races(model, self._training(), notes, found.source)
            write_folder(store, export.files)
            for note in notes:
                log.warning("Note: %s", note)
        else:
            store, name = open_beside(out)
            if store.get(name) is not None and not overwrite:
                raise InputError(f"{out} exists. Add --overwrite, or choose another --out.")
            # An ONNX file's manifest says the direction, which a DeepRacer folder keeps elsewhere.
            model = model._replace(manifest=model.manifest.model_copy(update={"reverse": self._reverse}))
            if self._format == "car" and model.manifest.is_custom:
                model, agreement = self._distil(shallow=False)
            export = (as_onnx if self._format == "onnx" else for_the_car)(model, name, found.source)
            store.put(name, export.files[name])
        flush_uploads()
        self._exported, manifest = export.model, export.model.manifest
        network = manifest.metadata.network if manifest.network == "declared" else manifest.network
        size = sum(map(len, export.files.values()))
        origin = found.source, found.checkpoint_name
        return Written(*origin, out, self._format, network, size, export.difference, agreement)

    def simulators(self) -> list[SimulatorName]:
        """Gazebo too, if it can put the export in DeepRacer's own car."""
        assert self._exported
        try:
            check_simulator("gazebo")
        except InputError:
            return ["builtin"]
        return (
            ["builtin", "gazebo"]
            if has_car() and self._exported.manifest.metadata.car == TODAYS_CAR
            else ["builtin"]
        )

    def drive(self, name: SimulatorName, trials: int | None) -> Drive:
        """From starts spread round the lap, without resets. A room varies more than a simulator does."""
        assert self._exported
        policy, car = policy_of(self._exported), self._exported.manifest.metadata.car
        count, tracks = trials or TRIALS[name], [self._track]
        rules = replace(self._rules(), start_advance=1 / count, jitter=True)
        variation: Literal["none", "transfer", "randomise"] = "none"
        if name == "builtin":
            variation = "randomise" if self._format == "car" else "transfer"
            rules = replace(rules, randomise=variation == "randomise", transfer=variation == "transfer")
        else:
            check_downloads(name, car, tracks)
            say_car(name, car, tracks)
            log.info("Driving %d laps in Gazebo. Ctrl-C stops that, and keeps the export.", count)
        with open_simulator(name) as simulator, simulator.running():
            worlds = min(count, simulator.max_worlds, 128)
            env = RaceEnv(simulator, "race", tracks, rules, worlds, [CarSpec(car, policy.sensors)])
            laps = [Lap(x.rows[:, 0]) for x in play(env, [policy], BuiltinReward("progress", tracks), count)]
        return Drive(name, self._track.name, car, variation, LapSummary.of(laps))

    def _rules(self) -> Rules:
        """Among the objects that it trained among."""
        settings = self._found.as_parent.layer
        given = {name: settings[name].value for name in ObjectOptions.model_fields if name in settings}
        return Rules(ObjectOptions(**given), reverse=self._reverse, max_steps=_MOST_STEPS)

    def _distil(self, shallow: bool) -> tuple[Model, float]:
        from racecar_rl.algorithms.dagger import Lesson, distil  # imports PyTorch

        teacher, settings = self._found.checkpoint.model, self._found.as_parent.layer
        log.info(
            "This network does not fit inside DeepRacer's, so one that does will learn to drive like it."
        )
        metadata = replace(teacher.manifest.metadata, car=car_for(teacher.manifest.metadata.version))
        is_one_layer = shallow and not metadata.squashed
        network = "shallow" if is_one_layer else "compact"
        changes = {"network": network, "hidden_sizes": (), "cropped": True, "metadata": metadata}
        inherited = {name: settings[name].value for name in ("alternate", "randomise") if name in settings}
        rules = replace(self._rules(), start_advance=0.05, transfer=True, **inherited)
        lesson = Lesson(teacher.manifest.model_copy(update=changes), self._tracks, rules, DISTILLING_STEPS)
        with open_simulator("builtin") as simulator:
            return distil(teacher, lesson, simulator)

    def _training(self) -> Training:
        found, settings = self._found, self._found.as_parent.layer
        named = settings["reward"].value if "reward" in settings else ""
        store = found.run.store if found.run else found.folder
        reward = named if named in BUILTIN_REWARDS else (store and store.get(REWARD)) or "progress"
        training = Training(self._track, self._reverse, reward)
        return (
            training._replace(discount=settings["discount_factor"].value)
            if "discount_factor" in settings
            else training
        )


def _known_tracks(found: FoundModel) -> list[Track]:
    """A model that names a track which is not here can still be exported."""
    try:
        return found.tracks() or [load_track(DEFAULT_TRACK)]
    except InputError as error:
        log.warning(
            "Note: %s The export is made for %s instead. --track names another.", error, DEFAULT_TRACK
        )
        return [load_track(DEFAULT_TRACK)]
