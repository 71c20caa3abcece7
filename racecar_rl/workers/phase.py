"""What a worker is doing, in the words that DeepRacer publishes."""

from enum import StrEnum


class Phase(StrEnum):
    WAITING = "Waiting"
    TRAINING = "Training"
    EVALUATING = "Evaluating"
    IDLE = "Idle"
