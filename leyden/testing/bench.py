"""What the checks share: a task's commands, and the fixtures that hand it to them."""

import json
import os
import sys
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, ClassVar

import pytest

import leyden
from leyden.testing import jobs
from leyden.testing.commands import Result, run
from leyden.testing.isolation import home_folder, isolation
from leyden.testing.references import finished_run
from leyden.testing.task import Task

# Saves and validations interleave, and fall on either side of the steps where runs are broken.
_TWELVE_STEPS = [
    "--trainer.max_steps=12",
    "--trainer.val_check_interval=4",
    "--trainer.log_every_n_steps=2",
    "--checkpoint.every_n_steps=3",
]


class Bench:
    """Runs one task's commands."""

    def __init__(self, task: Task, folders: pytest.TempPathFactory) -> None:
        self.task, self._folders = task, folders
        self.tiny = [*task.tiny, *_TWELVE_STEPS]
        given = task.inputs
        self.inputs = list(given(folders.mktemp("inputs")) if callable(given) else given)
        self.stdin = "".join(f"{each}\n" for each in self.inputs)

    def on(self, ranks: int, *arguments: object, **options: Any) -> Result:
        return (jobs.on if self.task.launched else jobs.side_by_side)(ranks, *arguments, **options)

    def finished(self, ranks: int, *arguments: str) -> Path:
        """Return the folder of an unbroken run."""
        return finished_run(self._folders, *arguments, ranks=ranks, on=self.on)

    def learnt(self) -> Path:
        return self.finished(1, *self.task.small)

    def opening(self, checkpoint: str | Path) -> list[str]:
        """Return the arguments with which a command opens a checkpoint."""
        allowed = [f"--allow_import={module}" for module in self.task.allow_import]
        return [f"--ckpt_path={checkpoint}", *allowed]

    def assert_predicts(self, checkpoint: str | Path, **options: Any) -> None:
        """Assert one output for each input, the same from the command as from Python."""
        out = run("predict", *self.opening(checkpoint), stdin=self.stdin, **options).succeeded().out
        expected = leyden.load(checkpoint, allow_import=self.task.allow_import).predict(self.inputs)
        assert len(expected) == len(self.inputs)
        if isinstance(expected[0], str):  # which may span lines
            assert out == "".join(f"{each}\n" for each in expected)
        else:
            assert [json.loads(line) for line in out.splitlines()] == expected


class Checks:
    """Runs each of a subclass's tests on each of its `tasks`."""

    tasks: ClassVar[Mapping[str, Task]]

    def pytest_generate_tests(self, metafunc: pytest.Metafunc) -> None:
        if "task" in metafunc.fixturenames:
            metafunc.parametrize("task", self.tasks.values(), ids=list(self.tasks))

    @pytest.fixture
    def bench(
        self,
        task: Task,
        tmp_path: Path,
        tmp_path_factory: pytest.TempPathFactory,
        monkeypatch: pytest.MonkeyPatch,
    ) -> Iterator[Bench]:
        # Other processes must find a plugin wherever this one does, though the folder changes.
        paths = [str(Path(path).absolute()) for path in sys.path]
        monkeypatch.setattr(sys, "path", paths)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(paths))
        monkeypatch.chdir(tmp_path)
        with isolation(home_folder(tmp_path_factory)):
            yield Bench(task, tmp_path_factory)
