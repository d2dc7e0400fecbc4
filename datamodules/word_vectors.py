"""Reading word vectors in word2vec's text format."""

import re
from collections.abc import Container
from itertools import chain, islice
from pathlib import Path

import numpy as np

from leyden.errors import UserError, require
from leyden.io.text import TextReader

# Only these separate fields: a token may hold any other kind of space.
_SEPARATOR = re.compile(r"[ \t]+")
_ROWS_TO_FIND_THE_SIZE = 100


def read_word_vectors(
    path: Path,
    reader: TextReader,
    dim: int,
    wanted: Container[str],
    remedy: str = "Give --model.dim {0}",
) -> dict[str, np.ndarray]:
    """Return the first vector of each wanted token. The `count dim` header is optional.

    A row's last `dim` fields are its vector, and all that comes before them is its token.
    `remedy` says how to make the model take vectors of another size, which replaces its `{0}`.
    """
    lines = enumerate(reader.lines(path), 1)
    rows = ((number, line.rstrip(" \t")) for number, line in lines if line.strip(" \t"))
    first = list(islice(rows, _ROWS_TO_FIND_THE_SIZE))
    header = re.fullmatch(r"[ \t]*(\d+)[ \t]+(\d+)", first[0][1]) if first else None
    first = first[1:] if header else first
    require(first, f"{path} holds no vectors.")
    if header:
        size = int(header[2])
    else:  # a token may end in a number, and a row may be damaged, so take the usual count
        size = int(np.bincount([_trailing_numbers(line) for _, line in first]).argmax())
    require(size, f"{path}, line {first[0][0]}: expected a token, then numbers, with spaces.")
    require(
        size == dim,
        f"{path} holds vectors of {size} numbers, but the model's have {dim}. "
        f"{remedy.format(size)}, or other vectors.",
    )
    vectors: dict[str, np.ndarray] = {}
    count = 0
    for number, line in chain(first, rows):
        fields = _SEPARATOR.split(line)
        token, count = " ".join(fields[:-dim]), count + 1
        try:
            vector = np.array(fields[-dim:], dtype=np.float64)
            if len(fields) <= dim or not (np.abs(vector) < np.finfo(np.float32).max).all():
                raise ValueError
        except ValueError:
            raise UserError(
                f"{path}, line {number}: expected a token, then {dim} finite numbers."
            ) from None
        if token in wanted and token not in vectors:
            vectors[token] = vector.astype(np.float32)
    if header:
        require(
            count == int(header[1]),
            f"{path} has {count:,} vectors, but its first line says {int(header[1]):,}. If it was "
            "shortened on purpose, delete that line.",
        )
    return vectors


def _trailing_numbers(line: str) -> int:
    fields = _SEPARATOR.split(line)[:0:-1]
    for count, field in enumerate(fields):
        try:
            float(field)
        except ValueError:
            return count
    return len(fields)
