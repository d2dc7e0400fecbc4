"""What other toolkits' preprocessing leaves in text: subword marks, escapes and tokenisation."""

import html
import re
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import NamedTuple

# A mark on fewer lines of untokenised text is part of what the text says.
_USUAL_SHARE = 0.01
_ESCAPE = re.compile(r"&(?:amp|apos|quot|lt|gt|#0?39|#x27|#34|#91|#93|#124);")


class Mark(NamedTuple):
    """One toolkit's habit."""

    description: str
    pattern: re.Pattern[str]
    undo: Callable[[str], str]


def _replacing(description: str, pattern: str, replacement: str = "") -> Mark:
    compiled = re.compile(pattern)
    return Mark(description, compiled, partial(compiled.sub, replacement))


def _join_pieces(line: str) -> str:
    return line.replace(" ", "").replace("\u2581", " ").strip() if "\u2581" in line else line


def _unescape(line: str) -> str:
    return _ESCAPE.sub(lambda found: html.unescape(found[0]), line)


# In the order of undoing: subwords are cut last, and may cut through an escape.
MARKS = {
    "bpe": _replacing("subword marks (@@)", r"(?<=\S)@@(?: |$)"),
    "sentencepiece": Mark("subword marks (\u2581)", re.compile(r"^\u2581\S* "), _join_pieces),
    "wordpiece": _replacing("subword marks (##)", r"(?<=\S) ##(?=\w)"),
    "joiners": _replacing("joiners (\uffed)", r" ?\uffed ?"),
    "hyphens": _replacing("split hyphens (@-@)", r" @([-,.])@ ", r"\1"),
    "escapes": Mark("escapes (such as &apos;)", _ESCAPE, _unescape),
}


def found_in(lines: Sequence[str]) -> tuple[str, ...]:
    """Return the names of the marks that a sample of a file shows."""
    found = []
    for name, mark in MARKS.items():
        marked = sum(1 for line in lines if mark.pattern.search(line))
        usual = marked and (marked >= _USUAL_SHARE * len(lines) or is_tokenised(lines))
        if usual and (name != "escapes" or _is_escaped(lines)):
            found.append(name)
            lines = list(map(mark.undo, lines))
    return tuple(found)


def undo(line: str, names: Collection[str]) -> str:
    for name, mark in MARKS.items():
        if name in names:
            line = mark.undo(line)
    return line


def is_tokenised(lines: Sequence[str]) -> bool:
    """Whether most final full stops stand apart. Raw French spaces its other marks too."""
    stopped = [line for line in map(str.rstrip, lines) if line.endswith((".", "\u3002"))]
    return 2 * sum(line[-2:-1] == " " for line in stopped) > len(stopped)


def _is_escaped(lines: Sequence[str]) -> bool:
    """Text that only mentions an escape writes the same characters plainly as well."""
    text = "\n".join(lines)
    escapes, rest = _ESCAPE.findall(text), _ESCAPE.sub("", text)
    return len(escapes) > sum(map(rest.count, set(map(html.unescape, escapes))))
