"""Splitting a line into its sentences."""

from itertools import accumulate, pairwise

import regex
import sentencex

_INNER_STOP = regex.compile(r"\p{Sentence_Terminal}.*\p{L}")
# sentencex keeps a quotation whole, however many sentences it holds, so it is shown none.
_ENCLOSING = regex.compile(r"[\"\p{Pi}\p{Pf}\p{Ps}\p{Pe}]|(?<!\p{L})'|'(?!\p{L})")
_AFTER_STOP = regex.compile(r"[^\s\p{L}\d\p{Ps}\p{Pi}]*(?: \u00bb(?!\S))?")
_INITIAL = regex.compile(r"(?<!\p{L})\p{Lu}\.$")
_LOWER = regex.compile(r"\W*\p{Ll}")
_WIDE_END = regex.compile(r"[\u3000-\u303f\uff00-\uff65]$")


def split(line: str, lang: str) -> list[str]:
    """Return the sentences of a normalised line. An unknown language is read as English is."""
    if not _INNER_STOP.search(line):
        return [line] if line else []
    masked = _ENCLOSING.sub(" ", line)
    found = sentencex.segment(regex.split("[-_]", lang)[0].lower(), masked)
    is_cased, bounds = not line.islower(), [0]
    for start in list(accumulate(map(len, found)))[:-1]:
        stop = bounds[-1] + len(masked[bounds[-1] : start].rstrip())
        end = _AFTER_STOP.match(line, stop).end()
        goes_on = is_cased and _LOWER.match(line, end)
        if not (goes_on or _INITIAL.search(line[max(0, end - 3) : end])):
            bounds.append(end)
    sentences = (line[start:end].strip() for start, end in pairwise([*bounds, len(line)]))
    return list(filter(None, sentences))


def join(sentences: list[str]) -> str:
    """Return one line. Chinese and Japanese punctuation brings its own space."""
    return "".join(x if _WIDE_END.search(x) else f"{x} " for x in sentences if x).rstrip()
