import csv
import io
import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from leyden.io import tables

NAMES = st.text("aé1 _%&|\\*`<>[]~$#{}=-,\t\"'\r\n", min_size=1)


@given(st.sampled_from([(".csv", ","), (".tsv", "\t")]), NAMES, st.floats(-1e9, 1e9))
def test_delimited_cells_read_back_and_hold_no_formula(kind, name, number):
    form, delimiter = kind
    text = tables.encode(form, ["name", "x"], [[name, number], ["-1", math.nan]]).decode()
    _, (cell, figure), last = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter)
    assert cell in (name, f"'{name}")
    assert not (cell.startswith("=") and len(cell) > 1)
    assert (float(figure), last) == (number, ["-1", ""])


@given(NAMES.map(lambda name: f"a{name}a"))
def test_a_markdown_reader_sees_each_name_as_text(name):
    text = tables.encode(".md", ["name", "x"], [[name, -0.5]]).decode()
    tokens = MarkdownIt().enable(["table", "strikethrough"]).parse(text)
    cells = [token.children for token in tokens if token.type == "inline"]
    assert all(x.type == "text" or x.content == "<br>" for cell in cells for x in cell)
    seen = ["".join(x.content if x.type == "text" else "\n" for x in cell) for cell in cells]
    assert seen == ["name", "x", "\n".join(name.splitlines()), "-0.5000"]


def test_latex_is_a_booktabs_table():
    rows = [["[a]_b & 5%|\nc--d", -12.345, None], ["=1", 0.5, 3]]
    assert tables.encode(".tex", ["name", "x", "y"], rows).decode().splitlines() == [
        r"\begin{tabular}{lrr}",
        r"\toprule",
        r"name & x & y \\",
        r"\midrule",
        r"{[}a]\_b \& 5\%\textbar{} c-{}-d & -12.35 &  \\",
        r"=1 & 0.5000 & 3 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize("name", ["t.TEX", "t.md"])
def test_a_table_with_prose_around_it_is_not_taken_for_ours(name):
    path = Path(name)
    table = tables.encode(tables.form_of(path), ["a", "b"], [["x", 1]])
    for contents, columns in ((table, ["a", "b"]), (table + b"Mine.\n", []), (b"M\n" + table, [])):
        path.write_bytes(contents)
        assert tables.columns_in(path) == columns
