"""Which letters of a lemma are capitals, for a form and tag that training lacked."""

from collections import Counter, defaultdict
from collections.abc import Iterable

_FEWEST = 4  # words that a case must have had, to be trusted over a more general one
Case = tuple[str, ...]


class Casing:
    """Counts which way of spelling a lemma was right, for each kind of form and tag.

    Args:
        words: Distinct forms, each with its tag and its lemma.
    """

    def __init__(self, words: Iterable[tuple[str, str, str]]) -> None:
        words = list(words)
        # For a lemma in lower case, its spelling under each form and UPOS.
        self._spelt: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)
        for form, tag, lemma in words:
            self._spelt[lower_case(lemma)].setdefault((form, tag.partition("\t")[0]), lemma)
        self._right: dict[Case, list[int]] = defaultdict(lambda: [0] * 5)  # and all, in the last
        for form, tag, lemma in words:
            spellings, cases = self._choices(lower_case(lemma), form, tag)
            for counts in map(self._right.__getitem__, cases):
                for way, spelling in enumerate([*spellings, lemma]):
                    counts[way] += spelling == lemma

    def applied(self, lemma: str, form: str, tag: str) -> str:
        """Return a lemma that is given in lower case, with its capitals."""
        spellings, cases = self._choices(lemma, form, tag)
        for case in cases:
            *right, total = self._right.get(case, [0])
            if total >= _FEWEST:
                return spellings[right.index(max(right))]
        return spellings[0]

    def _choices(self, lemma: str, form: str, tag: str) -> tuple[list[str], list[Case]]:
        """Return the ways to spell a lemma, and the word's cases from the most particular on."""
        upos, capitals = tag.partition("\t")[0], _capitals(form)
        # Leaving a word's own spelling out makes a training word look like a new one.
        others = [x for key, x in self._spelt.get(lemma, {}).items() if key != (form, upos)]
        shared = shared_start(lemma, lower_case(form))
        as_the_form = form[:shared] + lemma[shared:]
        usual = Counter(others).most_common(1)[0][0] if others else as_the_form
        capitalised = as_the_form[0].upper() + lemma[1:]
        known = "".join(sorted({"lower" if x == lemma else "upper" for x in others}))
        cases: list[Case] = [(capitals, tag, known), (capitals, upos, known), (capitals, upos)]
        return [as_the_form, lemma, capitalised, usual], cases


def lower_case(text: str) -> str:
    return text.replace("\u0130", "i").lower()  # Turkish İ would become two characters


def shared_start(one: str, other: str) -> int:
    """Return how many characters two words start alike with."""
    differing = (n for n, pair in enumerate(zip(one, other, strict=False)) if pair[0] != pair[1])
    return next(differing, min(len(one), len(other)))


def _capitals(form: str) -> str:
    if form.isupper():
        return "short" if len(form) <= 4 else "all"
    return "none" if form == form.lower() else "first" if form[1:] == form[1:].lower() else "some"
