"""CoNLL-U and CoNLL-U Plus, kept line for line.

The `conllu` package rewrites comments and splits forms at double spaces, so it cannot give a
file back unchanged.
"""

import copy
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence

from leyden.errors import UserError
from leyden.tasks.parser.columns import HEADER, NAMES, STANDARD, Columns

ID, FORM, LEMMA, UPOS, XPOS, FEATS, HEAD, DEPREL, DEPS, MISC = range(10)
BLANK = "_"
TAGS = (UPOS, XPOS, FEATS)
MISSING = ""  # a tag that was not annotated; no file may have an empty one
_UNANNOTATED = "\t".join([BLANK] * 7)
_RANGE = re.compile(r"([0-9]{1,9})-([0-9]{1,9})")
_EMPTY_NODE = re.compile(r"[0-9]+\.[1-9][0-9]*")
_ID = re.compile(r"[0-9]+([-.][0-9]+)?")
_USUAL_COMMENT = re.compile(r"#\s*(sent_id|text|global\.columns)\s*=", re.IGNORECASE)
_SENTENCE_ID = re.compile(r"#\s*sent_id\s*=?\s*(\S.*)")

# A stretch of text, the words that it stands for, and the spaces that follow it, if any.
Token = tuple[str, Sequence[str], str]


def text_of(tokens: Sequence[Token]) -> str:
    """Return the tokens with one space wherever they have any, as `# text` has them."""
    return "".join([surface + " " if after else surface for surface, _, after in tokens]).strip()


def words_of(tokens: Sequence[Token]) -> list[str]:
    return [word for _, words, _ in tokens for word in words]


