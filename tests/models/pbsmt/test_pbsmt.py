import math
from collections import Counter
from functools import cache
from itertools import permutations, product
from random import Random

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from leyden.datamodules.samples.english_french import generate
from leyden.errors import UserError
from leyden.models.pbsmt import PhraseBasedTranslator
from leyden.models.pbsmt.alignment import Aligned, align
from leyden.models.pbsmt.decoder import JUMP_COST, Search, Table, decode
from leyden.models.pbsmt.ngrams import DISCOUNTS, SENTENCE_START, NgramModel
from leyden.models.pbsmt.phrases import phrase_pairs
from leyden.models.pbsmt.sentences import BOUNDARY, WORD_BITS, Sentences
from leyden.models.pbsmt.spelling import relatives, spelling_similarity
from leyden.models.pbsmt.translator import OneWay
from leyden.models.pbsmt.words import Vocabulary, tokenise
from leyden.tasks.nmt.subwords import normalise
from tests.models.pbsmt.corpora import CIPHER, chained

SIZE = 7


def flat(lines):
    words = np.array([word for line in lines for word in line], dtype=np.int64)
    return Sentences(words, np.array([len(line) for line in lines]))


def pack(words):
    return sum(word << (WORD_BITS * place) for place, word in enumerate(words))


def random_lines(seed, count, longest):
    random = Random(seed)
    return [random.choices(range(2, SIZE), k=random.randint(0, longest)) for _ in range(count)]


def kneser_ney(lines, order):
    """The textbook recursion, over tuples."""
    grams = Counter()
    for line in lines:
        framed = ("<s>", *line, BOUNDARY)
        for end in range(2, len(framed) + 1):
            grams.update(framed[start:end] for start in range(max(0, end - order), end))
    preceded = Counter(gram[1:] for gram in grams)

    @cache
    def probability(context, word):
        lower = probability(context[1:], word) if context else 1 / SIZE
        source = grams if len(context) == order - 1 or context[:1] == ("<s>",) else preceded
        counts = [source[(*context, other)] for other in range(SIZE)]
        if not any(counts):
            return lower
        off = [DISCOUNTS[min(count, 3)] for count in counts]
        return (counts[word] - off[word] + sum(off) * lower) / sum(counts)

    return lambda history, word: probability(("<s>", *history)[1 - order :], word)


@pytest.mark.parametrize("order", [2, 3, 4])
def test_ngrams_are_kneser_ney_and_sum_to_one(order):
    lines = random_lines(0, 60, 6)
    model, reference = NgramModel(flat(lines), SIZE, order), kneser_ney(lines, order)
    for line in [*random_lines(1, 15, 6), [1, 1, 2]]:
        state = SENTENCE_START
        for place, word in enumerate([*line, BOUNDARY]):
            scores, states = model.step(np.full(SIZE, state), np.arange(SIZE))
            expected = [reference(line[:place], other) for other in range(SIZE)]
            assert np.exp(scores) == pytest.approx(expected, rel=1e-4)
            assert np.exp(scores).sum() == pytest.approx(1, rel=1e-4)
            state = states[word]
    whole = [
        sum(np.log(reference(line[:at], word)) for at, word in enumerate([*line, BOUNDARY]))
        for line in lines
    ]
    assert model.score(flat(lines)) == pytest.approx(whole, rel=1e-4)


def test_a_wide_beam_finds_the_best_derivation():
    lines, random = random_lines(0, 60, 6), np.random.default_rng(0)
    reference = kneser_ney(lines, 3)
    # Word 6 has no entry, so it is copied, as 5.
    entries = [([2], [3]), ([2], []), ([3], [4, 2]), ([3], [6]), ([4], [5]), ([5], [2])]
    entries += [([3, 2], [4]), ([2, 3], [6, 6, 3]), ([4, 5], [3])]
    entries.sort(key=lambda entry: pack(entry[0]))
    scores, (overtaken, overtaking) = (
        random.normal(size=len(entries)),
        random.normal(size=(2, SIZE)),
    )
    sources, targets = (np.array([*map(pack, side)]) for side in zip(*entries, strict=True))
    table = Table(
        sources, targets, scores.astype("f4"), np.array([4]), np.array([1.0]), overtaken, overtaking
    )
    options = [(*entry, score) for entry, score in zip(entries, scores, strict=True)]
    options.append(([6], [5], 0.0))

    def segmentations(line, at=0):
        if at == len(line):
            yield []
        for source, target, score in options:
            if line[at : at + len(source)] == source:
                for rest in segmentations(line, at + len(source)):
                    yield [(at, at + len(source), target, score), *rest]

    def derivations(line):
        for phrases in segmentations(line):
            for order, inserts in product(
                permutations(phrases), product((0, 1), repeat=len(phrases))
            ):
                words, total, end, done = [], 0.0, 0, {0}
                for (start, stop, target, score), insert in zip(order, inserts, strict=True):
                    words += [4] * insert + target
                    total += score + insert - JUMP_COST * abs(start - end)
                    if start not in done:
                        total += overtaken[line[start - 1]] + overtaking[line[start]]
                    end = stop
                    done.add(stop)
                for place, word in enumerate([*words, BOUNDARY]):
                    total += math.log(reference(words[:place], word))
                yield total, words

    inputs = [*random_lines(2, 20, 3), [2, 3, 6, 4]]
    text, model = flat(inputs), NgramModel(flat(lines), SIZE, 3)
    decoded = decode(text, np.full(len(text.words), 5), table, model, Search(500, 100.0))
    for number, line in enumerate(inputs):
        total, words = max(derivations(line))
        assert decoded.scores[number] == pytest.approx(total, abs=1e-3)
        assert decoded.sentences.take(np.array([number])).words.tolist() == words


