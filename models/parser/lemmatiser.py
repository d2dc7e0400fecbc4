"""A word's lemma, from its form and its predicted tag.

A form that training had is looked up. Any other is edited as the training words with the same
ending and tag were (Chrupała 2006), with a preference for edits that lead to a known lemma.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from functools import cached_property, lru_cache
from typing import NamedTuple

from leyden.models.parser.casing import Casing, lower_case, shared_start
from leyden.models.parser.tagset import Tagset
from leyden.tasks.parser.lexicons import by_count
from leyden.tasks.parser.typography import plain

_LONGEST_ENDING = 7
# An edit that adds more letters spells out an abbreviation, unless so many lemmas have it.
# One that adds any letter needs two.
_MOST_ADDED, _FEWEST_FOR_A_RULE = 3, 5
_SMOOTHING = 2.0  # the number of words that an ending needs, to count as much as a shorter one
_NEGLIGIBLE = 0.002
# How much likelier a lemma is, if training has it with this UPOS, or only with another.
_KNOWN, _KNOWN_OTHERWISE = 20.0, 3.0
# What is added to a lemma's probability, if the form had it with another UPOS or starts with it.
_OF_THE_FORM, _A_PREFIX = 0.1, 0.005


class EditScript(NamedTuple):
    """Replaces the start and the end of a word in lower case, and keeps the stem between them."""

    old_start: str
    new_start: str
    old_end: str
    new_end: str

    @classmethod
    def between(cls, form: str, lemma: str) -> "EditScript":
        a, b, size = 0, 0, shared_start(form, lemma)
        if not size:
            a, b, size = SequenceMatcher(None, form, lemma, False).find_longest_match()
        return cls(form[:a], lemma[:b], form[a + size :], lemma[b + size :])

    def applied(self, form: str) -> str | None:
        stem = form[len(self.old_start) : max(0, len(form) - len(self.old_end))]
        fits = stem and form.startswith(self.old_start) and form.endswith(self.old_end)
        return self.new_start + stem + self.new_end if fits else None


class _Entry(NamedTuple):
    form: str
    tag: str
    upos: str
    lemma: str
    times: int


class Lemmatiser:
    """Has no weights: it counts `Lexicons.lemmas` when it is first used."""

    def __init__(self, counts: Mapping[str, int], tagset: Tagset) -> None:
        self.counts, self.tagset = counts, tagset
        self._remembered = lru_cache(maxsize=1 << 16)(self._lemma)

    def __getstate__(self) -> tuple[Mapping[str, int], Tagset]:
        return self.counts, self.tagset

    def __setstate__(self, state: tuple[Mapping[str, int], Tagset]) -> None:
        Lemmatiser.__init__(self, *state)

    def lemmas(self, forms: Sequence[str], tags: Sequence[int]) -> list[str]:
        return list(map(self._remembered, forms, tags))

    def _lemma(self, typed: str, number: int) -> str:
        form, tag = plain(typed), self.tagset.tags[number]
        upos, lower = tag.partition("\t")[0], lower_case(form)
        if lemma := self._seen.get((form, tag)) or self._seen.get((form, upos)):
            return lemma
        if not (lemma := self._seen.get((lower, tag)) or self._seen.get((lower, upos))):
            chances = self._chances(lower, tag, upos)
            lemma = max(chances, key=lambda x: chances[x] * self._familiarity(x, upos))
        return self._casing.applied(lower_case(lemma), form, tag).strip() or form

    def _chances(self, form: str, tag: str, upos: str) -> dict[str, float]:
        chances: dict[str, float] = defaultdict(float, {form: _NEGLIGIBLE})
        for key, weight in ((tag, 0.7), (upos, 0.3)):
            for ending in _endings(form):
                if weight > _NEGLIGIBLE and (scripts := self._scripts.get((key, ending))):
                    total = scripts.total() + _SMOOTHING
                    for script, count in scripts.items():
                        if lemma := script.applied(form):
                            chances[lemma] += weight * count / total
                    weight *= _SMOOTHING / total
        for size in range(2, min(len(form), 30)):
            if upos in self._upos_of.get(form[:size], ()):
                chances[form[:size]] += _A_PREFIX * size / len(form)
        if (form, "") in self._seen:
            chances[lower_case(self._seen[form, ""])] += _OF_THE_FORM
        return chances

    def _familiarity(self, lemma: str, upos: str) -> float:
        known = self._upos_of.get(lemma)
        return 1.0 if known is None else _KNOWN if upos in known else _KNOWN_OTHERWISE

    @cached_property
    def _entries(self) -> list[_Entry]:
        entries = []
        for line in by_count(self.counts):
            form, upos, xpos, feats, lemma = line.split("\t")
            tag = self.tagset.tag_of(f"{upos}\t{xpos}\t{feats}")
            entries.append(_Entry(form, tag, tag.partition("\t")[0], lemma, self.counts[line]))
        return entries

    @cached_property
    def _seen(self) -> dict[tuple[str, str], str]:
        """The commonest lemma of a form with a tag, with a UPOS, and in lower case with any."""
        counts = Counter[tuple[tuple[str, str], str]]()
        for form, tag, upos, lemma, times in self._entries:
            for key in ((form, tag), (form, upos), (lower_case(form), "")):
                counts[key, lemma] += times
        return dict(pair for pair, _ in reversed(counts.most_common()))

    @cached_property
    def _upos_of(self) -> dict[str, set[str]]:
        found = defaultdict(set)
        for entry in self._entries:
            found[lower_case(entry.lemma)].add(entry.upos)
        return dict(found)

    @cached_property
    def _scripts(self) -> dict[tuple[str, str], Counter[EditScript]]:
        """A word counts once however common it is, since unknown words are like rare ones."""
        found: dict[tuple[str, str], Counter[EditScript]] = defaultdict(Counter)
        words = dict.fromkeys(
            (lower_case(x.form), x.tag, x.upos, lower_case(x.lemma)) for x in self._entries
        )
        scripts = {word: EditScript.between(word[0], word[3]) for word in words}
        lemmas = Counter(script for script, _ in {(x, word[3]) for word, x in scripts.items()})
        for (form, tag, upos, lemma), script in scripts.items():
            # `Nov` for `November` is that word's own, and would make `Pimenov` a month too.
            added = len(lemma) - len(form)
            if added > 0 and lemmas[script] < (_FEWEST_FOR_A_RULE if added > _MOST_ADDED else 2):
                continue
            for ending in _endings(form):
                found[tag, ending][script] += 1
                found[upos, ending][script] += 1
        return dict(found)

    @cached_property
    def _casing(self) -> Casing:
        return Casing((x.form, x.tag, x.lemma) for x in self._entries)


def _endings(form: str) -> Iterator[str]:
    return (form[len(form) - size :] for size in range(min(len(form), _LONGEST_ENDING), -1, -1))
