"""A split's sentences, and what is wrong with their trees."""

import unicodedata
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.parser import conllu, trees
from leyden.tasks.parser.conllu import (
    BLANK,
    DEPREL,
    FORM,
    HEAD,
    LEMMA,
    MISSING,
    TAGS,
    UPOS,
    XPOS,
    Sentence,
)


@dataclass(frozen=True)
class Treebank:
    """Sentences that have at least one word each."""

    name: str
    sentences: list[Sentence]

    @classmethod
    def read(cls, paths: Sequence[Path], reader: TextReader, longest: int) -> "Treebank":
        sentences = []
        for path in paths:
            found = [x for x in conllu.sentences(reader.lines(path), str(path)) if len(x)]
            require(found, f"{path} holds no sentences; it should be a CoNLL-U file.")
            columns = (LEMMA, *TAGS)
            filled = [x for x in columns if any(set(each.column(x)) != {BLANK} for each in found)]
            for sentence in found:
                sentence.filled = filled
            sentences += found
        for sentence in sentences:
            sentence.require_filled()
            if len(sentence) > longest:
                raise UserError(
                    f"{sentence.where}: the sentence has {len(sentence):,} words, over the limit "
                    f"of {longest:,}. Split it, or raise --data.max_sentence_length."
                )
        return cls(" and ".join(map(str, paths)), sentences)

    def part(self, numbers: Sequence[int]) -> "Treebank":
        return Treebank(self.name, [self.sentences[number] for number in numbers])

    @cached_property
    def texts(self) -> list[str]:
        """Each sentence without its spaces and capitals, so that its copies are alike."""
        joined = ("".join(sentence.column(FORM)).replace(" ", "") for sentence in self.sentences)
        return [unicodedata.normalize("NFC", text).casefold() for text in joined]

    @cached_property
    def words(self) -> int:
        return sum(map(len, self.sentences))

    @cached_property
    def missing(self) -> dict[int, int]:
        """For each column of tags and arcs, the number of words that are not annotated in it."""
        counts = dict.fromkeys((*TAGS, HEAD, DEPREL), 0)
        analyses = Counter(each for sentence in self.sentences for each in sentence.analyses())
        for analysis, times in analyses.items():
            for column, value in zip(TAGS, analysis, strict=True):
                counts[column] += times * (value == MISSING)
        counts[HEAD] = sum(heads.count(trees.NO_HEAD) for heads in self.heads)
        counts[DEPREL] = sum(sentence.column(DEPREL).count(BLANK) for sentence in self.sentences)
        return counts

    @cached_property
    def scored_blanks(self) -> Counter[int]:
        """For LEMMA and XPOS, the tagged words that have `_` though their file uses the column."""
        return Counter(
            column
            for sentence in self.sentences
            for row in sentence.rows()
            for column in (LEMMA, XPOS)
            if row[column] == BLANK != row[UPOS] and column in sentence.filled
        )

    def annotated(self, column: int) -> list[int]:
        """Return the numbers of the sentences that have anything in a column."""
        return [n for n, each in enumerate(self.sentences) if set(each.column(column)) != {BLANK}]

    @cached_property
    def heads(self) -> list[list[int]]:
        return [sentence.heads() for sentence in self.sentences]

    @cached_property
    def faults(self) -> dict[int, str]:
        """Why each sentence whose arcs fit no tree fits none, by its number."""
        found = enumerate(map(trees.fault, self.heads))
        return {number: fault for number, fault in found if fault}

    @cached_property
    def nonprojective(self) -> set[int]:
        """The numbers of the trees whose arcs cross."""
        sound = (number for number in range(len(self.heads)) if number not in self.faults)
        return {x for x in sound if not trees.is_projective(trees.completed(self.heads[x]))}

    def require_trees(self) -> None:
        if not any(max(x) >= 0 and n not in self.faults for n, x in enumerate(self.heads)):
            raise UserError(
                f"No sentence of {self.name} has a tree: {self.sentences[0].where} has "
                f"{self.faults.get(0, 'no heads')}. To parse text that has no trees, use predict."
            )