def test_alignment_finds_swapped_words():
    random = Random(0)
    lines = [random.sample(range(2, 30), 6) for _ in range(300)]
    swapped = [[line[place] + 40 for place in (0, 2, 1, 3, 4, 5)] for line in lines]
    source, target, here, there = align(flat(lines), flat(swapped))
    assert (source.words[here] + 40 == target.words[there]).all()
    assert len(here) == len(source.words)


def test_phrases_are_the_spans_consistent_with_the_links():
    # 2 3 4 against 5 6 7 8, with 2-5, 3-8 and 4-7; 6 is unlinked.
    links = np.array([0, 1, 2]), np.array([0, 3, 2])
    found = phrase_pairs(Aligned(flat([[2, 3, 4]]), flat([[5, 6, 7, 8]]), *links))
    expected = [([2], [5]), ([2], [5, 6]), ([3], [8]), ([4], [7]), ([4], [6, 7])]
    expected += [([3, 4], [7, 8]), ([3, 4], [6, 7, 8]), ([2, 3, 4], [5, 6, 7, 8])]
    assert sorted(zip(*found, strict=True)) == sorted((pack(a), pack(b)) for a, b in expected)


def test_spelling_finds_cognates_and_regular_endings():
    alike = spelling_similarity(
        ["elephant", "cotton", "car"], ["éléphant", "coton", "car"]
    ).toarray()
    assert alike[0, 0] == pytest.approx(1)
    assert 0.7 < alike[1, 1] < 1
    assert np.count_nonzero(alike) == 2
    stems = ["walk", "jump", "play", "look", "hold", "read", "sing", "cook"]
    related = relatives([*stems, *(stem + "ing" for stem in stems), "cookie"]).toarray()
    assert np.array_equal(np.argwhere(np.triu(related)), [[at, at + 8] for at in range(8)])


def test_spacing_and_case_are_learnt_from_the_corpus():
    lines = ['He said "go home" to l\'homme (Paul), twice !', "The man's T-shirt costs 3.50, no ?"]
    vocabulary = Vocabulary(lines * 3)
    assert tokenise("l'homme, man's 3.50") == ["l'", "homme", ",", "man", "'s", "3.50"]
    assert [vocabulary.detokenise(tokenise(line)) for line in lines] == lines
    assert vocabulary.cased[vocabulary.ids["paul"]] == "Paul"
    assert vocabulary.cased[vocabulary.ids["he"]] == "he"


@given(st.text())
@settings(deadline=None)
def test_tokens_lose_nothing_but_spaces(text):
    assert "".join(tokenise(text)) == normalise(text).replace(" ", "").replace("\u2019", "'")


def english(split):
    return [line for line, _ in generate()[split]]


@pytest.fixture(scope="module")
def deciphered():
    lines = english("train")
    return PhraseBasedTranslator.learn(
        lines[:2000], [x.translate(CIPHER) for x in lines[2000:4000]], 1
    )


def test_a_cipher_in_another_script_is_broken_from_disjoint_halves():
    lines = chained(4050)
    secret = [line.translate(CIPHER) for line in lines]
    translator = PhraseBasedTranslator.learn(lines[:2000], secret[2000:4000], 1)
    lexicon = translator.lexicon(0)
    assert np.mean([word.translate(CIPHER) == guess for word, guess, _ in lexicon]) > 0.95
    assert np.mean(np.array(translator.translate(secret[4000:], 1)) == lines[4000:]) > 0.8


def test_the_samples_function_words_are_deciphered(deciphered):
    # Its grammar draws nouns and adjectives at random, so no context tells those apart.
    lexicon = {word: guess for word, guess, _ in deciphered.lexicon(0)}
    for word in ("the", "a", "not", "in", "is", "are", "of"):
        assert lexicon[word] == word.translate(CIPHER)
    assert all(0 < probability <= 1 for _, _, probability in deciphered.lexicon(1))


