"""What is known of an algorithm before it trains. A declaration imports nothing that is slow to load."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from racecar_rl.settings.document import Citations
from racecar_rl.settings.metadata import ModelMetadata

if TYPE_CHECKING:
    from racecar_rl.settings.training import TrainingSettings


@dataclass(frozen=True)
class Declaration:
    training: str
    """The module that has its `check_inputs`, `check_parent` and `train`."""
    metadata: ModelMetadata
    """Without a file. If these actions are continuous, a file's must be too."""
    defaults: Callable[[Mapping[str, Any]], Mapping[str, Any]]
    """From the options that were given to the defaults that differ from those declared."""
    uses: Callable[["TrainingSettings"], set[str]]
    """Which of the algorithms' options have an effect. The user is told of any other that was given."""
    check: Callable[["TrainingSettings", ModelMetadata, Citations], None]
    per_job: Collection[str] = ()
    """Its options that a child does not inherit."""
    changeable: Collection[str] = ()
    """Its options that --resume may change."""
    learner: str = ""
    """For a model-free algorithm: its Learner, as module:Class."""
    dense_learner: str = ""
    """One that needs no PyTorch, for the networks that have only dense layers."""
    gpu_learner: str = ""
    quick: bool = False
    """Whether an update takes about as long as the driving for it."""

    @property
    def model_free(self) -> bool:
        return bool(self.learner)
