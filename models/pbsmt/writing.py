"""Writing a translation so that whatever it copies keeps its source's case and spacing."""

from collections.abc import Sequence
from typing import NamedTuple

from leyden.models.pbsmt.sentences import MAX_PHRASE, UNKNOWN
from leyden.models.pbsmt.words import Vocabulary, openers, spaced_tokens, tokenise, with_initial_of
from leyden.tasks.nmt import spans
from leyden.tasks.nmt.spans import CopyRules
from leyden.tasks.nmt.subwords import normalise

# The word for any protected span. Unicode sets it aside for a program's own use.
SPAN = "\ufdd0"


class Source(NamedTuple):
    """A line with `SPAN` for each protected span, its tokens, and how each of those was typed."""

    hidden: str
    tokens: list[str]
    typed: list[str]
    spaced: list[bool]

    @classmethod
    def of(cls, line: str, rules: CopyRules | None) -> "Source":
        line = normalise(line.replace(SPAN, ""))
        found = rules.protected(line) if rules else []
        hidden, texts = SPAN.join(spans.around(line, found)), (span.text for span in found)
        read = list(spaced_tokens(hidden))
        tokens = [token for _, token in read]
        typed = [next(texts) if token == SPAN else token for token in tokens]
        return cls(hidden, tokens, typed, [spaced for spaced, _ in read])


def written(
    source: Source, words: Sequence[int], origins: Sequence[int], target: Vocabulary, capitals: bool
) -> str:
    """Return a line, given its target words and where the source phrase of each starts.

    UNKNOWN stands for the word at its origin. An inserted word's origin is below 0.
    `capitals` is what `adds_capitals` said.
    """
    copied: list[int | None] = []
    for word, origin in zip(words, origins, strict=True):
        near = range(origin, min(origin + MAX_PHRASE, len(source.tokens))) if origin >= 0 else ()
        used = copied[-2 * MAX_PHRASE :]
        same = (x for x in near if source.tokens[x].lower() == target.words[word] and x not in used)
        copied.append(origin if word == UNKNOWN else next(same, None))
    if not words:  # every word was deleted, and only a blank line may come out blank
        words, copied = [UNKNOWN] * len(source.tokens), list(range(len(source.tokens)))

    opens, tokens = openers(source.tokens), []
    for word, at in zip(words, copied, strict=True):
        if at is None:
            tokens.append(target.cased[word])
            continue
        # A sentence's first capital is not the word's own, and the target may give a noun one.
        has_own_case = not opens[at] and not (capitals and source.typed[at].islower())
        as_typed = has_own_case or word == UNKNOWN or source.tokens[at] == SPAN
        tokens.append(source.typed[at] if as_typed else target.cased[word])
    parts, spacing = [], _joins(source, copied, tokens, target)
    for place, (token, at, joins) in enumerate(zip(tokens, copied, spacing, strict=True)):
        if at is None or source.tokens[at] != SPAN:
            starts = not place or (not joins and tokens[place - 1] in (".", "!", "?"))
            token = with_initial_of(source.typed[0], token) if starts else token
            token = token.replace("'", target.apostrophe)
        parts.append(token if joins or not place else f" {token}")
    return "".join(parts)


def adds_capitals(pairs: Sequence[tuple[str, str]], target: Vocabulary) -> bool:
    """Whether a copied word gets its usual capital though its source has none, as in German."""
    votes = 0
    for source, translation in pairs:
        small = {token for token in tokenise(source) if token.islower()}
        for token in tokenise(translation)[1:]:
            word = token.lower()
            if word in small and not target.cased[target.ids.get(word, UNKNOWN)].islower():
                votes += -1 if token.islower() else 1
    return votes > 0


def _joins(
    source: Source, copied: list[int | None], tokens: list[str], target: Vocabulary
) -> list[bool]:
    """Say of each token whether no space comes before it. Copied neighbours keep theirs."""
    joins = target.joins(tokens)
    for place, at in enumerate(copied):
        if at is None:
            continue
        if place and copied[place - 1] == at - 1:
            joins[place] = not source.spaced[at]
        # One mark for another inside a word, as in 3,5 for 3.5.
        is_inside = place > 1 and copied[place - 2] == at - 2 and not tokens[place - 1].isalnum()
        if is_inside and not any(source.spaced[at - 1 : at + 1]):
            joins[place - 1] = joins[place] = True
    return joins
