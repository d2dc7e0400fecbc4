"""Splitting a line into its sentences."""

from collections.abc import Container, Iterator
from itertools import accumulate, pairwise, zip_longest

import regex
import sentencex

from leyden.tasks.nmt import spans

_STOP, _LETTER = regex.compile(r"\p{Sentence_Terminal}"), regex.compile(r"\p{L}")
# sentencex keeps a quotation whole, however many sentences it holds, so it is shown none.
_ENCLOSING = regex.compile(r"[\"\p{Pi}\p{Pf}\p{Ps}\p{Pe}]|(?<!\p{L})'|'(?!\p{L})")
_AFTER_STOP = regex.compile(r"[^\s\p{L}\d\p{Ps}\p{Pi}]*(?: \u00bb(?!\S))?")
_MONSIEUR = regex.compile(r"(?<!\p{L})M\.$")  # which sentencex lacks
# After a quotation, a bracket or an ellipsis, a small letter shows that the sentence goes on.
_GOES_ON = regex.compile(r"(?<=\P{Sentence_Terminal}|\.\.)\W{0,9}(?!\p{Georgian})\p{Ll}")
_WIDE_END = regex.compile(r"[\u3000-\u303f\uff00-\uff65]$")
OPENING = regex.compile(r"\p{Lu}[\p{Ll}\p{M}]* \p{Ll}[\p{L}\p{M}]*")
# Its first word is capitalised, though the word before it is not and ends in no mark.
_UNMARKED_OPENING = regex.compile(rf"(?<=\S \p{{Ll}}[\p{{L}}\p{{M}}-]* ){OPENING.pattern}")


def split(line: str, lang: str) -> list[str]:
    """Return the sentences of a normalised line. An unknown language is read as English is."""
    if not ((first := _STOP.search(line)) and _LETTER.search(line, first.end())):
        return [line] if line else []
    addresses = [span for span in spans.candidates(line) if span.kind == "address"]
    between = zip_longest(spans.around(line, addresses), (x.text for x in addresses), fillvalue="")
    masked = "".join(_ENCLOSING.sub(" ", text) + "X" * len(address) for text, address in between)
    found = sentencex.segment(regex.split("[-_]", lang)[0].lower(), masked)
    bounds = [0]
    for start in list(accumulate(map(len, found)))[:-1]:
        stop = bounds[-1] + len(masked[bounds[-1] : start].rstrip())
        end = _AFTER_STOP.match(line, stop).end()
        if not (_GOES_ON.match(line, end) or _MONSIEUR.search(line[max(0, end - 3) : end])):
            bounds.append(end)
    sentences = (line[start:end].strip() for start, end in pairwise([*bounds, len(line)]))
    return list(filter(None, sentences))


def unmarked_openings(sentence: str) -> Iterator[regex.Match[str]]:
    """Yield the pairs of words that might open another sentence, if a full stop was left out."""
    return _UNMARKED_OPENING.finditer(sentence)


def split_unmarked(sentence: str, openings: Container[str]) -> list[str]:
    """Split captions or headlines that were run together, before each of these pairs of words."""
    starts = [found.start() for found in unmarked_openings(sentence) if found[0] in openings]
    return [sentence[start:end].strip() for start, end in pairwise([0, *starts, len(sentence)])]


def join(sentences: list[str]) -> str:
    """Return one line. Chinese and Japanese punctuation brings its own space."""
    return "".join(x if _WIDE_END.search(x) else f"{x} " for x in sentences if x).rstrip()
