"""What the pages say of a run's saved model: its stored test, and any damage to its checkpoints."""

from dataclasses import asdict, dataclass, field
from typing import Any

from racecar_rl.errors import InputError
from racecar_rl.evaluation.result_files import BestModelTest, stored_test
from racecar_rl.store.run import Run


@dataclass(frozen=True)
class SavedModel:
    test: BestModelTest | None = None
    """None if there is no test, or if the checkpoint that took it can no longer be read."""
    problems: list[str] = field(default_factory=list)

    def test_json(self) -> dict[str, Any] | None:
        """The figures have the keys of `evaluation` in what `racecar train --json` prints."""
        if self.test is None:
            return None
        return {"checkpoint": self.test.checkpoint, "tracks": self.test.tracks, **asdict(self.test.summary)}


def read_saved_model(run: Run) -> SavedModel:
    """Opens the best checkpoint, which races, and the last, from which training resumes."""
    damaged: dict[str, str] = {}
    try:
        for name in dict.fromkeys(map(run.choose, ("best", "last") if run.checkpoints() else ())):
            try:
                run.load(name)
            except InputError as error:
                if name in run.checkpoints().values():  # or a trainer has just pruned it
                    damaged[name] = str(error)
        test = stored_test(run)
    except InputError as error:
        return SavedModel(None, [*damaged.values(), str(error)])
    return SavedModel(test if test and test.checkpoint not in damaged else None, [*damaged.values()])
