"""Opening `--output` without harm to anything that the command reads."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import BinaryIO

from leyden import files, ranks
from leyden.cli.parser import CLI
from leyden.cli.request import flatten
from leyden.errors import require
from leyden.text import STANDARD_STREAM


@contextmanager
def opened(cli: CLI) -> Iterator[BinaryIO | None]:
    """Yield the output on rank 0. A file is replaced only if the command succeeds."""
    path = cli.config.output
    if path is not None and str(path) != STANDARD_STREAM:
        path = path.expanduser()
        _require_harmless(cli, path)
    if path is None or not ranks.is_first_process():
        yield None
    elif str(path) == STANDARD_STREAM:
        stream = sys.stdout.buffer
        with redirect_stdout(sys.stderr):  # whatever else is printed must not mix with it
            yield stream
    else:
        with files.atomic_write(path) as file:
            yield file


def _require_harmless(cli: CLI, output: Path) -> None:
    require(not output.is_dir(), f"--output {output} is a folder; name a file.")
    if not output.is_file():
        return
    settings = dict(flatten(cli.resolved()))
    read = {f"--{key}": Path(settings[key]) for key in cli.path_settings}
    read |= {"--ckpt_path": cli.config.ckpt_path, "--input": cli.config.get("input")}
    for option, path in read.items():
        if path is None:
            continue
        same = _is_standard_input(output) if str(path) == STANDARD_STREAM else _same(output, path)
        require(not same, f"--output {output} is the same file as {option}; choose another.")
    if cli.request.command != "predict":  # it may be one of the files that are being scored
        with output.open("rb") as file:
            holds_scores = file.read(64).lstrip()[:1] in (b"", b"{")
        require(holds_scores, f"--output {output} exists and holds no scores; choose another.")


def _same(output: Path, path: Path) -> bool:
    return path.expanduser().exists() and output.samefile(path.expanduser())


def _is_standard_input(output: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()), output.stat())
    except (OSError, ValueError):
        return False
