"""Pointing out UTF-8 data files that `--data.encoding` would garble. It changes no decoding."""

import codecs
import logging
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from leyden.cli.parser import CLI
from leyden.config.setting_names import flatten
from leyden.errors import UserError, require
from leyden.io import files
from leyden.io.text import TextReader

log = logging.getLogger(__name__)

# In a checkpoint's record. A run without it read its UTF-8 files as UTF-8, whatever the setting.
ONE_ENCODING = "one_encoding"


def report_garbled_files(cli: CLI) -> None:
    """Warn of each such file, or refuse it if the checkpoint's run read it as other text."""
    reader = getattr(cli.datamodule, "reader", None)
    if not isinstance(reader, TextReader) or codecs.lookup(reader.encoding).name == "utf-8":
        return
    saved = cli.start.saved
    for path in _data_files(cli):
        if not _is_garbled(path, reader):
            continue
        problem = (
            f"{path} is UTF-8, but --data.encoding {reader.encoding} applies to every file and "
            "garbles this one. Save all the data as UTF-8, and give --data.encoding utf-8."
        )
        if saved and not saved.record.get(ONE_ENCODING):
            require(
                files.sha256(path) not in saved.record.get("checksums", {}).values(),
                f"{problem} The release that wrote {saved.path} read this file as UTF-8, so the "
                "run cannot resume; to train on, start a new one with --init_from.",
            )
        log.warning("%s", problem)


def _data_files(cli: CLI) -> Iterator[Path]:
    settings = dict(flatten(cli.resolved()))
    for key in cli.path_settings:
        if key.startswith("data.") and settings.get(key):
            named = Path(settings[key])
            yield from filter(Path.is_file, sorted(named.iterdir()) if named.is_dir() else [named])


def _is_garbled(path: Path, reader: TextReader) -> bool:
    as_utf8 = replace(reader, encoding="utf-8")
    try:
        if not sum(not line.isascii() for line in as_utf8.lines(path)):
            return False
    except UserError:
        return False
    try:  # with a byte-order mark, the two readings agree
        return any(a != b for a, b in zip(as_utf8.lines(path), reader.lines(path), strict=False))
    except UserError:
        return True
