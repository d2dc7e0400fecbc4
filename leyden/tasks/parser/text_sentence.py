"""A sentence that came as plain text or as tokens, and how it is written in CoNLL-U."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import repeat

from leyden.tasks.parser.conllu import BLANK, LEMMA, MISC, Token, text_of

_ESCAPES = {" ": "\\s", "\t": "\\t", "\r": "\\r"}


class TextSentence:
    """Has no lines until it is written, since it has none to keep.

    Attributes:
        misc: Each word's MISC; None if one space follows every word.
        multiwords: The line of each multiword token, by the number of words before it.
    """

    __slots__ = ("forms", "misc", "multiwords", "sent_id", "text")

    def __init__(self, forms: Sequence[str], text: str, sent_id: str) -> None:
        self.forms, self.text, self.sent_id = forms, text, sent_id
        self.misc: list[str] | None = None
        self.multiwords: dict[int, str] = {}

    @classmethod
    def of(cls, tokens: Sequence[Token], sent_id: str) -> "TextSentence":
        forms: list[str] = []
        sentence = cls(forms, text_of(tokens), sent_id)
        sentence.misc = []
        for surface, words, after in tokens:
            misc = BLANK if after == " " else _spacing(after)
            if len(words) > 1:
                span = f"{len(forms) + 1}-{len(forms) + len(words)}"
                sentence.multiwords[len(forms)] = "\t".join([span, surface, *BLANK * 7, misc])
                misc = BLANK
            forms += words
            sentence.misc += [misc] * len(words)
        return sentence

    def written(
        self, columns: Mapping[int, Sequence[str]], comments: Sequence[str] = (), suffix: str = ""
    ) -> str:
        """Return the lines, each with its line end. `suffix` is added to the id."""
        numbers, blank = map(str, range(1, len(self.forms) + 1)), repeat(BLANK)
        annotation: list[Iterable[str]] = [columns.get(x, blank) for x in range(LEMMA, MISC)]
        rows = zip(numbers, self.forms, *annotation, self.misc or blank, strict=False)
        lines = list(map("\t".join, rows))
        for place, line in reversed(self.multiwords.items()):
            lines.insert(place, line)
        head = f"# sent_id = {self.sent_id}{suffix}\n# text = {self.text}"
        return "\n".join([head, *comments, *lines, ""])


def _spacing(after: str) -> str:
    """`SpacesAfter` is UD's record of any spacing but one plain space."""
    if not after:
        return "SpaceAfter=No"
    return "SpacesAfter=" + "".join(_ESCAPES.get(x) or f"\\u{ord(x):04X}" for x in after)
