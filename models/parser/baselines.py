"""The trivial parses that a model must beat: a chain of neighbours, with the commonest tags."""

from collections.abc import Sequence

from leyden.models.parser.config import NetworkConfig
from leyden.tasks.parser.conllu import DEPREL, HEAD, LEMMA

NEXT_WORD = "attaching each word to the next"
PREVIOUS_WORD = "attaching each word to the one before"


class Baselines:
    """Made from the lexicons alone, so a checkpoint needs no training data for them."""

    def __init__(self, config: NetworkConfig) -> None:
        self.tags = {column: config.tagset.commonest(column) for column in config.tagset.columns}
        self.label, self.root_label = config.next_word_label, config.root_label
        self.has_lemmas = LEMMA in config.columns

    def parses(self, forms: Sequence[str]) -> dict[str, dict[int, list[str]]]:
        """Return each baseline's columns for a sentence. A word's lemma is its form."""
        length = len(forms)
        tags = {column: [tag] * length for column, tag in self.tags.items()}
        tags |= {LEMMA: list(forms)} if self.has_lemmas else {}
        numbers, labels = list(map(str, range(length + 1))), [self.label] * (length - 1)
        return {
            NEXT_WORD: tags | {HEAD: [*numbers[2:], "0"], DEPREL: [*labels, self.root_label]},
            PREVIOUS_WORD: {HEAD: numbers[:-1], DEPREL: [self.root_label, *labels]},
        }
