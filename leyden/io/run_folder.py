"""A run's folder: where each file is, and who may write there."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

import filelock

from leyden import exhibits
from leyden.errors import UserError
from leyden.exhibits import Exhibit
from leyden.io import files, ownership

# What a task, W&B or a sweep may add to a run's folder.
_TASK_FILES = ("confusion.csv", "classes.csv", "projector_config.pbtxt")
_OTHER_ENTRIES = ("projector", "wandb", "output.log", ".claim")
holds_exhibits = ownership.begins_with('{"leyden_exhibits"')


@dataclass(frozen=True)
class RunFolder:
    """The paths in one run folder."""

    path: Path

    @classmethod
    def create(cls, parent: Path) -> "RunFolder":
        """Make a folder named after the time, which no other run can have taken."""
        stamp = time.strftime("%Y-%m-%d_%H-%M-%S")
        parent.mkdir(parents=True, exist_ok=True)
        for attempt in count(1):
            path = parent / (stamp if attempt == 1 else f"{stamp}_{attempt}")
            try:
                path.mkdir()
                break
            except FileExistsError:
                continue
        return cls(path)

    @property
    def config(self) -> Path:
        return self.path / "config.yaml"

    @property
    def metrics(self) -> Path:
        return self.path / "metrics.csv"

    @property
    def summary(self) -> Path:
        return self.path / "summary.json"

    @property
    def exhibits(self) -> Path:
        return self.path / "exhibits.json"

    @property
    def history(self) -> Path:
        return self.path / "history.json"

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def test_record(self) -> Path:
        return self.path / "test_record"

    @property
    def lock(self) -> Path:
        return self.path / ".lock"

    @property
    def checkpoints(self) -> Path:
        return self.path / "checkpoints"

    @property
    def last(self) -> Path:
        return self.checkpoints / "last.ckpt"

    @property
    def best(self) -> Path:
        return self.checkpoints / "best.ckpt"

    def periodic(self, step: int) -> Path:
        return self.checkpoints / f"step-{step:08d}.ckpt"

    def periodic_checkpoints(self) -> list[Path]:
        """Return the retained checkpoints, oldest first."""
        return sorted(self.checkpoints.glob("step-" + "[0-9]" * 8 + ".ckpt"))

    def kept_checkpoints(self) -> list[Path]:
        """Return those that exist besides `last.ckpt`."""
        return [self.best] * self.best.exists() + self.periodic_checkpoints()

    def records(self) -> list[Path]:
        """Return the files that a run may write beside its checkpoints."""
        own = [self.config, self.metrics, self.summary, self.exhibits, self.history, self.report]
        return own + [self.path / name for name in _TASK_FILES]

    def owns(self, path: Path) -> bool:
        """Whether this is a run's folder, however it ended, and a path inside it is the run's."""
        entries = [*self.records(), self.lock, self.checkpoints, self.test_record]
        entries += [self.path / name for name in _OTHER_ENTRIES]
        return any(map(path.is_relative_to, entries)) and bool(
            self.read_summary() or self.last.exists() or self.kept_checkpoints()
        )

    def read_summary(self) -> dict[str, Any]:
        """Return `summary.json`, or nothing if it is missing or is not a run's."""
        try:
            summary = json.loads(self.summary.read_bytes())
        except (OSError, ValueError):
            return {}
        return summary if isinstance(summary, dict) and "format_version" in summary else {}

    def write_summary(self, summary: dict[str, Any]) -> None:
        files.write_text(self.summary, to_json(summary))

    def read_exhibits(self) -> tuple[int, list[Exhibit]]:
        """Return the step of the validation whose exhibits are kept, and those exhibits."""
        if not self.exhibits.exists():
            return 0, []
        try:
            kept = json.loads(self.exhibits.read_bytes())
            return int(kept["step"]), [*filter(None, map(exhibits.from_plain, kept["exhibits"]))]
        except (ValueError, KeyError, TypeError):
            raise UserError(f"{self.exhibits} is damaged, or is not a run's.") from None

    def write_exhibits(self, step: int, shown: Sequence[Exhibit]) -> None:
        ownership.require_replaceable(self.exhibits, holds_exhibits, "a run's", "--run_dir")
        plain = {"leyden_exhibits": 1, "step": step, "exhibits": [*map(exhibits.to_plain, shown)]}
        # A task's numbers may well be NumPy's or torch's.
        relaxed = json.dumps(plain, default=lambda number: number.item())
        strict = json.loads(relaxed, parse_constant=lambda name: None)
        files.write_text(self.exhibits, json.dumps(strict) + "\n")

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the folder for this process. The system frees the lock if the process dies."""
        self.path.mkdir(parents=True, exist_ok=True)
        lock = filelock.FileLock(self.lock, timeout=2)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise UserError(
                f"Another process is training in {self.path}. Stop it, or choose another --run_dir."
            ) from None
        try:
            files.remove_partial_files(self.path)
            files.remove_partial_files(self.checkpoints)
            yield
        finally:
            lock.release()


def to_json(value: Any) -> str:
    """Return strict JSON, in which a number that is not finite is null."""
    relaxed = json.dumps(value)
    strict = json.loads(relaxed, parse_constant=lambda name: None)
    return json.dumps(strict, indent=2, ensure_ascii=False) + "\n"
