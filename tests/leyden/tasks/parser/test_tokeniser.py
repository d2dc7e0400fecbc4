import unicodedata
from functools import cache

from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.samples import treebank
from leyden.tasks.parser import conllu
from leyden.tasks.parser.tokeniser import Tokeniser


def sample(split):
    lines = "".join(treebank.generate()[split]).split("\n")
    return list(conllu.sentences(lines, split))


@cache
def english():
    return Tokeniser.of(Tokeniser.learn([x.tokens() for x in sample("train")]).stored())


def words(tokeniser, text, split=True):
    (sentences,) = tokeniser.tokens([text], split)
    return [" ".join(word for _, some, _ in tokens for word in some) for tokens in sentences]


def test_held_out_text_is_split_as_its_treebank_does():
    sentences = sample("test")
    texts = [each.lines[0].removeprefix("# text = ") for each in sentences]
    assert english().tokens(texts, True) == [[each.tokens()] for each in sentences]


def test_unseen_words_and_several_sentences():
    text = "The zebra's friends don't yawn. Who knew? He isn't, but she sings."
    assert words(english(), text) == [
        "The zebra 's friends do n't yawn .",
        "Who knew ?",
        "He is n't , but she sings .",
    ]
    assert len(words(english(), text, split=False)) == 1
    assert words(english(), "  ") == []


def test_a_paragraph_is_split_as_its_sentences_are():
    sentences = sample("test")
    paragraph = " ".join(each.lines[0].removeprefix("# text = ") for each in sentences)
    assert english().tokens([paragraph], True) == [[each.tokens() for each in sentences]]


def test_a_glyph_is_never_cut():
    for glyph in ("!\ufe0f", ".\u200d.", "?\U0001f3fd"):
        assert glyph in words(english(), f"dogs{glyph}")[0]


def test_contractions_and_elision_are_learnt_in_another_language():
    def sentence(noun):
        plain = [(x, [x], spaced) for x, spaced in ((noun, True), ("et", True), ("l'", False))]
        return [("du", ["de", "le"], True), *plain, (noun, [noun], False), (".", ["."], True)]

    french = Tokeniser.learn([sentence(x) for x in ("ami", "été", "or", "hiver", "arbre")] * 3)
    assert words(french, "Du vin et l'eau.") == ["De le vin et l' eau ."]


def test_a_script_without_spaces():
    parts = [["我们", "他们", "学生"], ["喜欢", "看"], ["苹果", "书", "电影"], ["。"]]
    sentences = [[a, b, c, "。"] for a in parts[0] for b in parts[1] for c in parts[2]]
    chinese = Tokeniser.learn([[(x, [x], False) for x in each] for each in sentences[1:]])
    assert words(chinese, "我们喜欢苹果。学生看书。") == ["我们 喜欢 苹果 。", "学生 看 书 。"]


def test_a_treebank_that_records_no_spacing_still_splits_punctuation():
    sentences = [[(x, [x], True) for x in each.column(conllu.FORM)] for each in sample("dev")]
    assert words(Tokeniser.learn(sentences), "Dogs don't sing, but he does.") == [
        "Dogs do n't sing , but he does ."
    ]


@given(st.text(st.characters(codec="utf-8"), max_size=30))
def test_no_character_is_lost(text):
    (sentences,) = english().tokens([text], True)
    found = [word for tokens in sentences for _, some, _ in tokens for word in some]
    assert all(found)
    assert "".join(found) == "".join(unicodedata.normalize("NFC", text).split())
