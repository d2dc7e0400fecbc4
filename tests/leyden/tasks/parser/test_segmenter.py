import textwrap
from functools import cache
from itertools import count, islice, product

import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.parser import segmenting
from leyden.datamodules.samples import treebank
from leyden.tasks.parser import conllu
from leyden.tasks.parser.passages import passages, unwrapped
from leyden.tasks.parser.segmenter import Segmenter
from leyden.tasks.parser.text_sentence import TextSentence


@cache
def sample(split):
    lines = "".join(treebank.generate()[split]).split("\n")
    return list(conllu.sentences(lines, split))


@cache
def english():
    return Segmenter.of(segmenting.stored_segmenter(sample("train")))


def learnt(sentences):
    """Learn from lists of tokens."""
    text = "\n".join(TextSentence.of(tokens, "1").written({}) for tokens in sentences)
    return Segmenter.of(segmenting.learn(list(conllu.sentences(text.split("\n"), ""))).stored())


def closed(*words):
    """Return the tokens of words and a full stop. A list is a contraction and its words."""
    tokens = [(x, [x], " ") if isinstance(x, str) else (x[0], x[1:], " ") for x in words]
    return [*tokens[:-1], (*tokens[-1][:2], ""), (".", ["."], " ")]


def found(segmenter, text):
    return [x for own in segmenter.sentences(list(passages(text.split("\n")))) for x in own]


def words(segmenter, text):
    return ["|".join(conllu.words_of(tokens)) for tokens in found(segmenter, text)]


GOLD = [each.tokens() for each in sample("test")[:60]]
TEXTS = [conllu.text_of(tokens) for tokens in GOLD]


@pytest.mark.parametrize("between", [" ", "\n", "\n\n"])
def test_held_out_text_is_split_as_its_treebank_does(between):
    assert found(english(), between.join(TEXTS)) == GOLD


@pytest.mark.parametrize("width", [20, 40, 72, 120])
@pytest.mark.parametrize("between", ["\n", "\n\n"])
def test_wrapping_changes_nothing(width, between):
    paragraphs = (" ".join(TEXTS[start : start + 4]) for start in range(0, 60, 4))
    wrapped = between.join(textwrap.fill(each, width) for each in paragraphs)
    assert found(english(), wrapped) == GOLD


@pytest.mark.parametrize("size", [2, 3, 60])
@pytest.mark.parametrize("order", [list, lambda lines: sorted(lines, key=len)], ids=["any", "even"])
def test_a_list_with_no_full_stops_gives_a_sentence_for_each_line(size, order):
    lines = order([text[:-1] for text in TEXTS])
    text = "\n\n".join("\n".join(lines[start : start + size]) for start in range(0, 60, size))
    assert [conllu.text_of(tokens) for tokens in found(english(), text)] == lines


def test_a_line_that_was_broken_with_no_space_is_joined_with_none():
    assert unwrapped(["a well-", "  known dog -", "or cat"]) == "a well-known dog - or cat"
    assert unwrapped(["COVID-", "19"]) == "COVID-19"
    assert unwrapped(["我们喜", "欢。", "他们 a", "b"]) == "我们喜欢。他们 a b"


@pytest.mark.parametrize(
    "line", ["the dog sees a cat and the cat sees a dog", "A dog sees a cat. " * 3]
)
def test_endless_wrapped_text_is_read_a_little_at_a_time(line):
    read = count()
    first = list(islice(passages(line for _ in read), 3))
    assert all(1 < len(lines) < 1500 for lines in first)
    assert next(read) < sum(map(len, first)) + 300


@given(st.lists(st.text("aA .-我\t", max_size=40), max_size=8))
def test_passages_hold_every_line_that_is_not_blank(lines):
    kept = [line.rstrip() for line in lines if line.strip()]
    assert [line for own in passages(lines) for line in own] == kept


def test_unseen_words_and_several_sentences():
    assert words(english(), "The zebra's friends don't yawn. He isn't, but she sings!") == [
        "The|zebra|'s|friends|do|n't|yawn|.",
        "He|is|n't|,|but|she|sings|!",
    ]
    assert english().tokens(["  ", ""]) == [[], []]


@pytest.mark.parametrize(("trained", "typed"), ["'\u2019", "\u2019'"])
def test_either_apostrophe_is_cut_as_the_other_and_kept(trained, typed):
    parts = ["does", f"n{trained}t"]
    segmenter = learnt(closed(x, ["".join(parts), *parts], "go") for x in ("He", "She", "It"))
    assert words(segmenter, f"He doesn{typed}t go.") == [f"He|does|n{typed}t|go|."]


def test_a_glyph_is_never_cut():
    for glyph in ("!\ufe0f", ".\u200d.", "?\U0001f3fd"):
        assert glyph in words(english(), f"dogs{glyph}")[0]


def test_a_contraction_is_expanded_where_its_context_says():
    nouns = ("amis", "jours", "rois", "chats", "arbres")
    french = learnt(
        tokens
        for x in nouns
        for tokens in (
            closed("Il", "parle", ["des", "de", "les"], x),
            closed("Il", "voit", "des", x, ["du", "de", "le"], "parc"),
        )
    )
    assert words(french, "Il voit des rats du bois. Il parle des rats.") == [
        "Il|voit|des|rats|de|le|bois|.",
        "Il|parle|de|les|rats|.",
    ]
    assert words(french, "Du bois.") == ["De|le|bois|."]


def test_words_that_hold_spaces():
    people, verbs = ["Học sinh", "Bác sĩ", "Tôi"], ["mua", "sửa chữa"]
    _, *rest = product(people, verbs, ["xe đạp", "sách"])
    vietnamese = learnt(closed(*each) for each in rest)
    assert words(vietnamese, "Học sinh mua xe\u00a0đạp.") == ["Học sinh|mua|xe\u00a0đạp|."]
    assert words(vietnamese, "Tôi mua xe\tđạp.") == ["Tôi|mua|xe|đạp|."]


def test_a_script_without_spaces_may_be_wrapped_too():
    parts = [["我们", "他们", "学生"], ["喜欢", "看"], ["苹果", "书", "电影"], ["。"]]
    chinese = learnt([(x, [x], "") for x in each] for each in list(product(*parts))[1:])
    for text in ("我们喜欢苹果。学生看书。", "我们喜欢苹\n果。学生看\n书。"):
        assert words(chinese, text) == ["我们|喜欢|苹果|。", "学生|看|书|。"]


def test_a_treebank_that_records_no_spacing_still_splits_punctuation():
    segmenter = learnt([(x, [x], " ") for x in each.column(conllu.FORM)] for each in sample("dev"))
    for text in (
        "Dogs don't sing, but he does. He runs.",
        "Dogs do n't sing , but he does . He runs .",
    ):
        assert words(segmenter, text) == ["Dogs|do|n't|sing|,|but|he|does|.", "He|runs|."]


@given(st.text(st.characters(codec="utf-8", exclude_characters="\n"), max_size=30))
def test_no_character_is_lost(text):
    tokens = [token for sentence in found(english(), text) for token in sentence]
    assert all(all(own) and "".join(own) == surface for surface, own, _ in tokens)
    assert "".join(surface + after for surface, _, after in tokens).rstrip() == text.strip()