def test_names_and_numbers_are_copied_and_the_first_letter_follows(deciphered):
    line = english("val")[0]
    changed = [line, line.lower(), f"{line[:-1]} McTavish 1,984 zyzzyva.", " ", "", ""]
    upper, lower, named, *blanks = deciphered.translate(changed, 0)
    assert upper[0].isupper()
    assert lower == upper[0].lower() + upper[1:]
    assert {"McTavish", "1,984", "zyzzyva"} <= set(tokenise(named))
    assert blanks == ["", "", ""]


@pytest.mark.parametrize("dim", [8, 1024])
def test_vectors_are_unit_length_and_near_their_translations(deciphered, dim):
    (words, first), (others, second) = deciphered.vectors(dim)
    assert (first.shape, second.dtype) == ((len(words), dim), np.float32)
    assert np.linalg.norm(np.vstack([first, second]), axis=1) == pytest.approx(1, abs=1e-5)
    partners = [others.index(guess) for _, guess, _ in deciphered.lexicon(0)]
    assert (first * second[partners]).sum(axis=1).mean() > (first @ second.T).mean() + 0.5


@given(lines=st.lists(st.text(), max_size=3), source=st.integers(0, 1))
@settings(max_examples=20, deadline=None)
def test_any_text_gives_one_line_per_line(deciphered, lines, source):
    output = deciphered.translate(lines, source)
    assert [len(line.splitlines()) for line in output] == [bool(normalise(x)) for x in lines]


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (["a"], ["b"]),
        (["1 2", ""], ["3", "!"]),
        (["one two three " * 80], ["un deux", "trois"]),
        (["a"], ["b c d e f g h i j k l m n o p"]),
    ],
)
def test_degenerate_corpora_still_translate(first, second):
    translator = PhraseBasedTranslator.learn(first, second, 2)
    assert len(translator.translate(first, 0)) == len(first)
    assert translator.lexicon(1)
    assert all(np.isfinite(vectors).all() for _, vectors in translator.vectors(8))


def test_learning_is_repeatable():
    first, second = zip(*generate()["train"][:40], strict=True)
    one, two = (PhraseBasedTranslator.learn(first[:20], second[20:], 1) for _ in range(2))
    assert one.translate(first, 0) == two.translate(first, 0)
    assert np.array_equal(one.vectors(16)[1][1], two.vectors(16)[1][1])


def test_an_empty_corpus_is_refused():
    with pytest.raises(UserError, match="second language's text is empty"):
        PhraseBasedTranslator.learn(["a dog"], ["", " "])


def nouns_deciphered(table, **aids):
    """The sample's nouns are drawn at random, so only spelling or a dictionary finds them."""
    lines = english("train")
    other = [line.translate(table) for line in lines[1000:2000]]
    translator = PhraseBasedTranslator.learn(lines[:1000], other, 0, **aids)
    right = [word.translate(table) == guess for word, guess, _ in translator.lexicon(0)]
    return np.mean(right), translator


def test_romanising_pairs_words_that_sound_alike_and_spells_out_a_new_name():
    latin, greek = "abdegiklmnoprstz", "\u03b1\u03b2\u03b4\u03b5\u03b3\u03b9\u03ba\u03bb"
    greek += "\u03bc\u03bd\u03bf\u03c0\u03c1\u03c3\u03c4\u03b6"
    table = str.maketrans(latin + latin.upper(), greek + greek.upper())
    right, translator = nouns_deciphered(table, romanised=True)
    assert right > 0.8 and nouns_deciphered(table)[0] < 0.5
    line = "The man sees Kaloperis".translate(table) + " 42 € Müller."
    assert {"Kaloperis", "42", "€", "Müller"} <= {*tokenise(translator.translate([line], 1)[0])}


def test_a_dictionary_settles_common_words_and_translates_unseen_ones():
    unaided = nouns_deciphered(CIPHER)
    words = ["zebra", *(word for word, _, _ in unaided[1].lexicon(0)[::2])]
    right, translator = nouns_deciphered(
        CIPHER, dictionary=[(x, x.translate(CIPHER)) for x in words]
    )
    guesses = {word: guess for word, guess, _ in translator.lexicon(0)}
    assert np.mean([guesses.get(x) == x.translate(CIPHER) for x in words]) > 0.95
    assert right > unaided[0] + 0.25
    assert "zebra".translate(CIPHER) in translator.translate(["The man sees a zebra."], 0)[0]


def test_a_stored_translator_answers_alike_and_keeps_addresses(deciphered):
    stored = OneWay.from_state({"both": deciphered.state(), "source": 0})
    lines = [line for line in english("val")[:20] if "." not in line[:-1]]
    assert [text for text, _ in stored.translate(lines)] == deciphered.translate(lines, 0)
    ((text, _),) = stored.translate(["The man is in https://the.man/in?a=the. The dog is not."])
    assert " https://the.man/in?a=the" in text and text.split(". ")[1][0].isupper()
