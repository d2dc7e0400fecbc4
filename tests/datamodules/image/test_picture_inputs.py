"""What `predict` is given to read."""

import io
from pathlib import Path

import pytest

from tests.datamodules.image.albums import PETS, album, data, refused, write


def inputs(source):
    return [str(path) for path in data().read_inputs(source)]


def test_a_picture_or_a_folder():
    album("my é", {**PETS, "Z.JPG": 1, "._Z.JPG": "", "notes.txt": ""})
    assert inputs("my é/Z.JPG") == ["my é/Z.JPG"]
    assert inputs("my é") == [f"my é/{name}" for name in ("Z.JPG", *PETS)]


@pytest.mark.parametrize("source", ["list.txt", "-"])
def test_a_list_keeps_its_order_and_what_is_missing(source, monkeypatch):
    album("d")
    long = "x" * 300
    text = write("list.txt", f"d/dog/b.png\r\n\r\ngone é.png\r\n{long}\r\nd/cat".encode("utf-16"))
    stream = io.BufferedReader(io.BytesIO(text.read_bytes()))
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(stream))
    assert inputs(source) == ["d/dog/b.png", "gone é.png", long, "d/cat/a.png", "d/cat/b.png"]


@pytest.mark.parametrize(
    ("source", "words"),
    [
        ("gone.png", "does not exist"),
        ("gone", "does not exist"),
        ("empty", "holds no pictures"),
        ("photo.DNG", "Save it as JPEG or PNG"),
    ],
)
def test_an_input_that_cannot_be_used(source, words):
    Path("empty").mkdir(), write("photo.DNG", b"\0\xff")
    with refused(source, words):
        inputs(source)
