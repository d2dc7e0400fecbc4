import re

import pytest

from leyden.datamodules.samples import english_french, grammar, lexicon

NOUNS = {
    n.english[0]: n for n in lexicon.PEOPLE + lexicon.ANIMALS + lexicon.THINGS + lexicon.PLACES
}
ADJECTIVES = {a.english: a for a in lexicon.SIZES_AND_AGES + lexicon.COLOURS + lexicon.MOODS}


@pytest.mark.parametrize(
    ("words", "plural", "french"),
    [
        ("the small white house", False, "la petite maison blanche"),
        ("the happy horse", True, "les chevaux heureux"),
        ("the school", False, "l'école"),
        ("the old man", False, "le vieil homme"),
        ("this bird", False, "cet oiseau"),
        ("this ladder", False, "cette échelle"),
        ("my scarf", False, "mon écharpe"),
        ("my new scarf", False, "ma nouvelle écharpe"),
        ("a green apple", True, "des pommes vertes"),
        ("a beautiful boat", True, "de beaux bateaux"),
        ("two grey mouse", True, "deux souris grises"),
    ],
)
def test_noun_phrases_agree_and_elide(words, plural, french):
    determiner, *adjectives, noun = words.split()
    adjectives = tuple(ADJECTIVES[word] for word in adjectives)
    phrase = grammar.noun_phrase(NOUNS[noun], determiner, plural, adjectives)
    assert grammar.contract(phrase.french) == french


@pytest.mark.parametrize(
    ("loose", "french"),
    [
        ("près de le parc", "près du parc"),
        ("près de le hôtel", "près de l'hôtel"),
        ("près de les gares", "près des gares"),
        ("près de des usines", "près d'usines"),
        ("parce que elle ne aime pas de outils", "parce qu'elle n'aime pas d'outils"),
        ("une reine aime", "une reine aime"),
    ],
)
def test_contractions(loose, french):
    assert grammar.contract(loose) == french


def test_the_sample_is_a_fair_test():
    splits = english_french.generate()
    for side in (0, 1):
        lines = [pair[side] for pairs in splits.values() for pair in pairs]
        assert len(set(lines)) == len(lines)
        assert 300 < len(set(re.findall(r"\w+", " ".join(lines).lower()))) < 700
    assert all((" not " in en) == bool(re.search(r" pas\b", fr)) for en, fr in splits["train"])
    assert sum(" not " in en for en, _ in splits["val"]) > 20
    assert sum("'" in fr for _, fr in splits["val"]) > 20
