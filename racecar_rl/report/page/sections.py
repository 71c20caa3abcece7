"""The sections about a run's driving, with their words."""

from concurrent.futures import Future

from racecar_rl.policy.runner import checked_network
from racecar_rl.race.line import Car, Line
from racecar_rl.report.page import charts, findings, maps
from racecar_rl.report.page.actions import ActionUse
from racecar_rl.report.page.attention import glances
from racecar_rl.report.page.circuit import Circuit
from racecar_rl.report.page.driving import Driving
from racecar_rl.report.page.lap import compare
from racecar_rl.report.page.matching import Stint
from racecar_rl.report.page.outline import Panel, Section, Study, attempt
from racecar_rl.store.interface import Store
from racecar_rl.store.lookup import find_model

_NO_TRACK = (
    "No installed track fits these traces, so the road, its bends and the minimum-time line are missing. "
    "Name the track's file with `--track`, or fetch it with `racecar tracks download`."
)


def maps_section(study: Study, stint: Stint) -> Section:
    latest, circuit = stint.driving.latest(), stint.circuit
    is_raced = latest.episodes["raced"].all()
    section = Section(f"Driving on {stint.name}", messages=[] if circuit else [_NO_TRACK])
    episodes = _count(len(latest.episodes), "race lap" if is_raced else "traced episode")
    section.text = f"From the latest {episodes}, with {_count(len(latest.incidents), 'incident')}."
    if stint.source == "installed":
        section.text += " The track was recognised by its length and shape."
    with attempt(section.messages, "The maps cannot be drawn"):
        if not is_raced:
            section.panels.append(Panel("Reward per step", maps.reward_map(latest, circuit)))
        section.panels += [
            Panel("Measured speed", maps.speed_map(latest, circuit)),
            Panel("Where episodes end early", maps.endings_map(stint.driving, latest, circuit)),
        ]
        if circuit:
            section.text += f" Numbers mark the {circuit.sector_word}s."
            study.note(
                findings.crashes(latest, circuit, study.objects),
                findings.worst_bend(latest, circuit, study.objects),
            )
    return section


def lap_section(study: Study, stint: Stint, car: Car, search: Future[Line] | None) -> Section:
    section, circuit = Section(f"The fastest lap on {stint.name}", featured=True), stint.circuit
    if (lap := stint.driving.fastest_lap()) is None:
        section.text = "No traced episode went the whole way round without an incident."
        if circuit and not circuit.track.is_loop:
            section.text = "The track is not a loop, so it has no laps to compare."
        return section
    (episode,) = lap.episodes
    origin = "a race" if episode["raced"] else f"training episode {lap.rows['episode'][0]}"
    section.text = f"The fastest traced lap took {episode['seconds']:.2f} s, in {origin}."
    if not episode["raced"]:
        section.text += " That car was exploring, so the saved model's laps differ."
    with attempt(section.messages, "The lap cannot be compared with the minimum-time line"):
        section.panels = [Panel("Its path and speed", maps.lap_map(lap, circuit, None))]
        if circuit is None or search is None:
            return section
        comparison = compare(lap, circuit, line := search.result(), car)
        section.text += (
            f" The minimum-time line takes {line.seconds:.2f} s. It is a flying lap of the empty track "
            f"by the built-in car, at up to {car.speed[1]:.3g} m/s."
        )
        caption = "Each bend includes the straight after it." if circuit.sector_word == "bend" else ""
        if comparison.start_cost is not None:
            caption += " Grey is what starting from rest costs any car."
        section.panels = [
            Panel("Its path and speed", maps.lap_map(lap, circuit, line)),
            Panel("Time lost to the line", charts.loss_chart(circuit, comparison), caption),
            Panel("Speed round the lap", charts.speed_chart(lap, circuit, comparison)),
        ]
        study.note(findings.costly_bend(comparison, circuit))
    return section


def actions_section(study: Study, driving: Driving, use: ActionUse, lead: Stint) -> Section:
    """Actions are counted on every track. Laps are compared on the `lead`'s, in both its directions."""
    section, training = Section("Actions and reward"), driving.training()
    with attempt(section.messages, "The actions and the reward cannot be shown"):
        caption = f"As a share of the latest {len(use.controls):,} steps."
        if not use.declared:
            caption += " No model_metadata.json lists these actions, so any that are never used are missing."
        section.panels.append(Panel("The use of each action", charts.action_chart(use), caption))
        alike = training.only(training.episodes["track_len"] == lead.track_length)
        if alike.episodes["lap"].sum() >= findings.FEWEST:
            caption = "Each point is a lap of training. Where they rise to the right, slower laps earn more."
            section.panels.append(Panel("What a lap earns", charts.pay_chart(alike), caption))
        study.note(findings.slow_laps_pay(alike), findings.failing_pays(alike))
        study.note(findings.got_worse(lead.driving.training()))
        study.note(findings.unused_actions(use), findings.unused_speeds(use))
        study.note(findings.flat_out(driving.latest(), use))
    return section


def attention_section(store: Store, circuit: Circuit | None) -> Section:
    section = Section("What the policy looks at")
    with attempt(section.messages, "The model cannot be tried"):
        if not any(key.endswith((".ckpt", ".pb")) for key in store.list("model")):
            section.text = "The run holds no model to try."
        elif circuit is None:
            section.text = "The camera's frames cannot be drawn without the track."
        elif (found := find_model(store.location, "best")).checkpoint.model.manifest.kind != "onnx":
            section.text = (
                "This is shown only for one network from a frame to an action, as PPO and SAC train."
            )
        else:
            policy = checked_network(found.checkpoint.model, found.source)
            section.panels = [
                Panel(place, png, _doing(*does)) for place, does, png in glances(policy, circuit)
            ]
            section.text = (
                "The redder a part of the frame, the more the policy's answer changes when it is blurred. "
                f"This is {found.checkpoint_name}, in the middle of the built-in simulator's road."
            )
    return section


def _doing(steering_deg: float, speed: float) -> str:
    way = f"{abs(steering_deg):.0f}° {'left' if steering_deg > 0 else 'right'}"
    return f"It steers {way if round(steering_deg) else 'straight'}, at {speed:.2g} m/s."


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}" if number else f"no {noun}s"
