"""N-Triples and Turtle."""

import gzip
import socket

import pytest
import rdflib
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.kg import TripleData
from leyden.models.kg import LinkPredictor
from tests.datamodules.kg.graphs import SAVED, facts, notes, refused, write

EX = "http://example.org/"
LINES = f"""# People
<{EX}ann> <{EX}motto> "slow, sure, kind; <{EX}bob> ." .
<{EX}ann>\t<{EX}knows>\t<{EX}bob> .
<{EX}bob> <{EX}knows> _:friend . # a comment
_:friend <{EX}knows> <{EX}zo\\u00EB> .
<{EX}ann> <{rdflib.RDFS.label}> "Anne"@fr .
<{EX}ann> <{rdflib.RDFS.label}> "Ann\\nLee \\uD83D\\uDE00"@en-GB .
<{EX}bob> <{EX}age> "old"^^<{rdflib.XSD.integer}> .
"""
FACTS = [
    ("_:friend", f"{EX}knows", f"{EX}zoë"),
    (f"{EX}ann", f"{EX}knows", f"{EX}bob"),
    (f"{EX}bob", f"{EX}knows", "_:friend"),
]
WAYS = ("utf-8 mark", "utf-16", "crlf", "cr", "no final newline", "gzip")
IRIS = st.text("abé#/%.-", max_size=3).map(lambda x: rdflib.URIRef(EX + x))
LITERALS = st.builds(rdflib.Literal, st.text("a \"'\\\n\t<>.#é\u2028") | st.integers())


def read(name, text):
    return TripleData(train_file=write(name, text), val_file=name)


@pytest.mark.parametrize("syntax", ["nt", "ttl"])
@pytest.mark.parametrize("way", WAYS)
def test_links_are_facts_and_literals_are_counted_or_become_names(syntax, way, caplog):
    data = read(f"graph.{syntax}" + ".gz" * (way == "gzip"), SAVED[way](LINES))
    assert facts(data) == FACTS
    assert data.vocabs["entities"].split("\n") == [f"{EX}ann", f"{EX}bob", "_:friend", f"{EX}zoë"]
    assert data.vocabs["names"].split("\n") == ["Ann Lee \U0001f600", "", "", ""]
    assert ": 4 literal." in notes(data)
    assert not caplog.records


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@given(st.lists(st.tuples(IRIS, IRIS, IRIS | LITERALS)), st.sampled_from(["nt", "ttl"]))
def test_what_rdflib_writes_comes_back(statements, syntax):
    statements = {(rdflib.URIRef(EX),) * 3, *statements}
    graph = rdflib.Graph()
    graph += statements
    data = read(f"graph.{syntax}", graph.serialize(format=syntax))
    links = [tuple(map(str, x)) for x in statements if isinstance(x[2], rdflib.URIRef)]
    assert facts(data) == sorted(links)
    assert data.splits.files["train"].skipped.get("literal", 0) == len(statements) - len(links)


def test_turtle_has_the_same_names_in_any_folder_and_fetches_nothing(monkeypatch):
    monkeypatch.delattr(socket, "socket")
    text = f"@prefix : <{EX}> .\n<ann> a :Person; :knows [ :knows :bob ], []; :imports <{EX}x.ttl>."
    first, second = (read(name, text).vocabs for name in ("a/graph.ttl", "b/other.ttl"))
    assert first["entities"] == second["entities"]
    assert first["triples"].equal(second["triples"])
    names = first["entities"].split("\n")
    blank = {name for name in names if name.startswith("_:")}
    assert (names[0], len(blank), len(names)) == ("ann", 2, 6)
    assert not blank & set(read("c.ttl", text + " :a :b :c .").vocabs["entities"].split("\n"))


def test_a_folders_splits_may_be_rdf_and_share_their_blank_nodes():
    write("data/train.nt.gz", gzip.compress(LINES.encode()))
    write("data/valid.ttl", f"_:friend <{EX}knows> <{EX}ann> .")
    data = TripleData(root="data")
    assert facts(data) == FACTS
    assert data.indexed.triples["val"].tolist() == [[2, 0, 0]]


@pytest.mark.parametrize(
    ("name", "text", "words"),
    [
        ("a.nt", f"{LINES}<{EX}a> <{EX}b> .\n", "line 9: not an N-Triples"),
        ("a.nt", f"@prefix : <{EX}> .\n", "end its name in .ttl"),
        ("a.nt", f"<{EX}a\\u000A> <{EX}b> <{EX}c> .\n", "line 1"),
        ("a.nt", f'<{EX}a> <{EX}b> "c" .\n', "holds no triples. Rows skipped: 1 literal"),
        ("a.ttl", f"{LINES}x:a x:b x:c .\n{LINES}", 'line 9: not valid Turtle (Prefix "x:" not'),
        ("a.ttl", f'{LINES}<a> <b> """cut', "line 9: not valid Turtle"),
        ("a.ttl", f"{LINES}<a> <b> <c>", "line 9: not valid Turtle"),
        ("a.ttl", '"a" <b> <c> .', "only an object may be a literal"),
        ("a.ttl", "<a> <b> " + "[ <b> " * 5000, "nested too deeply"),
        ("a.txt", f"<{EX}a>\t<{EX}b>\t<{EX}c> .\n", "line 1: this is RDF"),
        ("a.owl", "<?xml?>", "Convert it"),
    ],
    ids=lambda value: value[-20:],
)
def test_a_damaged_file_is_refused_by_name_and_line(name, text, words):
    with refused(name, words):
        facts(read(name, text))


def test_a_query_may_give_an_iri_its_last_part_or_a_label():
    twins = f"<{EX}ann> <{EX}likes> <{EX}old/bob> .\n<{EX}ann> <{EX}old#likes> <{EX}bob> .\n"
    model = LinkPredictor(read("graph.nt", LINES + twins).vocabs, dim=4)
    asked = [f"{EX}ann\t{EX}knows\t?", f"<{EX}ann> <{EX}knows> ?", "ann knows ?"]
    first, *others = model.predict([*asked, "Ann Lee \U0001f600\tknows\t?"])
    assert [each["answers"] for each in others] == [first["answers"]] * 3 != [[]] * 3
    entity, relation = model.predict(["bob knows ?", "ann likes ?"])
    assert "Several entities" in entity["error"]
    assert "Several relations" in relation["error"]
