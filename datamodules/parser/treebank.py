"""A split's sentences, and what is wrong with their trees."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.parser import conllu, trees
from leyden.tasks.parser.conllu import Sentence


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
    def heads(self) -> list[list[int]]:
        return [sentence.heads() for sentence in self.sentences]

    @cached_property
    def faults(self) -> dict[int, str]:
        """Why each sentence that is no tree is none, by its number."""
        found = enumerate(map(trees.fault, self.heads))
        return {number: fault for number, fault in found if fault}

    @cached_property
    def nonprojective(self) -> set[int]:
        """The numbers of the trees whose arcs cross."""
        sound = (number for number in range(len(self.heads)) if number not in self.faults)
        return {number for number in sound if not trees.is_projective(self.heads[number])}

    def require_trees(self) -> None:
        if len(self.faults) == len(self.sentences):
            raise UserError(
                f"No sentence of {self.name} has a tree: {self.sentences[0].where} has "
                f"{self.faults[0]}. To parse text that has no trees, use predict."
            )
