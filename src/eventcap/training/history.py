"""What a run records as it goes: losses and validation scores, as JSON and for TensorBoard."""

import json
from dataclasses import dataclass, field
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from eventcap.core.errors import EventcapError
from eventcap.core.files import write_text
from eventcap.runs.record import RunRecord

HISTORY_FILE = "history.json"


@dataclass
class History:
    """`validations` holds the step, the epoch and the scores of each; `best` is the place of the one that was kept."""

    validations: list[dict[str, float]] = field(default_factory=list)
    best: int = 0
    finished: bool = False

    def add(self, validation: dict[str, float], *, keep: str) -> None:
        self.validations.append(validation)
        # Validations from before the calibration were decoded another way, so they do not compete with later ones.
        merits = [(scores.get("calibrated", False), scores["meteor"] + scores["soda_c"]) for scores in self.validations]
        self.best = len(merits) - 1 if keep == "last" else merits.index(max(merits))

    def describe(self, place: int) -> str:
        shown = "epoch {epoch:g}, with F1 {f1:.1f}, METEOR {meteor:.1f}, CIDEr {cider:.1f} and SODA_c {soda_c:.1f}"
        return shown.format_map(self.validations[place])

    def stored(self) -> dict[str, Any]:
        return {"validations": self.validations, "best": self.best, "finished": self.finished}

    def save(self, directory: Path) -> None:
        write_text(directory / HISTORY_FILE, json.dumps(self.stored(), indent=1))

    @classmethod
    def load(cls, directory: Path) -> "History":
        path = directory / HISTORY_FILE
        try:
            return cls(**json.loads(path.read_bytes())) if path.exists() else cls()
        except (ValueError, TypeError) as error:
            raise EventcapError(f"{path}: damaged ({error}).") from error


class Board:
    """TensorBoard's event files, if it is installed. What a killed run wrote after its checkpoint is hidden."""

    def __init__(self, directory: Path | None, record: RunRecord, step: int) -> None:
        self._writer = None
        if directory and find_spec("tensorboard"):
            from torch.utils.tensorboard import SummaryWriter

            self._writer = SummaryWriter(str(directory / "tensorboard"), purge_step=step + 1, flush_secs=30)
            facts = record.model_dump_json(include={"settings", "versions"}, indent=1)
            self._writer.add_text("run", f"```\n{facts}\n```", step + 1)

    def write(self, group: str, values: dict[str, float], step: int) -> None:
        if self._writer:
            for name, value in values.items():
                self._writer.add_scalar(f"{group}/{name}", value, step)

    def close(self) -> None:
        if self._writer:
            self._writer.close()
