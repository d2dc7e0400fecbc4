"""From the folders that a user names to the runs in them."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from leyden.errors import require
from leyden.reports.runs import Run, is_run

_DEPTH = 3  # from `runs` down to `runs/<task>/<recipe>/<time>`


def runs_in(folders: Sequence[Path]) -> list[Run]:
    """Return each run once, named by what sets its path apart from the others'."""
    paths = paths_in(folders)
    shared = len(Path(os.path.commonpath([whole.parent for whole in paths])).parts)
    return [Run.read(path, "/".join(whole.parts[shared:])) for whole, path in paths.items()]


def paths_in(folders: Sequence[Path]) -> dict[Path, Path]:
    """Map each run's real path to the one by which it was found."""
    paths: dict[Path, Path] = {}
    for folder in folders:
        require(folder.exists(), f"{folder} does not exist; name a run folder.")
        require(folder.is_dir(), f"{folder} is a file; name the run's folder.")
        found = list(_search(folder, _DEPTH))
        require(
            found,
            f"{folder} holds no run. Name a folder that `fit` or `sweep` wrote: a run's has "
            "summary.json and metrics.csv.",
        )
        for path in found:
            paths.setdefault(path.resolve(), path)
    return paths


def _search(folder: Path, depth: int) -> Iterator[Path]:
    if is_run(folder):
        yield folder
    elif depth:
        inside = [x for x in folder.iterdir() if x.is_dir() and not x.name.startswith(".")]
        for child in sorted(inside, key=_in_order):
            yield from _search(child, depth - 1)


def _in_order(path: Path) -> str:
    """Put `seed-9` before `seed-10`."""
    return re.sub(r"\d+", lambda digits: digits[0].zfill(12), path.name)
