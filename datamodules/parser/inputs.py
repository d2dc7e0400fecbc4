"""What `predict` reads: CoNLL-U, lines of tokens, or plain text."""

import re
from collections.abc import Iterator
from itertools import chain
from typing import Literal

from leyden.datamodules.parser.locations import TREEBANK_NAME
from leyden.errors import UserError
from leyden.io.notes import tell
from leyden.tasks.parser import conllu
from leyden.tasks.parser.conllu import Sentence
from leyden.tasks.parser.passages import Passage, TokenLine, passages

InputFormat = Literal["auto", "conllu", "tokens", "text", "lines"]


def read(
    lines: Iterator[str], source: str, kind: InputFormat
) -> Iterator[Sentence | TokenLine | Passage]:
    """Yield CoNLL-U sentences, lines of tokens, or passages of text. Blank lines yield nothing."""
    if kind == "auto":
        first, is_conllu = conllu.opening(lines)
        lines = chain(first, lines)
        if is_conllu or TREEBANK_NAME.fullmatch(source):
            try:
                yield from _sentences(lines, source)
            except UserError as error:
                raise UserError(
                    f"{error} If it is not CoNLL-U, give --data.input_format."
                ) from None
            return
    if kind == "conllu":
        yield from _sentences(lines, source)
        return
    if kind == "tokens":
        for number, line in enumerate(filter(str.strip, lines), 1):
            # A token may hold any other kind of space.
            yield TokenLine(filter(str.strip, re.split("[ \t\r]", line)), number)
        return
    found = ([line] for line in lines if line.strip()) if kind == "lines" else passages(lines)
    for number, own in enumerate(found, 1):
        yield Passage.of(own, number)


def _sentences(lines: Iterator[str], source: str) -> Iterator[Sentence]:
    empty_nodes = 0
    for sentence in conllu.sentences(lines, source):
        empty_nodes += sentence.empty_nodes
        yield sentence
    if empty_nodes:
        tell([f"{empty_nodes:,} empty nodes of {source} are gold annotation, and are left out."])
