"""What the signs in two monolingual corpora say of translating between them."""

from typing import NamedTuple

# docs/results.md has the corpora that these were chosen on.
HOPELESS, PROMISING = 0.28, 0.5
_ORDERLESS = 1.1
_FEWEST_LINES, _FEW_LINES, _FEWEST_WORDS_A_LINE = 300, 5000, 2


class Corpus(NamedTuple):
    """One language's text. `order` is 1 if its words might as well be shuffled."""

    lang: str
    lines: int
    words_per_line: float
    order: float


class Prospects(NamedTuple):
    """Two corpora, and how well the contexts of their matched words agree, from 0 to 1."""

    corpora: list[Corpus]
    agreement: float

    def __str__(self) -> str:
        grade = "promising" if self.agreement >= PROMISING else "doubtful"
        return self.failure() or (
            f"The {self._langs} texts look {grade} for translating without pairs: their matched "
            f"words' contexts agree by {self.agreement:.2f}, and {PROMISING} or more is good."
            + (f" {self._remedy}" if grade == "doubtful" else "")
        )

    def failure(self) -> str | None:
        """Return why nothing useful can be learnt from them, if that is so."""
        for lang, lines, words_per_line, order in self.corpora:
            if lines < _FEWEST_LINES:  # in which any two sets of words can be made to agree
                return (
                    f"The {lang} text has only {lines:,} lines. Translating without pairs takes "
                    "thousands in each language."
                )
            if words_per_line < _FEWEST_WORDS_A_LINE:
                return (
                    f"The {lang} text has {words_per_line:.1f} words to a line. Translating "
                    "without pairs needs whole sentences, with spaces between their words."
                )
            if order < _ORDERLESS:
                return (
                    f"The words of the {lang} text seem to be in random order: pairs of neighbours "
                    f"recur only {order:.2f} times as often as after a shuffle. Give running text."
                )
        if self.agreement >= HOPELESS:
            return None
        is_little = min(each.lines for each in self.corpora) < _FEW_LINES
        cause = "too short, or about different things" if is_little else "about different things"
        return (
            f"No lexicon was found between the {self._langs} texts: their matched words' contexts "
            f"agree by {self.agreement:.2f}, and it takes {HOPELESS}. The texts are probably "
            f"{cause}. {self._remedy}"
        )

    @property
    def _langs(self) -> str:
        return " and ".join(each.lang for each in self.corpora)

    @property
    def _remedy(self) -> str:
        return "More text on the same subjects helps most, and then --data.lexicon_file."
