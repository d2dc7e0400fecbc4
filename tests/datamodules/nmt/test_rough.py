"""The statistical translator behind the warm start."""

import codecs
import math
from collections import Counter
from itertools import permutations, product

import numpy as np
import pytest
import sacrebleu
from hypothesis import given, settings
from hypothesis import strategies as st

from leyden.datamodules.nmt.rough import RoughTranslator
from leyden.datamodules.nmt.rough.alignment import align
from leyden.datamodules.nmt.rough.decoder import JUMP_COST, Search, Table, decode
from leyden.datamodules.nmt.rough.ngrams import DISCOUNTS, SENTENCE_START, NgramModel
from leyden.datamodules.nmt.rough.sentences import BOUNDARY, FIRST_WORD, Sentences
from leyden.datamodules.nmt.rough.words import Vocabulary, tokenise
from leyden.errors import UserError
from leyden.subwords import normalise

SIZE = 6
corpora = st.lists(st.lists(st.integers(FIRST_WORD, SIZE - 1), max_size=5), min_size=1, max_size=8)


def sentences(lines):
    words = np.array([word for line in lines for word in line], dtype=np.int64)
    return Sentences(words, np.array([len(line) for line in lines], dtype=np.int64))


def log_probability(model, words):
    state, total = np.array([SENTENCE_START]), 0.0
    for word in words:
        score, state = model.step(state, np.array([word]))
        total += float(score[0])
    return total


def kneser_ney(corpus, context, word, order):
    """The textbook recursion, on lists of n-grams."""
    framed = [("start", *line, BOUNDARY) for line in corpus]
    seen = Counter(
        x[i : i + n] for x in framed for n in range(1, order + 1) for i in range(len(x) - n + 1)
    )

    def count(gram):
        if len(gram) == order or gram[0] == "start":
            return seen[gram]
        return sum(longer[1:] == gram for longer in seen)

    lower = kneser_ney(corpus, context[1:], word, order) if context else 1 / SIZE
    counts = [count((*context, each)) for each in range(SIZE)]
    if not sum(counts):
        return lower
    discounts = [DISCOUNTS[min(each, 3)] for each in counts]
    return (counts[word] - discounts[word] + sum(discounts) * lower) / sum(counts)


@settings(max_examples=25)
@given(corpora, st.lists(st.integers(1, SIZE - 1), max_size=4), st.integers(2, 4))
def test_the_language_model_is_kneser_neys(corpus, words, order):
    model, before = NgramModel(sentences(corpus), SIZE, order), ("start", *words)[1 - order :]
    ours = [
        log_probability(model, [*words, x]) - log_probability(model, words) for x in range(SIZE)
    ]
    expected = [kneser_ney(corpus, before, word, order) for word in range(SIZE)]
    assert np.exp(ours).tolist() == pytest.approx(expected, abs=1e-5)
    assert sum(expected) == pytest.approx(1)


@settings(max_examples=25)
@given(
    corpora, st.lists(st.integers(FIRST_WORD, SIZE - 1), min_size=1, max_size=4), st.integers(0, 99)
)
def test_a_wide_search_finds_the_best_order_and_words(corpus, source, seed):
    model, random = NgramModel(sentences(corpus), SIZE), np.random.default_rng(seed)
    options = {
        x: {int(y): random.normal() for y in random.choice(range(2, SIZE), 2)}
        for x in range(2, SIZE)
    }
    rows = [(x, y, score) for x, each in options.items() for y, score in each.items()]
    none, free = np.zeros(0, dtype=np.int64), np.zeros(SIZE)
    table = Table(*map(np.array, zip(*rows, strict=True)), none, none, free, free)

    def score(order, words):
        jumps = sum(abs(at - last - 1) for last, at in zip((-1, *order), order, strict=False))
        chosen = sum(options[source[at]][word] for at, word in zip(order, words, strict=True))
        return chosen - JUMP_COST * jumps + log_probability(model, [*words, BOUNDARY])

    orders = permutations(range(len(source)))
    best = max(
        score(o, words) for o in orders for words in product(*(options[source[i]] for i in o))
    )
    found = decode(sentences([source]), np.array(source), table, model, Search(500, math.inf))
    assert found.scores[0] == pytest.approx(best, abs=1e-4)
    assert score(found.origins.tolist(), found.sentences.words.tolist()) == pytest.approx(
        best, abs=1e-4
    )


