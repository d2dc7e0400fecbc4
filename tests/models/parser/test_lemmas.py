from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

import leyden
from leyden.datamodules.parser import TreebankData, derivations
from leyden.models.parser.lemmatiser import EditScript, Lemmatiser
from leyden.models.parser.tagset import Tagset
from leyden.tasks.parser.conllu import LEMMA
from tests.models.parser.test_parsing import read

WORDS = """saw/see/V saw/saw/N walked/walk/V talked/talk/V kicked/kick/V baked/bake/V hope/hope/V
Dogs/dog/N Cats/cat/N Hats/hat/N Rats/rat/N geese/goose/N gap/_/N n\u2019t/not/P 2/two/N 2/2/N 2/2/N
Ann/Ann/X Bob/Bob/X Eve/Eve/X Jim/Jim/X gelacht/lachen/G gesagt/sagen/G"""


def lemmas(*tagged):
    rows = (word.split("/") for word in WORDS.split())
    text = "".join(f"1\t{x}\t{lemma}\t{tag}\t_\t_\t0\troot\t_\t_\n\n" for x, lemma, tag in rows)
    Path("all.conllu").write_text(text, encoding="utf-8")
    data = TreebankData(train_file=Path("all.conllu"), val_file=Path("all.conllu"))
    lexicons = derivations.count(data.split("train"), swaps=True, partial_trees=True)
    tagset = Tagset(lexicons.analyses, "all")
    forms, tags = zip(*(each.split("/") for each in tagged), strict=True)
    numbers = [tagset.tags.index(f"{tag}\t_\t_") for tag in tags]
    return Lemmatiser(lexicons.lemmas, tagset).lemmas(forms, numbers)


def test_an_abbreviation_teaches_no_edit(monkeypatch):
    monkeypatch.setitem(globals(), "WORDS", f"{WORDS} nov/november/N dec/december/N mar/march/N")
    assert lemmas("nov/N", "pimenov/N", "miramar/N") == ["november", "pimenov", "miramar"]


def test_part_of_a_word_that_was_typed_apart_does_not_learn_the_wholes_lemma():
    rows = "1\tover\tovercook\tV\t_\t_\t0\troot\t_\t_\n2\tcook\t_\tX\t_\t_\t1\tgoeswith\t_\t_\n\n"
    Path("all.conllu").write_text(f"{rows}1\tran\trun\tV\t_\t_\t0\troot\t_\t_\n")
    data = TreebankData(train_file=Path("all.conllu"), val_file=Path("all.conllu"))
    assert [*derivations.count(data.split("train"), True, True).lemmas] == ["ran\tV\t_\t_\trun"]


def test_a_known_form_goes_by_its_tag_whatever_its_capitals_or_quotes():
    found = lemmas("saw/V", "saw/N", "Geese/N", "n't/P", "2/N", "gap/N")
    assert found == ["see", "saw", "goose", "not", "2", "gap"]


def test_an_unknown_form_is_edited_as_its_like_were_and_towards_a_known_lemma():
    found = lemmas("jumped/V", "hoped/V", "Bats/N", "Zoe/X", "gemacht/G", "s/N")
    assert found == ["jump", "hope", "bat", "Zoe", "machen", "s"]


@given(st.text("abc", max_size=4), st.text("abc", max_size=4), st.text("abc", max_size=4))
def test_an_edit_script_leads_from_its_form_to_its_lemma(start, end, other):
    form, lemma = f"{start}x{end}", f"{other}x{start}"
    assert EditScript.between(form, lemma).applied(form) == lemma


def test_lemmas_are_predicted_unless_they_are_turned_off(parser):
    text = "The zebras aren't happy."
    (sentence,) = read(leyden.load(parser).predict(text)[0])
    assert sentence.column(LEMMA) == ["the", "zebra", "be", "not", "happy", "."]
    (without,) = read(leyden.load(parser, lemmas=False).predict(text)[0])
    assert without.lines == read(sentence.written({LEMMA: "_" * 6}))[0].lines
