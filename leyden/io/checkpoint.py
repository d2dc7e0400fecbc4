"""The checkpoint format: one Lightning checkpoint, plus a record of what made it."""

import logging
import pickle
import re
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import torch

from leyden.errors import UserError, require
from leyden.io.files import atomic_write
from leyden.io.migrations import MIGRATIONS
from leyden.io.release import FORMAT_VERSION, VERSION
from leyden.io.text import require_file

log = logging.getLogger(__name__)

RECORD = "leyden"


def stamp(contents: dict[str, Any], model: Any, data: Any, run: Mapping[str, Any]) -> None:
    """Add the record. Outside the command line, the settings are the model's own."""
    settings = {k: v for k, v in model.hparams.items() if not k.startswith("_")}
    vocabs = settings.pop("vocabs") if "vocabs" in settings else getattr(data, "vocabs", None)
    class_path = f"{type(model).__module__}.{type(model).__qualname__}"
    contents[RECORD] = {
        "config": {"model": {"class_path": class_path, "init_args": settings}},
        **run,
        "format_version": FORMAT_VERSION,
        "version": VERSION,
        "vocabs": vocabs or None,
    }


def write(contents: dict[str, Any], path: Path) -> None:
    """Write beside `path`, sync and rename, so that a failure leaves the old file whole."""
    first = not path.exists()
    with atomic_write(path) as file:
        try:
            torch.save(contents, file)
        except RuntimeError as error:  # torch hides a full disk behind an error of its own
            if isinstance(error.__context__, OSError):
                raise error.__context__ from None
            raise
    if first and (unsafe := torch.serialization.get_unsafe_globals_in_checkpoint(path)):
        log.warning(
            "%s holds %s, so it will not load. Save only tensors and plain values.",
            path,
            ", ".join(unsafe),
        )


def read(path: Path) -> dict[str, Any]:
    """Return a checkpoint in the current format, on the CPU. Nothing in it is run or imported."""
    require_file(path)
    foreign = f"{path} is not a Leyden checkpoint; name one that `fit` wrote."
    with path.open("rb") as file:
        require(file.read(2) == b"PK" or file.tell() == 0, foreign)
        try:
            with zipfile.ZipFile(file) as archive:  # torch.load does not verify its checksums
                require(any(name.endswith("/data.pkl") for name in archive.namelist()), foreign)
                if archive.testzip() is not None:
                    raise zipfile.BadZipFile
            file.seek(0)
            contents = torch.load(file, map_location="cpu", weights_only=True)
        except pickle.UnpicklingError:
            raise UserError(
                f"{path} holds Python objects, which could run code when loaded. Leyden loads "
                "only checkpoints of tensors and plain values."
            ) from None
        except (UserError, MemoryError):
            raise
        except Exception:  # damage surfaces as almost any kind of error
            raise UserError(
                f"{path} is truncated or damaged. Copy it again, or use another checkpoint."
            ) from None
    record = contents.get(RECORD) if isinstance(contents, dict) else None
    if not isinstance(record, dict) or not isinstance(record.get("format_version"), int):
        raise UserError(foreign)
    version = record["format_version"]
    require(
        version <= FORMAT_VERSION,
        f"{path} has format {version}, from Leyden {record.get('version')}; this Leyden "
        f"({VERSION}) reads up to format {FORMAT_VERSION}. Upgrade Leyden.",
    )
    require(isinstance(record.get("config"), dict) and "state_dict" in contents, foreign)
    for older in range(version, FORMAT_VERSION):
        require(older in MIGRATIONS, foreign)
        MIGRATIONS[older](contents, record)
        record["format_version"] = older + 1
    return contents


def read_if_whole(path: Path) -> dict[str, Any] | None:
    """Return a checkpoint, or None if it is missing, damaged or foreign."""
    try:
        return read(path)
    except UserError:
        return None


@contextmanager
def explaining_mismatch(path: Path | None) -> Iterator[None]:
    """Turn torch's list of weights that do not fit the model into one message."""
    try:
        yield
    except RuntimeError as error:
        if path is None or "loading state_dict" not in str(error):
            raise
        first = re.sub(r"(?<=\"), \".*", ", ...", str(error).splitlines()[1].strip())
        raise UserError(
            f"The weights in {path} do not fit the model as configured ({first.rstrip('. ')}). "
            "Leave out the settings that change the model's shape."
        ) from None
