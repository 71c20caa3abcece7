"""The test of a run's best model. It is worked out once, when training chooses the model, and stored."""

from dataclasses import asdict, dataclass

from pydantic import TypeAdapter, ValidationError

from racecar_rl.errors import InputError
from racecar_rl.store.run import BEST_MODEL_TEST, Run
from racecar_rl.workers.results import LapSummary

FORMAT_VERSION = 1


@dataclass(frozen=True)
class BestModelTest:
    checkpoint: str
    tracks: list[str]
    summary: LapSummary


def store_test(run: Run, test: BestModelTest) -> None:
    run.put_json(BEST_MODEL_TEST, {"format_version": FORMAT_VERSION} | asdict(test))


def stored_test(run: Run) -> BestModelTest | None:
    """None unless the checkpoint that is the run's best now has been tested."""
    record = run.get_json(BEST_MODEL_TEST)
    if record is None or not run.checkpoints():
        return None
    where = run.store.where(BEST_MODEL_TEST)
    if isinstance(record, dict) and (version := record.get("format_version")) != FORMAT_VERSION:
        raise InputError(f"{where} has format version {version}. Upgrade racecar_rl.")
    try:
        test = TypeAdapter(BestModelTest).validate_python(record)
    except ValidationError as error:
        raise InputError(f"{where} is damaged: {error.errors()[0]['msg']}.") from error
    return test if test.checkpoint == run.choose("best") else None
