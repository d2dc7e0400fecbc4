"""Reading a file of triples: its separators, headings and names."""

import csv
import io

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.datamodules.kg.graphs import FACTS, facts, graph, notes, refused, table

RING = [(f"n{n}", f"r{n % 2}", f"n{(n + 1) % 30}") for n in range(30)]
# No file holds a NUL, a name has no LF, and a byte-order mark at the start of a line is dropped.
LETTERS = st.characters(codec="utf-8", exclude_characters="\0\n\ufeff") | st.sampled_from(
    " ,;\"'\\#\r\x0c\x85\u2028"
)
NAMES = st.text(LETTERS, min_size=1, max_size=6).filter(str.strip)


def graphs_of(names):
    return st.lists(st.tuples(names, names, names), min_size=1, max_size=5)


@given(graphs_of(NAMES.filter(lambda name: "\t" not in name)))
def test_any_names_come_back_from_a_tab_separated_file(rows):
    data = graph(table(rows).replace("\n", "\r\n"), header=False)
    assert facts(data) == sorted(set(rows))
    assert set(data.vocabs["entities"].split("\n")) == {x for row in rows for x in row[::2]}


@given(graphs_of(NAMES), st.sampled_from(["comma", "semicolon"]), st.booleans())
def test_any_names_come_back_from_a_csv_file(rows, separator, quote_all):
    # Spaces after the separators of most rows would be taken for layout, unless quoted.
    quote_all |= any(row[1].startswith(" ") for row in rows)
    text = io.StringIO()
    csv.writer(
        text,
        delimiter="," if separator == "comma" else ";",
        quoting=csv.QUOTE_ALL if quote_all else csv.QUOTE_MINIMAL,
    ).writerows(rows)
    assert facts(graph(text.getvalue(), header=False, separator=separator)) == sorted(set(rows))


def test_names_that_spreadsheets_would_change_are_kept_and_numbered_as_they_come():
    names = ["nan", "NA", "null", "007", "7", "7.0", "a b", " a b", '"a b"', '"', "#", "a,b,c"]
    data = graph([(name, "is", "nan") for name in names])
    assert data.vocabs["entities"].split("\n") == names
    assert data.vocabs["triples"].tolist() == [[n, 0, 0] for n in range(len(names))]


@pytest.mark.parametrize("separator", ["\t", ",", " "])
def test_other_line_separators_stay_inside_a_name(separator):
    rows = [(f"a{odd}b", "is", "c") for odd in "\u2028\x85\x0c\r\xa0"]
    data = graph(table(rows, separator), separator="space" if separator == " " else "auto")
    assert facts(data) == sorted(rows)


@pytest.mark.parametrize(
    "text",
    [
        '"Washington, D.C.",in,US\nBoston,in,US\n"","",""\n',
        "Washington, D.C.;in;US\nBoston;in;US\n;;\n",
        'sep=;\n"Washington, D.C.";"in";"US"\n"Boston";"in";"US"\n',
        'tail, relation, head\nUS, in, "Washington, D.C."\nUS, in, Boston\n',
    ],
)
def test_a_name_may_hold_a_comma(text):
    assert facts(graph(text)) == [("Boston", "in", "US"), ("Washington, D.C.", "in", "US")]


@pytest.mark.parametrize("separator", "\t,;")
@pytest.mark.parametrize(
    ("heading", "row"),
    [
        ("My graph\n\n", "{h}|{r}|{t}"),
        ("head|relation|tail\n", "{h}|{r}|{t}"),
        ("My graph||\nExported|today\n||\nSubject |Predicate |Object \n", "{h}|{r}|{t}"),
        ("o|s|p\n", "{t}|{h}|{r}"),
        ("|tail_id|head_id|weight|relation_name\n", "0|{t}|{h}||{r}"),
        ("source|source_type|type|relation|target|target_type\n", "{h}|x|x|{r}|{t}|x"),
    ],
)
def test_titles_and_headers_give_the_clean_graph(heading, row, separator):
    text = heading + "".join(row.format(h=h, r=r, t=t) + "\n" for h, r, t in FACTS)
    data = graph(text.replace("|", separator))
    assert facts(data) == sorted(FACTS)
    assert data.vocabs["entities"] == "Zoë\nBob\nKöln\nAnn"


def test_skipped_rows_are_counted_and_duplicates_count_once():
    header = "head\trelation\ttail\n"
    data = graph(f"Title\n\n{header}{table(FACTS)}{header}{table(FACTS[:3])}")
    assert facts(data) == sorted(FACTS)
    assert "train.txt: 1 blank, 2 header, 1 title, 3 duplicate." in notes(data)


@pytest.mark.parametrize("columns", ["hrt", "htr", "rht", "rth", "thr", "trh"])
def test_an_option_orders_the_columns_of_a_file_without_a_header(columns):
    rows = [[fact["hrt".index(role)] for role in columns] for fact in FACTS]
    assert facts(graph(rows, columns=columns)) == sorted(FACTS)


@pytest.mark.parametrize(
    ("top", "rest", "line"),
    [
        ([("Kopf", "Beziehung", "Ziel")], RING, 1),
        ([("gene", "relation", "disease")], FACTS, 1),
        ([("start", "link", "end")], [("end", "link", "a"), ("a", "link", "b")], 1),
        ([("Exported", "today", "by Bob"), ("head", "relation", "tail")], RING, 2),
    ],
)
def test_a_row_that_may_be_header_or_data_is_settled_by_an_option(top, rest, line):
    with refused(f"train.txt, line {line}", repr(top[-1][0]), "--data.header"):
        facts(graph(top + rest))
    assert facts(graph(top + rest, header=True)) == sorted(rest)
    assert facts(graph(top + rest, header=False)) == sorted(top + rest)


@pytest.mark.parametrize("columns", ["htr", "rht"])
def test_a_file_that_is_plainly_in_another_order_is_refused_until_that_is_given(columns):
    rows = [[fact["hrt".index(role)] for role in columns] for fact in RING]
    with refused("train.txt, line 1", "--data.columns", columns):
        facts(graph(rows))
    assert facts(graph(rows, columns=columns)) == sorted(RING)


def test_a_first_triple_with_a_rare_relation_is_no_header():
    rows = [("n3", "rare", "new"), *RING]
    assert facts(graph(rows)) == sorted(rows)


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("a\tr\tb\n\nb\tr\n", ["line 3", "2 tab-separated fields, not 3", "Mend"]),
        ("a\tr\nb\tr\tc\n", ["line 1", "2 tab-separated fields, not 3", "Mend"]),
        ("a\tr\tb\nb\tr\tc\t0.5\n", ["line 2", "4 tab-separated", "name the columns"]),
        ("a,r,b\nb,,c\n", ["line 2", "the relation is empty", "Mend"]),
        ('a,r,b\n"b\nc",r,d\n', ["line 2", "unclosed", "one line"]),
        ("a r b\nb r c\n", ["line 1", "--data.separator space"]),
        ("a,b;c,d;e\n", ["line 1", "--data.separator comma or semicolon"]),
        ("head\trelation\ttail\n", ["holds no triples"]),
        ("\n \n", ["holds no triples"]),
    ],
)
def test_a_damaged_file_is_refused_by_name_and_line(text, words):
    with refused("train.txt", *words):
        facts(graph(text))


def test_runs_of_spaces_separate_on_request():
    assert facts(graph(" a  r\tb \nb r c\n", separator="space")) == [
        ("a", "r", "b"),
        ("b", "r", "c"),
    ]
