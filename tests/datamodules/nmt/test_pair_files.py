"""TSV, CSV, JSON, JSON Lines and TMX files of sentence pairs."""

import csv
import gzip
import io
import json
from pathlib import Path
from xml.sax.saxutils import escape

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from leyden.datamodules.nmt import TranslationData
from leyden.errors import UserError
from leyden.tasks.nmt.subwords import normalise
from tests import harness
from tests.harness import TINY_NMT, run

PAIRS = [
    ('"Wait," she said.', "« Attends », dit-elle."),
    ('"Go."', "Va ; cours & vole <vite>."),
    ("null", "007"),
    ("Red, green, blue", "Rouge, vert, bleu"),
]


def table(pairs, header=("en", "fr"), **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([header, *pairs] if header else pairs)
    return text.getvalue()


def objects(pairs, names=("en", "fr")):
    return [dict(zip(names, pair, strict=True)) for pair in pairs]


def json_lines(values):
    return "".join(json.dumps(value) + "\n" for value in values)


def tmx(pairs, langs=("en-GB", "FR-fr"), prologue='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'):
    variant = '<tuv xml:lang="{}"><note>n</note><seg>{}</seg></tuv>'.format
    units = ("".join(map(variant, langs, map(escape, pair))) for pair in pairs)
    body = "".join(f"<tu>{unit}</tu>\n" for unit in units)
    return f'<?xml version="1.0"?>\n{prologue}\n<tmx><header/><body>\n{body}</body></tmx>'


WRITERS = {
    "raw.tsv": lambda pairs: "".join(f"{a}\t{b}\n" for a, b in [("en", "fr"), *pairs]),
    "all-quoted.tsv": lambda pairs: table(pairs, delimiter="\t", quoting=csv.QUOTE_ALL),
    "plain.csv": table,
    "semicolons.csv": lambda pairs: table(pairs, ("English", "Français"), delimiter=";"),
    "ids.csv": lambda pairs: table(
        [(n, b, a) for n, (a, b) in enumerate(pairs)], ("id", "fra_Latn", "text_en")
    ),
    "nested.jsonl": lambda pairs: json_lines({"id": 1, "translation": x} for x in objects(pairs)),
    "lines.json": lambda pairs: json_lines(objects(pairs, ("src", "tgt"))),
    "stated.jsonl": lambda pairs: json_lines(
        {"source_lang": "fr", "target_lang": "en", "source": b, "target": a} for a, b in pairs
    ),
    "list.json": lambda pairs: json.dumps(objects(pairs), indent=1),
    "wrapped.json": lambda pairs: json.dumps({"data": pairs}),
    "columns.json": lambda pairs: json.dumps(
        {"fr": [b for _, b in pairs], "en": [a for a, _ in pairs]}
    ),
    "units.tmx": tmx,
}


def read(name, text, langs="en,fr", **given):
    Path(name).write_bytes(text if isinstance(text, bytes) else text.encode())
    found = TranslationData(root=name, langs=langs, **given).splits.required("train")
    return list(zip(*(file.lines() for file in found.values()), strict=True))


@pytest.mark.parametrize("name", WRITERS)
def test_each_format_gives_its_pairs_gzipped_or_not(name):
    text = WRITERS[name](PAIRS)
    assert read(name, text) == read(f"{name}.gz", gzip.compress(text.encode("utf-16"))) == PAIRS


SENTENCES = st.text("ab é猫\"',;|\\<&>{}\u2028", max_size=8).map(lambda text: f"{text} x")


@pytest.mark.parametrize("name", WRITERS)
@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.tuples(SENTENCES, SENTENCES), min_size=1, max_size=4))
def test_any_sentences_come_back(name, pairs):
    found = read(name, WRITERS[name](pairs))
    assert [[*map(normalise, x)] for x in found] == [[*map(normalise, x)] for x in pairs]


@pytest.mark.parametrize(("name", "separator"), [("a.csv", ","), ("a.tsv", "\t")])
@pytest.mark.parametrize("header", [None, ("source", "target")])
def test_spreadsheet_quoting_is_undone_with_or_without_a_header(name, separator, header):
    assert read(name, table(PAIRS, header, delimiter=separator)) == PAIRS
    broken = table([*PAIRS, ("Two\r\nlines", "Deux\nlignes")], header, delimiter=separator)
    assert read(name, broken) == [*PAIRS, ("Two lines", "Deux lignes")]


def test_quotations_that_span_pairs_stay_text_in_a_raw_file():
    pairs = [('"It is late.', "Il est tard."), ('Go home."', "Rentre.")]
    assert read("a.tsv", "".join(f"{a}\t{b}\n" for a, b in pairs)) == pairs


