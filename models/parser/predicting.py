"""From what a user hands in to CoNLL-U, or to drawn trees."""

import io
import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Literal

from leyden.errors import UserError
from leyden.exhibits import Tree
from leyden.models.parser.decoding import Decoder, Parse
from leyden.models.parser.evaluation import tree
from leyden.tasks.parser import conllu, trees
from leyden.tasks.parser.columns import HEADER, NAMES, STANDARD
from leyden.tasks.parser.conllu import DEPREL, HEAD, PlainText, Sentence
from leyden.tasks.parser.tokeniser import Tokeniser

OutputFormat = Literal["conllu", "tree"]
Input = str | Sequence[str] | Sentence
_BREAK = re.compile("[\t\n\r]")
_RANKING = re.compile(r"# (rank|score) = (\S+)")
_RANKING_KINDS = (("rank", int), ("score", float))


@dataclass(frozen=True)
class Predictor:
    """`DependencyParser` describes the settings."""

    decoder: Decoder
    tokeniser: Tokeniser
    n_best: int
    output_format: OutputFormat
    split_sentences: bool
    max_sentence_length: int

    def outputs(self, inputs: Iterable[Input]) -> list[str]:
        """Return each input's sentences, with a blank line between any two."""
        groups = self._sentences(list(inputs))
        sentences = [sentence for group in groups for sentence in group if len(sentence)]
        for sentence in sentences:
            if len(sentence) > self.max_sentence_length:
                start = " ".join(sentence.column(conllu.FORM)[:8])[:80]
                where = f"{sentence.where}: " if sentence.source else ""
                raise UserError(
                    f"{where}The sentence that starts {start!r} has {len(sentence):,} words, over "
                    f"the limit of {self.max_sentence_length:,}. Split it, or raise "
                    "--model.max_sentence_length."
                )
        parses = iter(self.decoder.parses(sentences, self.n_best))
        return [
            "\n".join(self._written(x, next(parses)) if len(x) else x.written({}) for x in group)
            for group in groups
        ]

    def table(self, given: Input, output: str) -> list[dict[str, str | float | None]]:
        """Return a row for each word of an output, or one row for a drawing."""
        if self.output_format == "tree":
            return [{"tree": output}]
        columns = STANDARD
        if isinstance(given, Sentence):
            columns = given.unannotated(_predicted(self.decoder)).columns
        rows: list[dict[str, str | float | None]] = []
        for sentence in conllu.sentences(output.split("\n"), "the output", columns):
            text = "".join(form + " " * spaced for form, _, spaced in sentence.tokens()).rstrip()
            shared: dict[str, str | float | None] = {"sent_id": sentence.sent_id, "text": text}
            if self.n_best > 1:
                notes = {x[1]: x[2] for x in map(_RANKING.fullmatch, sentence.lines) if x}
                shared |= {name: kind(notes.get(name, 0)) for name, kind in _RANKING_KINDS}
            names = [*map(str.lower, NAMES), *sentence.columns.extra]
            rows += [shared | dict(zip(names, row, strict=True)) for row in sentence.rows()]
        return rows

    def _sentences(self, inputs: list[Input]) -> list[list[Sentence]]:
        """Return each input's sentences, with nothing of any annotation that they had."""
        predicted = _predicted(self.decoder)
        groups: dict[int, list[Sentence]] = {}
        texts: dict[int, list[str]] = {}
        for number, each in enumerate(inputs):
            if isinstance(each, Sentence):
                groups[number] = [each.unannotated(predicted)]
            elif not isinstance(each, str):
                groups[number] = [_of_words(each)] if each else []
            else:
                text = io.StringIO(each.removeprefix("\ufeff"), newline=None)
                lines = [line.rstrip("\n") for line in text]
                if not isinstance(each, PlainText) and conllu.opening(iter(lines))[1]:
                    read = conllu.sentences(lines, f"input {number + 1}")
                    groups[number] = [sentence.unannotated(predicted) for sentence in read]
                else:
                    texts[number] = lines
        every = [line for lines in texts.values() for line in lines]
        split = iter(self.tokeniser.tokens(every, self.split_sentences))
        for number, lines in texts.items():
            found = (tokens for line in islice(split, len(lines)) for tokens in line)
            groups[number] = list(map(Sentence.of_tokens, found))
        return [groups[number] for number in range(len(inputs))]

    def _written(self, sentence: Sentence, parses: list[Parse]) -> str:
        blocks = []
        for rank, parse in enumerate(parses, 1):
            notes = [f"# rank = {rank}", f"# score = {parse.score:.3f}"] if self.n_best > 1 else []
            if self.output_format == "conllu":
                block = sentence.written(parse.columns, notes)
                if rank > 1 and HEADER.match(block):  # it belongs on a file's first line alone
                    block = block.partition("\n")[2]
                blocks.append(block)
            else:
                drawn = draw(tree(sentence.rows(), parse))
                blocks.append("".join(f"{note}\n" for note in notes) + drawn)
        return "\n".join(blocks)


def draw(tree: Tree) -> str:
    """Return a line for each word, below its head, with its number, tag and label."""
    below, lines = trees.dependents(tree.heads), []
    pending = [(word, "", "") for word in below[0]]
    while pending:
        word, own, inherited = pending.pop()
        parts = (tree.words[word - 1], tree.tags[word - 1], tree.labels[word - 1])
        lines.append(f"{own}{word} {' '.join(parts)}\n")
        for place, dependent in enumerate(reversed(below[word])):
            branch, stem = ("├─ ", "│  ") if place else ("└─ ", "   ")
            pending.append((dependent, inherited + branch, inherited + stem))
    return "".join(lines)


def _predicted(decoder: Decoder) -> list[int]:
    return [*decoder.network.config.tagset.columns, HEAD, DEPREL]


def _of_words(words: Sequence[str]) -> Sentence:
    for word in words:
        if not isinstance(word, str) or not word.strip() or _BREAK.search(word):
            raise UserError(
                f"{word!r} cannot be a token: it is blank, is no string, or holds a tab or a "
                "line end."
            )
    return Sentence.of_tokens([(word, [word], True) for word in words])
