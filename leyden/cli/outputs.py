"""Opening `--output` without harm to anything that the command reads."""

import json
import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout
from pathlib import Path
from typing import BinaryIO

from leyden import ranks
from leyden.cli import replacing
from leyden.cli.parser import CLI
from leyden.config.setting_names import flatten
from leyden.errors import require
from leyden.io import files, ownership, tables
from leyden.io.text import STANDARD_STREAM

SCORE_COLUMNS = ["metric", "score", "baseline"]
INTERVAL_COLUMNS = ["low", "high"]


@contextmanager
def opened(cli: CLI) -> Iterator[BinaryIO | None]:
    """Yield the output on rank 0. A file is replaced only if the command succeeds."""
    path = cli.config.output
    if path is not None and str(path) != STANDARD_STREAM:
        path = path.expanduser()
        _require_safe_to_replace(cli, path)
    if path is None or not ranks.is_first_process():
        yield None
    elif str(path) == STANDARD_STREAM:
        stream = sys.stdout.buffer
        with redirect_stdout(sys.stderr):  # whatever else is printed must not mix with it
            yield stream
    else:
        with replacing.replacing(path) as file:
            yield file


def _require_safe_to_replace(cli: CLI, output: Path) -> None:
    if output.is_file():
        _require_unread(cli, output)
    replacing.require_unreserved(output)
    if cli.request.command == "predict":
        ownership.require_replaceable(output, _may_hold_predictions, "predictions", "--output")
    else:
        ownership.require_replaceable(output, _holds_scores, "a file of scores", "--output")


def _require_unread(cli: CLI, output: Path) -> None:
    settings = dict(flatten(cli.resolved()))
    read = {f"--{key}": Path(settings[key]) for key in cli.path_settings}
    read |= {"--ckpt_path": cli.config.ckpt_path, "--input": cli.config.get("input")}
    for option, path in read.items():
        if path is None:
            continue
        same = _is_standard_input(output) if str(path) == STANDARD_STREAM else _same(output, path)
        require(not same, f"--output {output} is the same file as {option}; choose another.")
        inside = output.resolve().is_relative_to(path.expanduser().resolve())
        require(
            not inside or ownership.is_text(output),
            f"--output {output} is one of the files of {option}; choose another.",
        )
    saved = cli.start.saved
    data = (
        {digest: role for role, digest in saved.record.get("checksums", {}).items()}
        if saved
        else {}
    )
    role = data.get(files.sha256(output))
    require(not role, f"--output {output} is the model's {role} data; choose another.")


def _may_hold_predictions(path: Path) -> bool:
    """A table's columns are compared later, when the first answer has settled them."""
    return ownership.is_text(path) and bool(not tables.form_of(path) or tables.columns_in(path))


def _holds_scores(path: Path) -> bool:
    if tables.form_of(path):
        return tables.columns_in(path) in (SCORE_COLUMNS, SCORE_COLUMNS + INTERVAL_COLUMNS)
    with path.open("rb") as file:
        head = file.read(1 << 20)
    try:
        return all(isinstance(x, int | float | None) for x in json.loads(head).values())
    except (ValueError, AttributeError):
        return False


def _same(output: Path, path: Path) -> bool:
    return path.expanduser().exists() and output.samefile(path.expanduser())


def _is_standard_input(output: Path) -> bool:
    try:
        return os.path.samestat(os.fstat(sys.stdin.fileno()), output.stat())
    except (OSError, ValueError):
        return False
