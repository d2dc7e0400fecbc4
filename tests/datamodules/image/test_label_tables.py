"""CSV files of paths and labels, as people save them."""

import gzip
from pathlib import Path

import pytest

from tests.datamodules.image.albums import album, classes, contents, notes, refused, whole, write

FILES = {"my pics/Zoë 1.png": 1, "my pics/b.png": 2, "c.PNG": 3}
ROWS = "my pics/Zoë 1.png,thé vert\nmy pics/b.png,NA\nc.PNG,007\n"
RIGHT = [(1, "thé vert"), (2, "NA"), (3, "007")]


def each(text, form):
    return "".join(form.format(*line.split(",")) + "\n" for line in text.splitlines())


SAVED = {
    "clean": lambda text: text,
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n"),
    "cr": lambda text: text.replace("\n", "\r"),
    "no final newline": lambda text: text.removesuffix("\n"),
    "gzip": lambda text: gzip.compress(text.encode()),
    "semicolons": lambda text: each(text, "{};{}"),
    "tabs": lambda text: each(text, "{}\t{}"),
    "quotes": lambda text: each(text, '"{}","{}"'),
    "quotes and tabs": lambda text: each(text, '"{}"\t"{}"'),
    "spaces": lambda text: each(text, "{} , {} "),
    "label first": lambda text: each(text, "{1},{0}"),
    "empty columns": lambda text: each(text, "{},{},,"),
    "blank rows": lambda text: "\n" + text.replace("\n", "\n \n,\n"),
    "title": lambda text: "Exported labels\n\n" + text,
    "backslashes": lambda text: text.replace("/", "\\"),
    "decomposed": lambda text: text.replace("ë", "e\u0308").replace("é", "e\u0301"),
    "joined": lambda text: text + text,
}


def table(content, name="labels.csv", **options):
    album("d", FILES)
    return whole(write(f"d/{name}", content), **options)


@pytest.mark.parametrize("header", ["", "path,label\n"])
@pytest.mark.parametrize("way", SAVED)
def test_ways_of_saving(way, header):
    name = "labels.csv" + ".gz" * (way == "gzip")
    assert contents(table(SAVED[way](header + ROWS), name), "train") == RIGHT


@pytest.mark.parametrize(
    ("header", "form"),
    [
        ("File Name,Class", "{},{}"),
        (",image_path,label", "0,{},{}"),
        ("target,id,label,path", "0,7,{1},{0}"),
        ("id,photo,category,remark", "7,{},{}"),
        ("path,label,mask", "{},{},mask.png"),
    ],
)
def test_a_header_names_the_columns(header, form):
    assert contents(table(f"{header}\n{each(ROWS, form)}"), "train") == RIGHT


def test_an_unknown_header_says_which_column_was_taken():
    pets = table("photo,breed\n" + ROWS)
    assert contents(pets, "train") == RIGHT
    assert "The labels are the column 'breed' of d/labels.csv." in notes(pets)


def test_a_first_row_with_an_odd_ending_is_no_header():
    write("d/scan.dat", write("x.png", 4).read_bytes())
    assert contents(table("scan.dat,NA\n" + ROWS), "train") == [*RIGHT, (4, "NA")]


def test_paths_may_be_absolute_or_lead_out_of_the_folder():
    album(".hidden", {"a.png": 8, "b.png": 9})
    rows = f"{Path('.hidden/a.png').absolute()},x\n../.hidden/b.png,y\n"
    assert contents(table(rows), "train") == [(8, "x"), (9, "y")]


@pytest.mark.parametrize(
    "label", ["nan", "7", "=1+1", "<b>x</b>", 'a, "b"', "a\u2028b", "a\x85b", "a\fb", "a\rb"]
)
def test_labels_are_kept_exactly(label):
    quoted = label.replace('"', '""')
    assert set(classes(table(f'c.PNG,"{quoted}"\nmy pics/b.png,007\n'))) == {label, "007"}


@pytest.mark.parametrize("twin", ["Cat", "cat.", "\uff43\uff41\uff54"])
def test_labels_that_look_alike_are_reported(twin):
    found = notes(table(f"c.PNG,cat\nmy pics/b.png,{twin}\n"))
    assert "look alike" in found and repr(twin) in found


def test_skipped_rows_are_counted():
    pets = table(f"path,label\n{ROWS}\n./c.PNG,007\n._c.PNG,007\nx/.ipynb_checkpoints/c.png,8\n")
    assert contents(pets, "train") == RIGHT
    assert "labels.csv: 1 blank, 1 heading, 2 hidden or system file, 1 duplicate." in notes(pets)


def test_a_missing_picture_is_an_error_or_a_counted_skip():
    with refused("d/labels.csv, line 4", "no file d/gone.png", "--data.skip_unreadable true"):
        table(ROWS + "gone.png,NA\n").check()
    pets = table(ROWS + "gone.png,NA\n", skip_unreadable=True)
    assert contents(pets, "train") == RIGHT
    assert "train pictures skipped: 1. d/gone.png" in notes(pets)


def test_another_encoding_is_an_error_that_an_option_mends():
    with refused("d/labels.csv, line 1", "--data.encoding"):
        table(ROWS.encode("cp1252")).check()
    assert contents(table(ROWS.encode("cp1252"), encoding="cp1252"), "train") == RIGHT


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", ["is empty"]),
        ("path,label\n", ["lists no train pictures"]),
        (gzip.compress(ROWS.encode(), mtime=0), ["line 1", "compressed"]),
        (ROWS + "c.PNG,\n", ["line 4: the label is empty"]),
        (ROWS + ",x\n", ["line 4: the path is empty"]),
        ("c.PNG 3\n", ["line 1: the label is empty", "comma, semicolon or tab"]),
        (ROWS + "c.PNG,a,b\n", ["line 4: 3 fields", "Quote"]),
        ("path,label\nc.PNG,a,b\n", ["line 2: 3 fields"]),
        (ROWS + 'c.PNG,"a\n', ["line 4", "quotation mark"]),
        (ROWS + "c.PNG,7\n", ["line 4", "'7' here and '007' on line 3"]),
        (ROWS + "x" * 300 + ".png,7\n", ["line 4: there is no file"]),
        ("id,label\nc,7\nd,7\n", ["line 3", "no file d/d", "folders beside the table"]),
        ("id,age,weight\nc,7,8\n", ["line 1", "no column is named for the classes"]),
        ("id,a,b\nb,0,1.00\nc,#N/A,0\n", ["line 3", "a is '#N/A', not true or false"]),
        ("id,a,b\nc,0,0\n", ["line 2", "no class's column has a 1"]),
        ("id,label,is_valid\nc,7,maybe\n", ["line 2", "'maybe', not true or false"]),
        ("path,label,split\nc.PNG,7,fold1\n", ["line 2", "'fold1' is not train, val or test"]),
        ("path,label,split\nc.PNG,7,train\n", ["lists no val pictures"]),
    ],
    ids=lambda value: value[0] if isinstance(value, list) else "",
)
def test_a_damaged_table(content, words):
    with refused("d/labels.csv", *words):
        table(content).check()


def test_the_line_limit():
    with refused("d/labels.csv, line 1", "--data.max_line_length"):
        table(ROWS, max_line_length=10).check()
