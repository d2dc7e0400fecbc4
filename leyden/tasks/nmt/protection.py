"""Hiding protected spans behind placeholder tokens, and putting each back exactly once."""

from collections.abc import Mapping, Sequence

from leyden.seeding import derive_seed
from leyden.tasks.nmt import spans
from leyden.tasks.nmt.batches import Direction
from leyden.tasks.nmt.placeholders import Hidden, RareWordPlaceholders
from leyden.tasks.nmt.spans import WORD, CopyRules, Span
from leyden.tasks.nmt.subwords import Subwords

Ids = list[int]
# One training pair in so many stays spelt out, so that the network can also do without
# placeholders, as it must in CTranslate2.
_SPELT_OUT = 8
# One in so many of the pairs with no span has a word and its translation hidden instead, so that
# a model whose training text has few numbers or names still learns to place them.
_PRACTISED = 12


class SpanPlaceholders:
    """Works in one direction. A placeholder starts a word, unless the joiner stands before it."""

    def __init__(self, subwords: Subwords, rules: CopyRules) -> None:
        self.subwords, self.rules = subwords, rules
        self.slots, self.joiner = subwords.placeholder_ids(), subwords.joiner_id()
        self.ids = [*self.slots, self.joiner]
        self._bytes, self._opens = subwords.byte_ids(), subwords.word_starts()

    def hide(self, line: str) -> tuple[Ids, list[str]]:
        """Return a normalised line with the first placeholder for every span, and their texts."""
        found = self.rules.protected(line)
        return self._encoded(line, dict.fromkeys(found, self.slots[0])), [x.text for x in found]

    def numbered(self, ids: Ids, texts: Sequence[str]) -> Hidden:
        """Tell apart the placeholders that `hide` left. There may be no more than `slots`."""
        slots = self._slots(ids)
        unused = iter(slots)
        distinct = [next(unused) if index == self.slots[0] else index for index in ids]
        return Hidden(distinct, dict(zip(slots, texts, strict=False)))

    def in_both(self, source: Ids, target: Ids) -> tuple[Ids, Ids]:
        """Return a pair with placeholders for the source's spans that its target repeats."""
        line = self.subwords.decode(source)
        if not (found := self.rules.protected(line)):
            return source, target
        other = self.subwords.decode(target)
        return self._hidden(source, target, (line, other), spans.shared(found, other))

    def for_training(self, source: Ids, target: Ids, batch: int) -> tuple[Ids, Ids]:
        """As `in_both`, but for a few pairs, which their ids and their batch's number pick."""
        draw = derive_seed(sum(source), sum(target), batch)
        if draw % _SPELT_OUT == 0:
            return source, target
        hidden, (draw, turn) = self.in_both(source, target), divmod(draw // _SPELT_OUT, _PRACTISED)
        if turn or hidden[0] != source:
            return hidden
        lines = self.subwords.decode(source), self.subwords.decode(target)
        ours, theirs = ({x[0]: x.start() for x in WORD.finditer(line)} for line in lines)
        partners = {x: x if x in theirs else self.rules.partners.get(x, "") for x in ours}
        if words := [(x, partner) for x, partner in partners.items() if partner in theirs]:
            word, partner = words[draw % len(words)]
            pair = Span("name", ours[word], word), Span("name", theirs[partner], partner)
            return self._hidden(source, target, lines, [pair])
        slot = self._slots(source)[0]  # as in a script without spaces
        return [*source, slot], [*target, slot]

    def is_whole(self, ids: Ids, source: Hidden) -> bool:
        """Whether a translation has each of its source's placeholders once, and no other."""
        return sorted(x for x in ids if x in self.slots) == sorted(source.texts)

    def restore(self, ids: Ids, source: Hidden) -> Ids:
        """Spell out each span once. One that was left out goes about as far in as it was."""
        kept: Ids = []
        for index in ids:
            if index not in self.slots or (index in source.texts and index not in kept):
                kept.append(index)
        for slot in (x for x in source.ids if x in source.texts and x not in kept):
            kept.insert(self._place_for(source.ids.index(slot) / len(source.ids), kept), slot)
        spelt: Ids = []
        for before, index in zip([None, *kept], kept, strict=False):
            if index in source.texts:
                joined = before == self.joiner and not self._ends_in_digit(spelt)
                text = " " * (not joined) + source.texts[index]
                spelt += [self._bytes[byte] for byte in text.encode()]
            elif index != self.joiner:
                # Or the model's own digits would turn a number into another.
                apart = before in source.texts and self.subwords.piece(index)[0].isdigit()
                spelt += [self._bytes[ord(" ")], index] if apart else [index]
        return spelt

    def _ends_in_digit(self, ids: Ids) -> bool:
        return self.subwords.decode(ids[-4:])[-1:].isdigit()

    def _place_for(self, share: float, ids: Ids) -> int:
        """Return the nearest place between words, or before a closing mark."""
        places = [at for at, x in enumerate(ids) if self._opens[x] and self.joiner != ids[at - 1]]
        closes = ids and not any(map(str.isalnum, self.subwords.piece(ids[-1])))
        places.append(len(ids) - bool(closes))
        return min(places, key=lambda at: abs(at - share * len(ids)))

    def _hidden(
        self, source: Ids, target: Ids, lines: tuple[str, str], pairs: list[tuple[Span, Span]]
    ) -> tuple[Ids, Ids]:
        if not pairs:
            return source, target
        ours, theirs = (
            dict(zip(side, self._slots(source), strict=False)) for side in zip(*pairs, strict=True)
        )
        return self._encoded(lines[0], ours), self._encoded(lines[1], theirs)

    def _encoded(self, line: str, slots: dict[Span, int]) -> Ids:
        order = sorted(slots, key=lambda span: span.start)
        texts = spans.around(line, order)
        # A placeholder stands for the space before its span too.
        parts = self.subwords.encode_parts([x.removesuffix(" ") for x in texts])
        ids: Ids = []
        for span, text, part in zip(order, texts, parts, strict=False):
            joined = span.start > 0 and not text.endswith(" ")
            ids += [*part, *[self.joiner] * joined, slots[span]]
        return ids + parts[-1]

    def _slots(self, ids: Ids) -> Ids:
        """The first varies with the sentence, so that all are learnt."""
        first = sum(ids) % len(self.slots)
        return self.slots[first:] + self.slots[:first]


Copying = SpanPlaceholders | RareWordPlaceholders


def copying_of(
    vocabs: Mapping[str, str], subwords: Subwords, direction: Direction
) -> Copying | None:
    """Return the placeholders that a vocabulary asks for."""
    if "copy_length" in vocabs:
        marks_names = direction.source not in vocabs["capitalising"].split()
        return RareWordPlaceholders(subwords, int(vocabs["copy_length"]), marks_names)
    rules = CopyRules.of(vocabs, direction)
    return None if rules is None else SpanPlaceholders(subwords, rules)
