"""The folder of `fit --seeds`, which holds a run for each seed."""

import re
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from leyden.io.run_folder import RunFolder

_MARK = ".experiment"


@dataclass(frozen=True)
class ExperimentFolder:
    """A seed's folder is made before its run starts, so that jobs can add seeds side by side."""

    path: Path

    @classmethod
    def around(cls, run: RunFolder) -> "ExperimentFolder | None":
        """Return the experiment that a run is a seed of."""
        path = run.path if run.path.name else run.path.absolute()
        return (
            found if _seed_of(path) is not None and (found := cls(path.parent)).exists() else None
        )

    def exists(self) -> bool:
        return (self.path / _MARK).is_file()

    @property
    def name(self) -> str:
        return self.path.resolve().name

    def run(self, seed: int) -> RunFolder:
        return RunFolder(self.path / f"seed-{seed}")

    def seeds(self) -> list[int]:
        found = (_seed_of(path) for path in self.path.glob("seed-*") if path.is_dir())
        return sorted(seed for seed in found if seed is not None)

    def add(self, seeds: Iterable[int]) -> None:
        for seed in seeds:
            self.run(seed).path.mkdir(parents=True, exist_ok=True)
        if not self.exists():
            (self.path / _MARK).touch()

    def withdraw(self, seeds: Iterable[int]) -> None:
        """Take back those seeds that have not started, and with the last of them the folder."""
        for seed in seeds:
            with suppress(OSError):
                self.run(seed).path.rmdir()
        if not self.seeds():
            with suppress(OSError):
                (self.path / _MARK).unlink()
                self.path.rmdir()


def _seed_of(path: Path) -> int | None:
    found = re.fullmatch(r"seed-(0|[1-9][0-9]*)", path.name)
    return int(found[1]) if found else None
