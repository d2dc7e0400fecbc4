import conllu as reference
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.samples import treebank
from leyden.errors import UserError
from leyden.tasks.parser import conllu
from leyden.tasks.parser.columns import NAMES
from leyden.tasks.parser.conllu import DEPREL, FORM, HEAD
from leyden.tasks.parser.text_sentence import TextSentence
from tests.models.parser.parsers import block

AWKWARD = """\
#sent_id=a
#  two   spaces = kept
1-2\tdu\t_\t_\t_\t_\t_\t_\t_\tSpaceAfter=No
1\tde\tde\tADP\t_\t_\t3\tcase\t3:case\t_
2\tle\tle\tDET\t_\t_\t3\tdet\t3:det\t_
2.1\tgone\t_\tVERB\t_\t_\t_\t_\t3:conj\tCopyOf=3
3\t10  000\t_\tNUM\t_\tB=1|A=2\t0\troot\t0:root\tx y=z
# a comment in the middle
4\t_\t_\tSYM\t_\t_\t3\tdep\t_\t_
5\t#\t#\tSYM\t_\t_\t3\tdep\t_\t_
"""


def read(text):
    return list(conllu.sentences(text.split("\n"), "f.conllu"))


def test_a_sentence_is_written_back_unchanged_but_for_the_columns_given():
    (sentence,) = read(AWKWARD)
    assert sentence.written({}) == AWKWARD
    assert sentence.column(FORM) == ["de", "le", "10  000", "_", "#"]
    assert sentence.where == "f.conllu, line 1 (a)"
    changed = sentence.written({DEPREL: ["case", "det", "root", "dep", "new"]}, ["# more"])
    expected = AWKWARD.replace("kept\n", "kept\n# more\n")
    assert changed == expected.removesuffix("dep\t_\t_\n") + "new\t_\t_\n"


def test_spaces_around_a_value_are_no_part_of_it():
    (sentence,) = read("# global.columns = FORM UPOS DEPREL \nNew York\t PROPN\troot ")
    assert sentence.rows() == read(block(["New York"], "_", ["root"], ["PROPN"]))[0].rows()


def test_tokens_are_as_the_text_had_them():
    tokens = read(AWKWARD)[0].tokens()
    assert tokens[:2] == [("du", ["de", "le"], ""), ("10  000", ["10  000"], " ")]
    assert read(TextSentence.of(tokens, "a").written({}))[0].tokens() == tokens


def test_the_conllu_package_reads_the_same_words():
    text = "".join(treebank.generate()["dev"])
    theirs = [[x for x in each if isinstance(x["id"], int)] for each in reference.parse(text)]
    assert [(x.column(FORM), x.heads()) for x in read(text)] == [
        ([word["form"] for word in words], [word["head"] for word in words]) for words in theirs
    ]


FORMS = st.text(st.characters(codec="utf-8", exclude_characters="\t\n"), min_size=1, max_size=5)


@given(st.lists(st.lists(FORMS, min_size=1, max_size=4), min_size=1, max_size=3))
def test_any_forms_survive(sentences):
    text = "".join(block(forms, [0] * len(forms)) for forms in sentences)
    found = read(text)
    assert [each.column(FORM) for each in found] == sentences
    assert "".join(each.written({HEAD: ["0"] * len(each)}) + "\n" for each in found) == text


@given(st.data(), st.lists(FORMS.filter(lambda x: x[:2] != "# " and x.strip()), min_size=1))
def test_any_columns_in_any_order_are_read_by_name_and_written_back(data, forms):
    others = data.draw(st.sets(st.sampled_from([*NAMES, "MY:A", "MY:B"])))
    names = data.draw(st.permutations(sorted({"FORM", *others})))
    words = [{"ID": str(number), "FORM": form} for number, form in enumerate(forms, 1)]
    rows = "".join("\t".join(word.get(x, x.lower()) for x in names) + "\n" for word in words)
    text = f"# global.columns = {' '.join(names)}\n# text = a\n{rows}\n{rows}"
    first, second = read(text)
    expected = [[word.get(x, x.lower() if x in names else "_") for x in NAMES] for word in words]
    assert [row[:10] for row in first.rows()] == [row[:10] for row in second.rows()] == expected
    assert f"{first.written({})}\n{second.written({})}" == text


ROW = "\tw\t_\tX\t_\t_\t0\troot\t_\t_"


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        (["1" + ROW, "2\tw\t_"], "line 2: expected 10 columns .* found 3"),
        (["1" + ROW.replace("\t", " ")], "line 1: expected 10 columns with tabs"),
        (["1" + ROW, "1" + ROW], "line 2: expected word 2, not '1'; a blank line"),
        (["# c", "1" + ROW, "3" + ROW], "line 3: expected word 2"),
        (["1-3" + ROW, "1" + ROW, "2" + ROW], "line 1: this multiword token runs past"),
        (["1.0" + ROW], "line 1: expected word 1, not '1.0'"),
        (["1-0" + ROW, "1" + ROW], "line 1: the range 1-0 runs backwards"),
        (["1" + ROW.replace("w", "")], "line 1: the FORM column is empty"),
        (["# global.columns = ID FORM", "1" + ROW], "line 2: expected 2 .*global.columns says"),
        (["# global.columns = ID WORD"], "line 1: global.columns has no FORM"),
        (["# global.columns = FORM form"], "line 1: global.columns names a column twice"),
        (["", "", "1" + ROW.replace("0", "x")], "line 3: the head 'x' is not"),
    ],
)
def test_damage_is_named_with_its_line(lines, message):
    with pytest.raises(UserError, match=f"f.conllu, {message}"):
        read("\n".join(lines))[0].heads()
