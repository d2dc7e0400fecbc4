"""Scores from raw text: F1 over the words that match the treebank's, as CoNLL 2018 defines it."""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import accumulate

from leyden.models.parser.alignment import aligned
from leyden.models.parser.metrics import TAGGING, Gold
from leyden.tasks.parser.conllu import BLANK, DEPREL, HEAD, LEMMA, UPOS, words_of
from leyden.tasks.parser.excerpts import Excerpt, composed

METRICS = ("words", "sentences", "upos", "lemmas", "uas", "las")
COLUMNS = (UPOS, LEMMA, HEAD, DEPREL)
COUNTS = RIGHT, SIZES, SCORED = "right", "gold and found", "scored"
Columns = Mapping[int, Sequence[str]]
_ROOT, _NO_MATCH = -1, -2


class RawExcerpt:
    """Matches an excerpt's found words with its gold ones, which it numbers end to end from 0."""

    def __init__(self, excerpt: Excerpt, gold: Sequence[Gold]) -> None:
        self.gold, self.lengths = gold, [len(words_of(tokens)) for tokens in excerpt.found]
        theirs = composed([token for sentence in excerpt.gold for token in sentence.tokens()])
        pairs = aligned(theirs, [token for tokens in excerpt.found for token in tokens])
        self.matches = {found: word for word, found in pairs}

    def segmentation(self) -> Counter[tuple[str, str]]:
        """Count words and sentences. An excerpt has no end inside it on which the sides agree."""
        return Counter(
            {
                ("words", SCORED): 1,
                ("sentences", SCORED): 1,
                ("words", RIGHT): len(self.matches),
                ("words", SIZES): sum(len(each.rows) for each in self.gold) + sum(self.lengths),
                ("sentences", RIGHT): int(len(self.gold) == len(self.lengths) == 1),
                ("sentences", SIZES): len(self.gold) + len(self.lengths),
            }
        )

    def annotation(
        self, parses: Sequence[Columns], columns: Sequence[int]
    ) -> Counter[tuple[str, str]]:
        """Count each metric. A gold word that it does not score counts on neither side.

        Args:
            parses: Those of the found sentences. One that was too long to parse is empty.
            columns: The predicted ones.
        """
        names = [TAGGING[column] for column in columns if column in TAGGING] + ["uas", "las"]
        counts = Counter({(name, SIZES): sum(self.lengths) - len(self.matches) for name in names})
        answers, matched, start = self._by_gold_word(parses), set(self.matches.values()), 0
        for gold in self.gold:
            size = len(gold.rows)
            own = {n: answers[start + n] for n in range(size) if start + n in answers}
            moved = {column: [BLANK] * size for column in columns}
            for number, (parse, word, head) in own.items():
                for column, values in moved.items():
                    values[number] = parse[column][word]
                here = head - start + 1 if start <= head < start + size else _NO_MATCH
                moved[HEAD][number] = str(0 if head == _ROOT else here)
            for name, right in gold.right(moved, only=own).items():
                scored = gold.scored[name]
                counts[name, RIGHT] += right
                counts[name, SIZES] += len(scored) + sum(start + n in matched for n in scored)
                counts[name, SCORED] += len(scored)
            start += size
        return counts

    def _by_gold_word(self, parses: Sequence[Columns]) -> dict[int, tuple[Columns, int, int]]:
        """Return each matched word's parse, its place there, and the gold word that is its head."""
        answers = {}
        for first, parse in zip(accumulate([0, *self.lengths]), parses, strict=False):
            for word, head in enumerate(map(int, parse.get(HEAD, ()))):
                if first + word in self.matches:
                    match = self.matches.get(first + head - 1, _NO_MATCH) if head else _ROOT
                    answers[self.matches[first + word]] = parse, word, match
        return answers