def test_what_is_assumed_or_skipped_is_said():
    read("a.tsv", "1\tOne.\tUn.\n\n2\tTwo.\tDeux.\n")
    notes = TranslationData(root="a.tsv").splits.find("train")["en"].pairs.notes
    assert "takes column 2 as en and column 3 as fr" in notes[0]
    assert "1 blank" in notes[1]


def test_columns_can_be_named_or_numbered():
    assert read("a.csv", "s1,s2\nUn.,One.\n", columns="s2,s1") == [("One.", "Un.")]
    assert read("a.tsv", "Un.\tCC-BY\tOne.\n", columns=[3, 1]) == [("One.", "Un.")]


def test_codes_that_look_like_row_numbers_or_differ_by_region():
    assert read("a.csv", "id,en,Indonesian\n1,One,Satu\n", "en,id") == [("One", "Satu")]
    assert read("a.csv", "no,en\nEn,One\n", "en,no") == [("One", "En")]
    assert read("a.csv", "pt-PT,pt_BR,en\nA,B,C\n", "en,pt-BR") == [("C", "B")]
    assert read("a.csv", "cmn,eng\n一,One\n", "en,zh_Hans") == [("One", "一")]


def test_tmx_codes_are_dropped_a_missing_side_is_blank_and_its_encoding_holds():
    text = tmx([("A [b]big[/b] cat", "Un été"), ("Alone",)])
    text = text.replace("[b]", "<bpt>&lt;b&gt;</bpt><hi>").replace("[/b]", "</hi><ept>x</ept>")
    text = text.replace("?>", ' encoding="ISO-8859-1"?>')
    assert read("a.tmx", text.encode("latin-1")) == [("A big cat", "Un été"), ("Alone", "")]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", "a b\tc d\ne f\tg h\ni\tj\tk\n", "a.tsv, line 3: expected 2 fields"),
        ("a.tsv", "A b.\tC d.\tE f.\n", "line 1: expected a column of text for each"),
        ("a.csv", "en,fr\nYes, sir,Oui\n", "line 2: expected 2 fields.*Quote"),
        ("a.csv", 'en,fr\na,b\n"open,b\nc,d\n', "line 3: a quotation mark is unclosed"),
        ("a.csv", "de,es\nEins,Uno\n", "line 1: .*does not name the columns en and fr"),
        ("a.csv", "English,German\nOne,Eins\n", "does not name the columns"),
        ("a.csv", "en-GB,en-US,fr\na,b,c\n", "'en-GB' and 'en-US' could each be en"),
        ("a.csv", "en,fr\n", "holds no sentence pairs"),
        ("a.jsonl", '{"en": "a", "fr": "b"}\n{"en": \n', "line 2: not valid JSON"),
        ("a.jsonl", '{"en": "a", "fr": "b"}\n{"en": ["a"], "fr": "b"}', "line 2: expected a sen"),
        ("a.jsonl", '{"en": "\\ud83d", "fr": "b"}', "half of a character"),
        ("a.json", '[{"en": "a", "de": "b"}]', "nothing named fr; it has en, de"),
        pytest.param("a.json", "[" * 100_000, "nested too deeply", id="deep"),
        ("a.tmx", tmx(PAIRS)[:-9], "line 8: not valid XML"),
        ("a.tmx", tmx([], prologue='<!DOCTYPE t [<!ENTITY a "aa">]>'), "line 2: .*entity a"),
        ("a.txt", "a\tb\n", "is a file; name a folder, or a file of pairs"),
    ],
)
def test_a_faulty_file_is_refused_with_its_line_and_cause(name, text, message):
    with pytest.raises(UserError, match=message):
        read(name, text)


def test_a_folder_of_pair_files_trains_as_aligned_files_do():
    aligned = TranslationData(root=harness.write_corpus("aligned"))
    Path("mixed").mkdir()
    for split, name, writer in (
        ("train", "train.csv", "ids.csv"),
        ("val", "dev.tmx", "units.tmx"),
        ("test", "test.json", "lines.json"),
    ):
        pairs = list(zip(*(x.lines() for x in aligned.splits.find(split).values()), strict=True))
        Path("mixed", name).write_text(WRITERS[writer](pairs), encoding="utf-8")
    assert TranslationData(root="mixed").texts("test") == aligned.texts("test")
    named = dict.fromkeys(("en", "fr"), "mixed/test.json")
    assert TranslationData(test_files=named).texts("test") == aligned.texts("test")
    for root in ("aligned", "mixed"):
        fit = ["fit", *TINY_NMT, "--trainer.max_steps=2", f"--data.root={root}"]
        run(*fit, f"--run_dir=runs/{root}").succeeded()
    ours, theirs = (harness.load(f"runs/{x}")["state_dict"] for x in ("mixed", "aligned"))
    assert all(ours[name].equal(theirs[name]) for name in theirs)
