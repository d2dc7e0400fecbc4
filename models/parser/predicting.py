"""From what a user hands in to CoNLL-U, or to drawn trees."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Literal

from leyden.exhibits import Tree
from leyden.models.parser.decoding import Decoder, Parse
from leyden.models.parser.evaluation import drawable
from leyden.models.parser.reading import AnySentence, Input, InputReader
from leyden.tasks.parser import conllu, trees
from leyden.tasks.parser.columns import HEADER, NAMES, STANDARD
from leyden.tasks.parser.conllu import FORM, Sentence
from leyden.tasks.parser.text_sentence import TextSentence

OutputFormat = Literal["conllu", "tree"]
# Text; or, if a sentence could not be parsed, the `error` and that text as `partial`.
Output = str | dict[str, str]
_NOTE = re.compile(r"# (rank|score|error) = (.+)")
_RANKING_KINDS = (("rank", int), ("score", float))


@dataclass(frozen=True)
class Predictor:
    """`DependencyParser` describes the settings."""

    decoder: Decoder
    reader: InputReader
    n_best: int
    output_format: OutputFormat
    max_sentence_length: int

    def outputs(self, inputs: Iterable[Input]) -> list[Output]:
        """Return each input's sentences, with a blank line between any two."""
        return [x for groups in self.reader.sentences(inputs) for x in self._outputs(groups)]

    def table(self, given: Input, output: Output) -> list[dict[str, str | float | None]]:
        """Return a row for each word of an output, or one row for a drawing."""
        text, error = (
            (output, None) if isinstance(output, str) else (output["partial"], output["error"])
        )
        if self.output_format == "tree":
            return [{"tree": text, "error": error}]
        columns = STANDARD
        if isinstance(given, Sentence):
            columns = given.unannotated(self.reader.predicted).columns
        rows: list[dict[str, str | float | None]] = []
        for sentence in conllu.sentences(text.split("\n"), "the output", columns):
            shared: dict[str, str | float | None] = {"sent_id": sentence.sent_id}
            shared["text"] = conllu.text_of(sentence.tokens())
            notes = {x[1]: x[2] for x in map(_NOTE.fullmatch, sentence.lines) if x}
            if self.n_best > 1:
                shared |= {name: kind(notes.get(name, 0)) for name, kind in _RANKING_KINDS}
            names = [*map(str.lower, NAMES), *sentence.columns.extra]
            fault = {"error": notes.get("error") if error else None}
            rows += [shared | dict(zip(names, row, strict=True)) | fault for row in sentence.rows()]
        return rows

    def _outputs(self, groups: list[list[AnySentence]]) -> Iterable[Output]:
        forms = [[_forms(sentence) for sentence in group] for group in groups]
        fitting = [x for own in forms for x in own if 0 < len(x) <= self.max_sentence_length]
        parses = iter(self.decoder.parses(fitting, self.n_best))
        for group, own in zip(groups, forms, strict=True):
            blocks, errors = [], []
            for sentence, words in zip(group, own, strict=True):
                if len(words) > self.max_sentence_length:
                    errors.append(self._too_long(sentence, words))
                    note = f"# error = {errors[-1]}"
                    is_drawn = self.output_format == "tree"
                    blocks.append(f"{note}\n" if is_drawn else sentence.written({}, [note]))
                elif words:
                    blocks += self._written(sentence, words, next(parses))
                else:
                    blocks.append(sentence.written({}))
            text = "\n".join(blocks)
            yield {"error": errors[0], "partial": text} if errors else text

    def _too_long(self, sentence: AnySentence, forms: Sequence[str]) -> str:
        start = " ".join(forms[:8])[:80]
        where = f"Line {sentence.first_line}: " if isinstance(sentence, Sentence) else ""
        return (
            f"{where}The sentence that starts {start!r} has {len(forms):,} words, over the limit "
            f"of {self.max_sentence_length:,}. Split it, or raise --model.max_sentence_length."
        )

    def _written(
        self, sentence: AnySentence, forms: Sequence[str], parses: list[Parse]
    ) -> list[str]:
        blocks = []
        for rank, parse in enumerate(parses, 1):
            notes = [f"# rank = {rank}", f"# score = {parse.score:.3f}"] if self.n_best > 1 else []
            if self.output_format == "tree":
                blocks.append("".join(f"{x}\n" for x in notes) + draw(drawable(forms, parse)))
            elif isinstance(sentence, TextSentence):
                blocks.append(sentence.written(parse.columns, notes, f".{rank}" * (rank > 1)))
            else:
                block = sentence.written(parse.columns, notes)
                is_repeat = rank > 1 and HEADER.match(
                    block
                )  # it belongs on a file's first line alone
                blocks.append(block.partition("\n")[2] if is_repeat else block)
        return blocks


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


def _forms(sentence: AnySentence) -> Sequence[str]:
    return sentence.column(FORM) if isinstance(sentence, Sentence) else sentence.forms
