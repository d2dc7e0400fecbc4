"""What `test --run_dir` leaves in a run's folder: scores, item statistics and predictions."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

import numpy as np

from leyden.errors import UserError, require
from leyden.io import files, ownership
from leyden.io.run_folder import RunFolder, to_json
from leyden.statistics.items import Example, Items, Statistics
from leyden.statistics.tally import Tally

_SCORES, _STATISTICS, _PREDICTIONS = "scores.json", "statistics.npz", "predictions.jsonl"
_MARK = "leyden_test"
_is_ours = ownership.begins_with(f'{{\n  "{_MARK}"')


@dataclass(frozen=True)
class Outcome:
    """A test's results, and what they are the results of.

    Attributes:
        step: How far the run had trained.
        checkpoint: The SHA-256 of its `best.ckpt`.
        checksums: Those of the test data: of each kind of item, or else of each file.
        settings: Those given to `test` that are not the run's own.
        scores: With their baselines and intervals.
    """

    step: int
    checkpoint: str
    checksums: dict[str, str]
    settings: dict[str, Any]
    scores: dict[str, float]
    protocol: dict[str, str]
    verdict: str = ""
    reason: str = ""


class RecordedTest:
    """A run's latest test. The items' files are opened only for a comparison."""

    def __init__(self, folder: RunFolder) -> None:
        self._run, self._folder = folder, folder.test_record
        try:
            stored = json.loads((self._folder / _SCORES).read_bytes())
            require(stored.pop(_MARK) == 1, f"{self._folder} is from a later Leyden; upgrade.")
            self._files, self._items = dict(stored.pop("files")), list(stored.pop("items"))
            self.sizes: dict[str, int] = {each["unit"]: int(each["count"]) for each in self._items}
            outcome = Outcome(**stored)
            scores = {name: float(x) for name, x in outcome.scores.items() if x is not None}
            parts: Any = {x: dict(stored[x]) for x in ("checksums", "settings", "protocol")}
            self.outcome = replace(outcome, step=int(outcome.step), scores=scores, **parts)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            raise self._damaged(_SCORES) from None

    @classmethod
    def of(cls, folder: RunFolder) -> "RecordedTest | None":
        return cls(folder) if (folder.test_record / _SCORES).exists() else None

    def is_stale(self, step: int) -> bool:
        """Whether the run, which is now at this step, has trained on or has another best model."""
        best = self._run.best
        replaced = best.is_file() and files.sha256(best) != self.outcome.checkpoint
        return step != self.outcome.step or replaced

    @cached_property
    def tallies(self) -> dict[str, Tally]:
        """By their unit."""
        found = {}
        with np.load(self._verified(_STATISTICS), allow_pickle=False) as arrays:
            for each in self._items:
                unit = each["unit"]
                statistics = {
                    name: Statistics(formula, arrays[name])
                    for name, formula in each["formulas"].items()
                }
                found[unit] = Tally(unit, self.outcome.checksums[unit], arrays[unit], statistics)
        return found

    def examples(self, unit: str, places: Sequence[int]) -> list[Example]:
        """Return some of one kind of item."""
        first = sum(self.sizes[x] for x in list(self.sizes)[: list(self.sizes).index(unit)])
        lines = self._verified(_PREDICTIONS).read_bytes().split(b"\n")
        rows = (json.loads(lines[first + place]) for place in places)
        return [Example(*map(row.get, Example._fields)) for row in rows]

    def _verified(self, name: str) -> Path:
        """A kill between two of the files would otherwise pair one test with another's items."""
        path = self._folder / name
        if not path.is_file() or files.sha256(path) != self._files.get(name):
            raise self._damaged(name)
        return path

    def _damaged(self, name: str) -> UserError:
        return UserError(
            f"{self._folder / name} is missing or damaged. `test --run_dir {self._run.path}` "
            "writes it anew."
        )


def write(folder: RunFolder, outcome: Outcome, tested: Sequence[tuple[Items, Tally]]) -> None:
    """Replace a run's record. The scores go last, with the other files' checksums."""
    record = folder.test_record
    ownership.require_folder(record, "--run_dir")
    ownership.make_way(record / _SCORES, _is_ours)
    arrays: dict[str, Any] = {}
    with files.atomic_write(record / _PREDICTIONS, follow_link=False) as file:
        for items, tally in tested:
            arrays |= {tally.unit: tally.places, **{x: y for x, (_, y) in tally.statistics.items()}}
            for number, example in zip(count(1), items.examples):
                row: Mapping[str, Any] = {"unit": items.unit, "number": number, **example._asdict()}
                line = json.dumps(row, ensure_ascii=False) + "\n"
                file.write(line.encode(errors="backslashreplace"))
    with files.atomic_write(record / _STATISTICS, follow_link=False) as file:
        np.savez_compressed(file, **arrays)
    listed = [
        {
            "unit": tally.unit,
            "count": len(tally.places),
            "formulas": {name: each.formula for name, each in tally.statistics.items()},
        }
        for _, tally in tested
    ]
    sums = {name: files.sha256(record / name) for name in (_STATISTICS, _PREDICTIONS)}
    with files.atomic_write(record / _SCORES, follow_link=False) as file:
        contents = to_json({_MARK: 1, **asdict(outcome), "items": listed, "files": sums})
        file.write(contents.encode(errors="backslashreplace"))
