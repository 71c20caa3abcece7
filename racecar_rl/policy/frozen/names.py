"""The names under which the car and DeepRacer's analysis tools look for a graph's tensors."""

from racecar_rl.settings.metadata import ModelMetadata

_PPO, _SAC = "main_level/agent/main/online", "main_level/agent/policy/online"
RASPBERRY_PI_SAC_OUTPUT = f"{_SAC}/network_1/ppo_head_0/policy"
"""Cars with a Raspberry Pi ask for this from a SAC model, though DeepRacer's own have no such tensor."""


def input_name(sensor: str, metadata: ModelMetadata) -> str:
    return f"{_SAC if metadata.algorithm == 'sac' else _PPO}/network_0/{sensor}/{sensor}"


def layers_scope(metadata: ModelMetadata) -> str:
    return f"{_SAC}/network_0" if metadata.algorithm == "sac" else f"{_PPO}/network_1"


def head_scope(metadata: ModelMetadata) -> str:
    return f"{layers_scope(metadata)}/{'sac_policy' if metadata.algorithm == 'sac' else 'ppo'}_head_0"


def output_name(metadata: ModelMetadata) -> str:
    return f"{head_scope(metadata)}/policy"


def trained_output_name(metadata: ModelMetadata) -> str:
    """In our archives for the car: a continuous action, before it is mapped to the car's."""
    return f"{head_scope(metadata)}/as_trained"
