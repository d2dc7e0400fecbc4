"""A SentencePiece vocabulary that several languages share."""

import base64
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Literal

import sentencepiece

from leyden.errors import UserError

PAD, UNKNOWN, END, BLANK = range(4)
_FIRST_START = 4
_WORD_START = "\u2581"
# Every kind of space is one space. So are control characters and line separators, so that no
# output can span two lines.
_SPACES = re.compile(r"[\s\x00-\x1f\x7f-\x9f\u2581]+")
# Soft hyphens and zero-width spaces, but not the joiners that some scripts spell with.
_INVISIBLE = re.compile(r"[\xad\u200b\u2060\ufeff]")
# Thai and Lao, Myanmar, Khmer, kana and Han.
_UNSPACED = re.compile(r"[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]")

Algorithm = Literal["bpe", "unigram"]


def normalise(text: str) -> str:
    """Compose accents and tidy spaces. NFKC would also rewrite text that references keep."""
    return _SPACES.sub(" ", unicodedata.normalize("NFC", _INVISIBLE.sub("", text))).strip()


class Subwords:
    """Turns raw text into ids and back. Unseen characters are spelt in bytes, never unknown.

    Ids start with padding, unknown, end, blank and one start token per language.
    """

    def __init__(self, serialised: str) -> None:
        self.serialised = serialised
        self._pieces = sentencepiece.SentencePieceProcessor(
            model_proto=base64.b64decode(serialised)
        )
        self.langs: list[str] = []
        while self._pieces.is_control(index := _FIRST_START + len(self.langs)):
            self.langs.append(self._pieces.id_to_piece(index)[len("<lang:") : -1])

    @classmethod
    def learn(
        cls, lines: Iterable[str], langs: Sequence[str], size: int, algorithm: Algorithm = "bpe"
    ) -> "Subwords":
        """Learn at most `size` pieces; a small corpus may yield fewer."""
        model = io.BytesIO()
        sentences = [text for text in map(normalise, lines) if text]
        try:
            sentencepiece.SentencePieceTrainer.train(
                sentence_iterator=iter(sentences),
                model_writer=model,
                model_type=algorithm,
                vocab_size=size,
                hard_vocab_limit=False,
                byte_fallback=True,
                character_coverage=0.9999,
                normalization_rule_name="identity",
                pad_id=PAD,
                unk_id=UNKNOWN,
                eos_id=END,
                bos_id=-1,
                control_symbols=["<blank>", *(f"<lang:{lang}>" for lang in langs)],
                num_threads=1,  # unigram's result depends on the thread count
                minloglevel=2,
            )
        except (RuntimeError, ValueError) as error:
            needed = re.search(r"\d+ vs (\d+)", str(error))
            raise UserError(
                f"--data.vocab_size {size} cannot hold the text's characters and the 256 bytes; "
                f"use at least {needed[1]}."
                if needed
                else f"No vocabulary of --data.vocab_size {size} could be learnt: {error}"
            ) from None
        return cls(base64.b64encode(model.getvalue()).decode())

    def __len__(self) -> int:
        return int(self._pieces.get_piece_size())

    def start(self, lang: str) -> int:
        """Return the id that opens every sentence of a language."""
        return _FIRST_START + self.langs.index(lang)

    def lang_ids(self, source: str, target: str) -> tuple[int, int]:
        """Return two languages' places in `langs`, by which a network knows them."""
        return self.langs.index(source), self.langs.index(target)

    def encode(self, lines: Sequence[str]) -> list[list[int]]:
        """Return each line's ids, without start and end tokens. A blank line has none."""
        return self._pieces.encode([normalise(line) for line in lines]) if lines else []

    def encode_parts(self, parts: Sequence[str]) -> list[list[int]]:
        """Return the ids of each stretch of one normalised line, adding no space between them."""
        # No vocabulary has a control character, so it is a byte by itself.
        found: list[list[int]] = [[]]
        between = self.byte_ids()[1]
        for index in self._pieces.encode("\x01".join(parts)):
            if index == between:
                found.append([])
            else:
                found[-1].append(index)
        return found if parts[0] else [[], *found[1:]]

    def decode(self, ids: Sequence[int]) -> str:
        """Return one line of text. Bytes that spell no character are left out."""
        return normalise(self._pieces.decode(list(ids)).replace("\ufffd", ""))

    def piece(self, index: int) -> str:
        """Return the text of one id, with a space in front if it starts a word."""
        return str(self._pieces.id_to_piece(index)).replace(_WORD_START, " ")

    def names(self) -> list[str]:
        """Return every id's piece, as SentencePiece spells it."""
        return [self._pieces.id_to_piece(index) for index in range(len(self))]

    def word_starts(self) -> list[bool]:
        """Say of each id whether it opens a word. In a script without spaces, every piece does."""
        pieces = map(self.piece, range(len(self)))
        starts = [text[0] == " " or bool(_UNSPACED.match(text)) for text in pieces]
        for index in self.placeholder_ids():
            starts[index] = True
        return starts

    def byte_ids(self) -> range:
        """Return the ids that spell out characters which the vocabulary lacks."""
        first = _FIRST_START + len(self.langs)
        return range(first, first + 256)

    def placeholder_ids(self) -> list[int]:
        """Return the ids of eight bytes that UTF-8 never uses, and so no text does."""
        return list(self.byte_ids()[0xF8:])

    def joiner_id(self) -> int:
        """Return the id of another such byte, which says that no space precedes a placeholder."""
        return self.byte_ids()[0xF7]

    def never_generated(self, allowed: Iterable[int] | None = None) -> list[int]:
        """Return the ids that have no place in a translation, which may be limited to some."""
        usable = set(range(self.byte_ids().start, len(self)))
        usable = usable if allowed is None else usable.intersection(allowed)
        return [index for index in range(len(self)) if index != END and index not in usable]
