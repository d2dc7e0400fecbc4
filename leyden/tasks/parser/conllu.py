"""CoNLL-U, kept line for line.

The `conllu` package rewrites comments and splits forms at double spaces, so it cannot give a
file back unchanged.
"""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from leyden.errors import UserError

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)
BLANK = "_"
_NAMES = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
_UNANNOTATED = "\t".join([BLANK] * 7)
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[0-9]+")
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_USUAL_COMMENT = re.compile(r"#\s*(sent_id|text)\s*=")
_SENTENCE_ID = re.compile(r"#\s*sent_id\s*=?\s*(\S.*)")

# A stretch of text, the words that it stands for, and whether a space follows it.
Token = tuple[str, Sequence[str], bool]


class PlainText(str):
    """A line that is known not to be CoNLL-U, whatever it looks like."""


class Sentence:
    """A block of lines. It is no dataclass, so that Lightning does not search it for tensors.

    Attributes:
        lines: Comments, words, multiword tokens and empty nodes, as they were read.
        places: Which of the lines are words.
        source: The file's name, if it was read from one.
        first_line: The number that the first line has there.
    """

    __slots__ = ("first_line", "lines", "places", "source")

    def __init__(self, lines: list[str], source: str = "", first_line: int = 1) -> None:
        self.lines, self.source, self.first_line = lines, source, first_line
        self.places = list(self._find_words())

    @classmethod
    def of_tokens(cls, tokens: Sequence[Token]) -> "Sentence":
        """Return a sentence that has nothing but its text."""
        text = "".join(surface + " " * spaced for surface, _, spaced in tokens).rstrip()
        lines, count = [f"# text = {text}"], 0
        for number, (surface, words, spaced) in enumerate(tokens, 1):
            misc = BLANK if spaced or number == len(tokens) else "SpaceAfter=No"
            if len(words) > 1:
                lines.append(_row(f"{count + 1}-{count + len(words)}", surface, misc))
                misc = BLANK
            for word in words:
                count += 1
                lines.append(_row(str(count), word, misc))
        return cls(lines)

    def __len__(self) -> int:
        return len(self.places)

    @property
    def where(self) -> str:
        """The file and line, and the sentence's id if it has one."""
        named = next(filter(None, map(_SENTENCE_ID.match, self.lines)), None)
        name = f" ({named[1].strip()[:80]})" if named else ""
        return f"{self.source}, line {self.first_line}{name}"

    def rows(self) -> list[list[str]]:
        """Return each word's ten columns."""
        return [self.lines[place].split("\t") for place in self.places]

    def column(self, number: int) -> list[str]:
        return [self.lines[place].split("\t", number + 1)[number] for place in self.places]

    def heads(self) -> list[int]:
        """Return each word's head, which is -1 where none is given."""
        heads = self.column(HEAD)
        for place, head in zip(self.places, heads, strict=True):
            if head != BLANK and not (head.isascii() and head.isdigit() and len(head) < 9):
                raise self._fault(place, f"the head {head[:20]!r} is not a word's number")
        return [-1 if head == BLANK else int(head) for head in heads]

    def tokens(self) -> list[Token]:
        """Return the sentence as it was written, with each multiword token's words."""
        forms, covered = self.column(FORM), 0
        tokens: list[Token] = []
        for row in (line.split("\t") for line in self.lines if line[0] != "#"):
            if "." not in row[ID]:
                first, _, last = row[ID].partition("-")
                if int(first) > covered:
                    covered = int(last or first)
                    spaced = "SpaceAfter=No" not in row[MISC]
                    tokens.append((row[FORM], forms[int(first) - 1 : covered], spaced))
        return tokens

    def written(self, columns: Mapping[int, Sequence[str]], comments: Sequence[str] = ()) -> str:
        """Return the lines, each with its line end, with some columns replaced."""
        lines = list(self.lines)
        for number, (place, row) in enumerate(zip(self.places, self.rows(), strict=True)):
            for column, values in columns.items():
                row[column] = values[number]
            lines[place] = "\t".join(row)
        start = next((at for at, line in enumerate(lines) if line[0] != "#"), len(lines))
        return "".join(f"{line}\n" for line in (*lines[:start], *comments, *lines[start:]))

    def _find_words(self) -> Iterator[int]:
        count, covered, opened = 0, 0, 0
        for place, line in enumerate(self.lines):
            if line[0] == "#":
                continue
            row = line.split("\t")
            if len(row) != len(_NAMES):
                raise self._fault(
                    place, f"expected 10 columns with tabs between them, but found {len(row)}"
                )
            if not row[FORM]:
                raise self._fault(place, "the FORM column is empty")
            if row[ID] == str(count + 1):
                count += 1
                yield place
            elif (span := _RANGE.fullmatch(row[ID])) and covered <= count == int(span[1]) - 1:
                covered, opened = int(span[2]), place
                if covered <= count:
                    raise self._fault(place, f"the range {row[ID]} runs backwards")
            elif not _EMPTY_NODE.fullmatch(row[ID]):
                hint = "; a blank line must end each sentence" if row[ID][:1] == "1" else ""
                raise self._fault(place, f"expected word {count + 1}, not {row[ID][:20]!r}{hint}")
        if covered > count:
            raise self._fault(opened, "this multiword token runs past the sentence's last word")

    def require_filled(self) -> None:
        """Refuse an annotation that is empty, which would be learnt and then written."""
        for place in self.places:
            if "\t\t" in self.lines[place]:
                row = self.lines[place].split("\t")
                for column in (UPOS, XPOS, FEATS, DEPREL):
                    if not row[column]:
                        raise self._fault(place, f"the {_NAMES[column]} column is empty; write _")

    def _fault(self, place: int, what: str) -> UserError:
        return UserError(f"{self.source}, line {self.first_line + place}: {what}.")


def sentences(lines: Iterable[str], source: str) -> Iterator[Sentence]:
    """Yield each block of lines. One that holds only comments has no words."""
    block: list[str] = []
    first = 1
    for number, line in enumerate(lines, 1):
        if line.strip():
            first = first if block else number
            block.append(line)
        elif block:
            yield Sentence(block, source, first)
            block = []
    if block:
        yield Sentence(block, source, first)


def opening(lines: Iterator[str]) -> tuple[list[str], bool]:
    """Read as far as the first line that is no comment, and say whether CoNLL-U is meant.

    A damaged file counts, so that it gets an error and is not parsed as prose.
    """
    read = []
    for line in lines:
        read.append(line)
        if _USUAL_COMMENT.match(line):
            return read, True
        if line.strip() and line[0] != "#":
            fields = line.split()
            spaced = len(fields) == len(_NAMES) and BLANK in fields
            return read, bool(_ID.fullmatch(fields[0])) and (spaced or line.count("\t") > 1)
    return read, False


def _row(number: str, form: str, misc: str) -> str:
    return f"{number}\t{form}\t{_UNANNOTATED}\t{misc}"
