"""English sentences and their French translations.

No word-for-word method can follow it: French has gender and number agreement, adjectives on
both sides of the noun, two-part negation, elision and contractions.
"""

import re
from random import Random
from typing import NamedTuple

from leyden.datamodules.samples import lexicon
from leyden.datamodules.samples.lexicon import Adjective, Noun, Verb

_VOWELS = "aâeéèêiîoôuh"  # every h in the lexicon is mute
# English singular and plural; French masculine, feminine, singular before a vowel, and plural.
_DETERMINERS = {
    "the": ("the", "the", "le", "la", None, "les"),
    "a": ("a", "some", "un", "une", None, "des"),
    "this": ("this", "these", "ce", "cette", "cet", "ces"),
    "my": ("my", "my", "mon", "ma", "mon", "mes"),
    "your": ("your", "your", "ton", "ta", "ton", "tes"),
    "our": ("our", "our", "notre", "notre", None, "nos"),
    "their": ("their", "their", "leur", "leur", None, "leurs"),
}


class Phrase(NamedTuple):
    english: str
    french: str
    feminine: bool = False
    plural: bool = False


def sentence(random: Random) -> tuple[str, str]:
    """Return an English sentence and its translation."""
    english, french, *_ = _clause(random)
    if random.random() < 0.2:
        conjunction, second = random.choice(lexicon.CONJUNCTIONS), _clause(random, short=True)
        comma = "," if conjunction[0] == "but" else ""
        english += f"{comma} {conjunction[0]} {second.english}"
        french += f"{comma} {conjunction[1]} {second.french}"
    english = re.sub(r"\ba (?=[aeiou])", "an ", english)
    french = contract(french)
    return f"{english[0].upper()}{english[1:]}.", f"{french[0].upper()}{french[1:]}."


def contract(french: str) -> str:
    """Apply elision (`le ami` to `l'ami`), then contraction (`de le` to `du`)."""
    french = re.sub(r"\bde des?\b", "de", french)
    french = re.sub(rf"\b(l|n|d|qu)(?:e|(?<=l)a) (?=[{_VOWELS}])", r"\1'", french)
    return re.sub(r"\bde les ", "des ", re.sub(r"\bde le ", "du ", french))


def noun_phrase(
    noun: Noun,
    determiner: str,
    plural: bool = False,
    adjectives: tuple[Adjective, ...] = (),
    negated: bool = False,
) -> Phrase:
    """Return a determiner, adjectives and noun in agreement, before elision."""
    before = [agreeing(a, noun.feminine, plural) for a in adjectives if a.precedes]
    after = [agreeing(a, noun.feminine, plural) for a in adjectives if not a.precedes]
    if before and not noun.feminine and not plural and noun.french[0][0] in _VOWELS:
        before[-1] = [a for a in adjectives if a.precedes][-1].before_vowel
    words = [*before, noun.french[plural], *after]
    if determiner in _DETERMINERS:
        one, many, masculine, feminine, before_vowel, several = _DETERMINERS[determiner]
        english = many if plural else one
        french = several if plural else feminine if noun.feminine else masculine
        if before_vowel and not plural and words[0][0] in _VOWELS and french != "cette":
            french = before_vowel
        if determiner == "a" and (negated or (plural and before)):
            english, french = "any" if negated and plural else english, "de"
    else:
        english, french = determiner, dict(lexicon.NUMBERS)[determiner]
    english_words = [english, *(a.english for a in adjectives), noun.english[plural]]
    return Phrase(" ".join(english_words), " ".join([french, *words]), noun.feminine, plural)


def agreeing(adjective: Adjective, feminine: bool, plural: bool) -> str:
    return adjective.french[feminine + 2 * plural]


def _any_noun_phrase(
    random: Random, nouns: list[Noun], qualities: list[Adjective], negated: bool = False
) -> Phrase:
    determiner = random.choice(["the"] * 5 + ["a"] * 3 + list(_DETERMINERS))
    plural = random.random() < 0.35
    if plural and random.random() < 0.25:
        determiner = random.choice(lexicon.NUMBERS)[0]
    choices = ((lexicon.SIZES_AND_AGES, 0.25), (qualities, 0.35))
    adjectives = tuple(random.choice(some) for some, chance in choices if random.random() < chance)
    return noun_phrase(random.choice(nouns), determiner, plural, adjectives, negated)


def _being(random: Random, negated: bool = False) -> Phrase:
    if random.random() < 0.6:
        return _any_noun_phrase(random, lexicon.PEOPLE, lexicon.MOODS, negated)
    return _any_noun_phrase(random, lexicon.ANIMALS, lexicon.MOODS + lexicon.COLOURS, negated)


def _thing(random: Random, negated: bool = False) -> Phrase:
    return _any_noun_phrase(random, lexicon.THINGS, lexicon.COLOURS + lexicon.STATES, negated)


def _clause(random: Random, short: bool = False) -> Phrase:
    kind = random.choice(["is", "acts", "acts on being", "acts on thing", "acts on thing"])
    negated = random.random() < 0.3
    if kind == "is":
        return _description(random, negated)
    subject = _being(random)
    if random.random() < 0.1:
        subject = random.choice([Phrase("he", "il"), Phrase("she", "elle", feminine=True)])
    verbs, make_object = {
        "acts": (lexicon.INTRANSITIVE, None),
        "acts on being": (lexicon.TOWARDS_BEINGS, _being),
        "acts on thing": (lexicon.TOWARDS_THINGS, _thing),
    }[kind]
    parts = [subject, _verb_group(random, random.choice(verbs), subject.plural, negated)]
    if make_object:
        parts.append(make_object(random, negated))
    if not short and random.random() < (0.3 if make_object else 0.8):
        place = _any_noun_phrase(random, lexicon.PLACES, lexicon.STATES)
        parts += [Phrase(*random.choice(lexicon.PREPOSITIONS)), place]
    return Phrase(" ".join(p.english for p in parts), " ".join(p.french for p in parts))


def _verb_group(random: Random, verb: Verb, plural: bool, negated: bool) -> Phrase:
    english, french = verb.english[not plural], verb.french[plural]
    if negated and random.random() < 0.3:
        return Phrase(f"never {english}", f"ne {french} jamais")
    if negated:
        return Phrase(f"{'do' if plural else 'does'} not {verb.english[0]}", f"ne {french} pas")
    if random.random() < 0.15:
        adverb = random.choice(lexicon.ADVERBS)
        return Phrase(f"{adverb[0]} {english}", f"{french} {adverb[1]}")
    return Phrase(english, french)


def _description(random: Random, negated: bool) -> Phrase:
    alive = random.random() < 0.5
    subject = _being(random) if alive else _thing(random)
    quality = random.choice(lexicon.MOODS if alive else lexicon.COLOURS + lexicon.STATES)
    english, french = ("are", "sont") if subject.plural else ("is", "est")
    if negated:
        english, french = f"{english} not", f"ne {french} pas"
    return Phrase(
        f"{subject.english} {english} {quality.english}",
        f"{subject.french} {french} {agreeing(quality, subject.feminine, subject.plural)}",
    )
