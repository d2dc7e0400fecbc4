"""Unbroken runs, each trained once in a session of pytest, whichever of its workers asks first."""

import shutil
from collections.abc import Callable
from pathlib import Path

import filelock
import pytest

from leyden.seeding import derive_seed
from leyden.testing import jobs
from leyden.testing.commands import Result
from leyden.testing.isolation import common_folder


def finished_run(
    folders: pytest.TempPathFactory,
    *arguments: str,
    ranks: int = 1,
    on: Callable[..., Result] = jobs.side_by_side,
) -> Path:
    """Return the folder that `fit` leaves, given these arguments. Copy it before changing it."""

    def train(folder: Path) -> None:
        on(ranks, "fit", *arguments, "--run_dir", folder, env={"WITNESS": folder}).succeeded()

    return made_once(folders, f"{derive_seed(ranks, arguments):x}", train)


def made_once(folders: pytest.TempPathFactory, name: str, fill: Callable[[Path], None]) -> Path:
    """Return a folder that `fill` has filled, in this worker of pytest-xdist or in another."""
    folder = common_folder(folders) / "leyden-shared" / name
    folder.parent.mkdir(exist_ok=True)
    done = folder.with_suffix(".done")
    with filelock.FileLock(folder.with_suffix(".lock")):
        if not done.exists():
            shutil.rmtree(folder, ignore_errors=True)  # what a failed attempt left
            folder.mkdir()
            fill(folder)
            done.touch()
    return folder
