"""From plain text to whole CoNLL-U, and its scores, against UD's own scorer and validator."""

import io
import json
import random
import subprocess
import sysconfig
import textwrap
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from udtools import udeval

import leyden
from leyden.models.parser import metrics, raw_scores, reading
from leyden.tasks.parser import conllu
from leyden.tasks.parser.conllu import DEPREL, FORM, HEAD, LEMMA, UPOS
from leyden.tasks.parser.excerpts import Excerpt
from leyden.tasks.parser.text_sentence import TextSentence
from tests.harness import run
from tests.models.parser.test_parsing import GOLD, read

NAMES = ("Words", "Sentences", "UPOS", "Lemmas", "UAS", "LAS")
TEXTS = [conllu.text_of(each.tokens()) for each in read(GOLD)]
PARAGRAPHS = [" ".join(TEXTS[start : start + 3]) for start in range(0, 30, 3)]


def official(gold, system):
    loaded = (udeval.load_conllu(io.StringIO(x), "a file", {}) for x in (gold, system))
    scores = udeval.evaluate(*loaded)
    return {name.lower(): scores[name].f1 for name in NAMES}


def test_raw_scores_equal_the_official_scorers(parser):
    chance, blocks, text = random.Random(0), [], ""
    for sentence in read(GOLD)[:80]:
        forms = sentence.column(FORM)
        if chance.random() < 0.3:  # an end that the segmenter will miss
            forms[-1] = "x"
        if chance.random() < 0.3:  # a word that it will cut, and a sentence too
            forms[-2] = chance.choice(["ice cream", "dog's", "so. The"])
        block = sentence.written({FORM: forms}, ["# newpar"] * (chance.random() < 0.2))
        text += "\n\n" if "# newpar" in block else " "
        text += conllu.text_of(read(block)[0].tokens())
        blocks.append(block + "\n")
    Path("gold.conllu").write_text("".join(blocks))
    test = ["test", "--ckpt_path", parser, "--data.test_file=gold.conllu", "--output=s.json"]
    assert "test/raw/las" in run(*test, "--data.eval_batch_words=300").succeeded().out
    scores = json.loads(Path("s.json").read_text())
    expected = official("".join(blocks), leyden.load(parser).predict([text])[0] + "\n")
    assert {x: scores[f"test/raw/{x}"] for x in expected} == pytest.approx(expected, abs=1e-7)
    assert 0.3 < expected["sentences"] < expected["words"] < 1
    assert scores["test/baseline/raw/las"] < scores["test/raw/las"] < scores["test/las"]


def test_the_report_lists_raw_scores_beside_the_others(parser):
    scores = (parser.parents[1] / "report.html").read_text("utf-8").partition(">Scores<")[2]
    table = scores.partition("</table>")[0]
    assert all(f"val/{x}<" in table for x in ("las", "raw/las", "raw/words", "raw/sentences"))


@st.composite
def analysed(draw, text):
    """Draw any sentences, tokens, words and trees for a text."""
    sentences, start = [[]], 0
    while start < len(text):
        surface = text[start : start + draw(st.integers(1, 3))]
        several = draw(st.lists(st.sampled_from("abA"), max_size=3))
        sentences[-1].append((surface, several if len(several) > 1 else [surface], " "))
        start += len(surface)
        sentences += [[]] * (start < len(text) and draw(st.integers(0, 3)) == 0)
    parses = []
    for size in (len(conllu.words_of(tokens)) for tokens in sentences):
        heads = [str(draw(st.integers(1, word)) if word else 0) for word in range(size)]
        values = st.lists(st.sampled_from("xy"), min_size=size, max_size=size)
        parses.append({HEAD: heads} | {column: draw(values) for column in (LEMMA, UPOS, DEPREL)})
    blocks = (TextSentence.of(x, "1").written(y) for x, y in zip(sentences, parses, strict=True))
    return sentences, parses, "\n".join(blocks) + "\n"


@given(st.data(), st.text("ab", min_size=1, max_size=12))
def test_any_two_analyses_of_a_text_are_aligned_as_the_official_scorer_aligns_them(data, text):
    gold, (found, parses, system) = data.draw(analysed(text))[2], data.draw(analysed(text))
    golds = [metrics.Gold(sentence, "none") for sentence in read(gold)]
    excerpt = raw_scores.RawExcerpt(Excerpt(read(gold), found), golds)
    counts = Counter(excerpt.annotation(parses, raw_scores.COLUMNS)) + excerpt.segmentation()
    for name, expected in official(gold, system).items():
        if name != "sentences":  # which needs the text cut into excerpts first
            ours = 2 * counts[name, raw_scores.RIGHT] / counts[name, raw_scores.SIZES]
            assert ours == pytest.approx(expected), name


def test_the_output_is_the_same_however_the_text_is_wrapped_or_chunked(parser, monkeypatch):
    model = leyden.load(parser)
    expected = "".join(f"{each}\n" for each in model.predict(PARAGRAPHS))
    wrapped = "\n\n".join(textwrap.fill(each, 50) for each in PARAGRAPHS)
    assert run("predict", "--ckpt_path", parser, "--chunk_size=3", stdin=wrapped).out == expected
    monkeypatch.setattr(reading, "_WORDS_AT_ONCE", 50)
    assert "".join(f"{each}\n" for each in model.predict(wrapped.split("\n\n"))) == expected
    assert [x.sent_id for x in read(expected)] == [f"{p}-{s}" for p in range(1, 11) for s in "123"]


def test_curly_quotes_give_the_same_analysis_with_the_forms_as_typed(parser):
    model, text = leyden.load(parser), "The king's dog doesn't see a \" cat."
    curl = str.maketrans("'\"", "\u2019\u201c")
    (straight,), (curly,) = (read(model.predict(x)[0]) for x in (text, text.translate(curl)))
    assert [x[LEMMA:] for x in curly.rows()] == [x[LEMMA:] for x in straight.rows()]
    assert curly.column(FORM) == [form.translate(curl) for form in straight.column(FORM)]


def test_the_text_is_kept_and_the_validator_accepts_the_output(parser):
    text = "He  sings.\tShe\u00a0doesn\u2019t wait!\n\n# _ cafe\u0301 | a=b\n\n" + PARAGRAPHS[0]
    predict = ["predict", "--ckpt_path", parser, "--output=out.conllu", "--chunk_size=1"]
    run(*predict, "--data.input_format=text", stdin=text).succeeded()
    first, second, third, *_ = read(Path("out.conllu").read_text("utf-8"))
    assert first.column(conllu.MISC) == [r"SpacesAfter=\s\s", "SpaceAfter=No", r"SpacesAfter=\t"]
    assert second.rows()[0][conllu.MISC] == r"SpacesAfter=\u00A0"
    assert third.lines[1] == "# text = # _ café | a=b"
    validator = [Path(sysconfig.get_path("scripts"), "udvalidate"), "--lang=ud", "--level=2"]
    result = subprocess.run([*validator, "out.conllu"], capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr


def test_a_stored_parser_keeps_its_own_tokeniser_and_gains_ids():
    stored = Path(__file__).parents[2] / "formats/1-parser/checkpoints/last.ckpt"
    sentences = read(
        leyden.load(stored).predict("The old farmer sees a small dog in the\ngarden.")[0]
    )
    assert [(each.sent_id, len(each)) for each in sentences] == [("1-1", 9), ("1-2", 2)]
    assert set(sentences[0].column(LEMMA)) == {"_"}
