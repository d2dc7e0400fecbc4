"""Texts that mention two entities, as words for the convolutional encoder."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch

from leyden.datamodules.table import Table, trimmed
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.kg import triples
from leyden.tasks.kg.triples import PAD, SPECIAL_WORDS, UNKNOWN_WORD

_DIGIT = re.compile(r"\d")
# Every text is padded to the longest, so one runaway line could fill the memory.
_MOST_WORDS = 1000


@dataclass(frozen=True)
class MentionSettings:
    """How the texts of mentions are read.

    Attributes:
        separator: What stands between words. By default a colon, as in dependency paths, if most
            texts have two of them and more colons than spaces; otherwise white space.
        min_length: Skip texts of fewer words.
        max_length: Cut texts to this many words; by default, none is cut, and one of over 1,000
            is refused.
        vocab_size: Keep only this many words, the commonest.
        min_count: Keep only words that occur this often.
    """

    separator: str | None = None
    min_length: int = 3
    max_length: int | None = None
    vocab_size: int | None = None
    min_count: int = 1

    def __post_init__(self) -> None:
        require(self.separator != "", "--data.mentions.separator must not be empty.")
        for name in ("min_length", "max_length", "vocab_size", "min_count"):
            value = getattr(self, name)
            require(value is None or value >= 1, f"--data.mentions.{name} must be at least 1.")


def read_mentions(
    path: Path, reader: TextReader, entities: Mapping[str, int], settings: MentionSettings
) -> tuple[dict[str, Any], Counter[str]]:
    """Return what mentions add to the vocabularies, and the counts of the lines left out.

    A line is `source<TAB>text<TAB>target`, with perhaps a fourth field, which is ignored.
    """
    file = Table(path, reader, 3)
    skipped, rows, line_of = file.skipped, [], dict[str, int]()
    for number, fields in file:
        if len(trimmed(fields)) not in (3, 4):
            skipped["malformed"] += 1
        elif fields[0] not in entities or fields[2] not in entities:
            skipped["unknown-entity"] += 1
        else:
            rows.append((entities[fields[0]], fields[1], entities[fields[2]]))
            line_of.setdefault(fields[1], number)
    separator = settings.separator or _separator([text for _, text, _ in rows])
    words = {text: _words(text, separator) for _, text, _ in rows}
    long_enough = [row for row in rows if len(words[row[1]]) >= settings.min_length]
    kept = list(dict.fromkeys(long_enough))
    skipped += Counter(short=len(rows) - len(long_enough), duplicate=len(long_enough) - len(kept))
    require(
        kept,
        f"{path} has no usable mention ({', '.join(f'{n:,} {x}' for x, n in skipped.items())}). A "
        "line is source<TAB>text<TAB>target, with entities of the training triples and at least "
        f"--data.mentions.min_length {settings.min_length} words.",
    )
    longest = max(words, key=lambda text: len(words[text]))
    if settings.max_length is None and len(words[longest]) > _MOST_WORDS:
        raise UserError(
            f"{path}, line {line_of[longest]}: {len(words[longest]):,} words, over the limit of "
            f"{_MOST_WORDS:,}. Mend the line, or set --data.mentions.max_length."
        )
    texts = {text: number for number, text in enumerate(dict.fromkeys(row[1] for row in kept))}
    counts = Counter(word for row in kept for word in words[row[1]][: settings.max_length])
    common = [x for x, n in counts.most_common(settings.vocab_size) if n >= settings.min_count]
    require(
        common,
        f"No word of {path} occurs {settings.min_count:,} times. Lower --data.mentions.min_count.",
    )
    numbers = {word: number for number, word in enumerate(common, len(SPECIAL_WORDS))}
    cut = [words[text][: settings.max_length] for text in texts]
    table = np.full((len(cut), max(map(len, cut))), PAD, dtype=np.int32)
    for row, text in zip(table, cut, strict=True):
        row[: len(text)] = [numbers.get(word, UNKNOWN_WORD) for word in text]
    vocabs = {
        "mentions": torch.tensor([(s, texts[text], t) for s, text, t in kept], dtype=torch.int32),
        "texts": torch.from_numpy(table),
        "text_names": triples.join(texts),
        "words": triples.join([*SPECIAL_WORDS, *common]),
    }
    return vocabs, skipped


def _separator(texts: list[str]) -> str:
    paths = sum(text.count(":") > max(1, text.count(" ")) for text in texts)
    return ":" if 2 * paths > len(texts) else " "


def _words(text: str, separator: str) -> list[str]:
    text = _DIGIT.sub("0", text)
    return text.split() if separator == " " else [word for word in text.split(separator) if word]