class Sentence:
    """A block of lines. It is no dataclass, so that Lightning does not search it for tensors.

    Attributes:
        lines: Comments, words, multiword tokens and empty nodes, as they were read, but with the
            columns in standard order.
        places: Which of the lines are words.
        source: The file's name, if it was read from one.
        first_line: The number that the first line has there.
        columns: The file's own, in which it is written back.
        filled: The columns of lemmas and tags that the file uses.
    """

    __slots__ = ("columns", "filled", "first_line", "lines", "places", "source")

    def __init__(
        self, lines: list[str], source: str = "", first_line: int = 1, columns: Columns = STANDARD
    ) -> None:
        self.source, self.first_line, self.columns = source, first_line, columns
        self.filled: Sequence[int] = (LEMMA, *TAGS)
        self.lines = list(self._standard(lines))
        self.places = list(self._find_words())

    def __len__(self) -> int:
        return len(self.places)

    @property
    def where(self) -> str:
        """The file and line, and the sentence's id if it has one."""
        name = f" ({self.sent_id[:80]})" if self.sent_id else ""
        return f"{self.source}, line {self.first_line}{name}"

    @property
    def sent_id(self) -> str | None:
        named = next(filter(None, map(_SENTENCE_ID.match, self.lines)), None)
        return named[1].strip() if named else None

    @property
    def empty_nodes(self) -> int:
        return sum(map(bool, map(_EMPTY_NODE.match, self.lines)))

    def rows(self) -> list[list[str]]:
        """Return each word's ten columns, and then any extra ones."""
        return [self.lines[place].split("\t") for place in self.places]

    def analyses(self) -> list[tuple[str, str, str]]:
        """Return each word's UPOS, XPOS and FEATS, with MISSING for what was not annotated.

        FEATS of `_` says that a word has no features, if it was tagged and its file uses them.
        """
        main, found = UPOS if UPOS in self.filled else XPOS, []
        for row in self.rows():
            upos, xpos, feats = (MISSING if x == BLANK else x for x in row[UPOS : FEATS + 1])
            if FEATS in self.filled and (row[main] != BLANK or main not in self.filled):
                feats = row[FEATS]
            found.append((upos, xpos, feats))
        return found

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
                    after = "" if "SpaceAfter=No" in row[MISC] else " "
                    tokens.append((row[FORM], forms[int(first) - 1 : covered], after))
        return tokens

    def unannotated(self, predicted: Sequence[int]) -> "Sentence":
        """Return a copy with only its comments, IDs, forms, MISC and extra columns.

        Empty nodes go too, since they are part of the gold enhanced graph. A file that has no
        columns for a tree gains the predicted ones that it lacks.
        """
        blank = copy.copy(self)
        if not {HEAD, DEPREL} <= set(self.columns.places):
            blank.columns = self.columns.including(predicted)
        blank.lines, blank.places = [], []
        for line in self.lines:
            if line[0] == "#":
                renamed = blank.columns != self.columns and HEADER.match(line)
                blank.lines.append(blank.columns.header if renamed else line)
            elif "." not in (row := line.split("\t", MISC))[ID]:
                if "-" not in row[ID]:
                    blank.places.append(len(blank.lines))
                blank.lines.append(_row(row[ID], row[FORM], row[MISC]))
        return blank

    def written(self, columns: Mapping[int, Sequence[str]], comments: Sequence[str] = ()) -> str:
        """Return the lines, each with its line end, with some columns replaced."""
        lines = list(self.lines)
        by_column = enumerate(zip(*self.rows(), strict=True))
        replaced = zip(*(columns.get(column, own) for column, own in by_column), strict=True)
        for place, line in zip(self.places, map("\t".join, replaced), strict=True):
            lines[place] = line
        start = next((at for at, line in enumerate(lines) if line[0] != "#"), len(lines))
        if self.columns != STANDARD:
            lines = [x if x[0] == "#" else self.columns.from_standard(x) for x in lines]
        return "\n".join([*lines[:start], *comments, *lines[start:], ""])

    def _standard(self, lines: list[str]) -> Iterator[str]:
        columns, words = self.columns, 0
        width, is_standard = len(columns.names), columns == STANDARD
        for place, line in enumerate(lines):
            if columns.is_comment(line):
                yield line
                continue
            if (found := line.count("\t") + 1) != width:
                named = "" if is_standard else ", as global.columns says"
                raise self._fault(
                    place,
                    f"expected {width} columns with tabs between them{named}, but found {found}",
                )
            words += 1
            row = line if is_standard else columns.to_standard(line.split("\t"), words)
            yield _trimmed(row) if " " in row else row

    def _find_words(self) -> Iterator[int]:
        count, covered, opened = 0, 0, 0
        for place, line in enumerate(self.lines):
            if line[0] == "#":
                continue
            row = line.split("\t", LEMMA)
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
                        raise self._fault(place, f"the {NAMES[column]} column is empty; write _")

    def _fault(self, place: int, what: str) -> UserError:
        return UserError(f"{self.source}, line {self.first_line + place}: {what}.")


def sentences(lines: Iterable[str], source: str, columns: Columns = STANDARD) -> Iterator[Sentence]:
    """Yield each block of lines. One that holds only comments has no words.

    A `global.columns` comment holds until the next, so files may be joined end to end.
    """
    block: list[str] = []
    first = 1
    for number, line in enumerate(lines, 1):
        if line.strip():
            first = first if block else number
            block.append(line)
            if line[0] == "#" and (header := HEADER.match(line)):
                columns = Columns.named(header[1].split(), f"{source}, line {number}")
        elif block:
            yield Sentence(block, source, first, columns)
            block = []
    if block:
        yield Sentence(block, source, first, columns)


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
            spaced = len(fields) == len(NAMES) and BLANK in fields
            return read, bool(_ID.fullmatch(fields[0])) and (spaced or line.count("\t") > 1)
    return read, False


def _trimmed(row: str) -> str:
    """Only a form may start or end with a space. Elsewhere it would make a new tag or label."""
    return "\t".join(x if n == FORM else x.strip(" ") for n, x in enumerate(row.split("\t")))


def _row(number: str, form: str, misc: str) -> str:
    return f"{number}\t{form}\t{_UNANNOTATED}\t{misc}"