def test_alignment_finds_swapped_neighbours():
    random = np.random.default_rng(0)
    source = [random.choice(range(2, 30), 8, replace=False).tolist() for _ in range(300)]
    target = [[line[i] + 30 for i in (0, 1, 3, 2, 4, 5, 6, 7)] for line in source]
    found = align(sentences(source), sentences(target))
    shifts = found.target.words[found.target_places] - found.source.words[found.source_places]
    assert shifts.tolist() == [30] * 2400


def test_spacing_is_learnt_from_the_corpus():
    lines = ['L\'homme dit : "il a 2,5 ans" et (oui), non ?', "The man's t-shirt is red: 3."]
    for line in lines:
        assert Vocabulary([line] * 5).detokenise(tokenise(line)) == line


def chatter(count):
    """Return lines of an invented language, in which each word favours a few successors."""
    random = np.random.default_rng(0)
    words = ["".join(random.choice(list("abcdefghijklm"), 6)) for _ in range(120)]
    successors = random.choice(120, (120, 5), p=(x := 1 / np.arange(5, 125)) / x.sum())
    lines = []
    for word in random.integers(120, size=count):
        line = [
            words[word := random.choice(successors[word])] for _ in range(random.integers(5, 10))
        ]
        lines.append(" ".join(line).capitalize() + ".")
    return lines


def enciphered(line):
    """Respell three words in four, with letters that the first language lacks."""
    return " ".join(x if x[1] in "abc" else codecs.encode(x, "rot13") for x in line.split())


@pytest.fixture(scope="module")
def learnt():
    lines = chatter(3000)
    return RoughTranslator.learn(lines[:1500], list(map(enciphered, lines[1500:])), 1)


def test_a_cipher_is_broken_from_different_sentences(learnt):
    plain = chatter(3100)[3000:]
    cipher = list(map(enciphered, plain))
    assert sacrebleu.corpus_bleu(plain, [cipher]).score < 20
    assert sacrebleu.corpus_bleu(learnt.translate(plain, 0), [cipher]).score > 80
    assert sacrebleu.corpus_bleu(learnt.translate(cipher, 1), [plain]).score > 80


def test_names_and_numbers_are_copied_and_case_is_restored(learnt):
    [line] = learnt.translate([chatter(1)[0][:-1] + " Zbigniew 1,207."], 0)
    assert {"Zbigniew", "1,207"} <= {*tokenise(line)}
    assert line[0].isupper()


def test_translations_have_near_vectors(learnt):
    (words, ours), (others, theirs) = learnt.vectors(32)
    np.testing.assert_allclose(np.linalg.norm(np.vstack([ours, theirs]), axis=1), 1, atol=1e-5)
    nearest = {
        word: others[at] for word, at in zip(words, (ours @ theirs.T).argmax(1), strict=True)
    }
    lexicon = learnt.lexicon(0)
    assert sum(nearest[word] == best for word, best, _ in lexicon) > 0.7 * len(lexicon)
    assert all(0 < probability <= 1 for _, _, probability in lexicon)


@settings(max_examples=20)
@given(st.lists(st.text(max_size=30), max_size=4))
def test_any_line_gives_one_line_and_only_a_blank_one_a_blank(learnt, lines):
    found = learnt.translate(lines, 0)
    assert [bool(line) for line in found] == [bool(normalise(line)) for line in lines]
    assert not any("\n" in line for line in found)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["a"], ["b"]),
        (["один два", "", "два три"], ["猫 が いる"] * 3),
        (["x y " * 300], ["1 2", "3"]),
    ],
    ids=["one word", "other scripts", "long lines"],
)
def test_odd_corpora_are_learnt_from(first, second):
    translator = RoughTranslator.learn(first, second, 1)
    assert all(translator.translate(first[:1], 0) + translator.translate(second[:1], 1))
    assert all(np.isfinite(rows).all() for _, rows in translator.vectors(8))


def test_an_empty_corpus_is_refused():
    with pytest.raises(UserError, match="second language's text is empty"):
        RoughTranslator.learn(["a"], ["", " "])
