"""Writing small graphs, and reading back by name what the datamodule made of them."""

import gzip
from contextlib import contextmanager
from pathlib import Path

import pytest

from leyden import UserError
from leyden.datamodules.kg import TripleData

FACTS = [
    ("Zoë", "knows", "Bob"),
    ("Bob", "lives in", "Köln"),
    ("Ann", "knows", "Zoë"),
    ("Ann", "lives in", "Köln"),
]
SAVED = {
    "utf-8 mark": lambda text: text.encode("utf-8-sig"),
    "utf-16": lambda text: text.encode("utf-16"),
    "crlf": lambda text: text.replace("\n", "\r\n").encode(),
    "cr": lambda text: text.replace("\n", "\r").encode(),
    "no final newline": lambda text: text.removesuffix("\n").encode(),
    "gzip": lambda text: gzip.compress(text.encode()),
    "commas": lambda text: text.replace("\t", ",").encode(),
    "commas and spaces": lambda text: text.replace("\t", ", ").encode(),
    "semicolons": lambda text: text.replace("\t", ";").encode(),
    "blank rows": lambda text: ("\n" + text.replace("\n", "\n \n\t\t\n")).encode(),
    "empty columns": lambda text: text.replace("\n", "\t\t\n").encode(),
}


def table(rows, separator="\t"):
    return "".join(separator.join(row) + "\n" for row in rows)


def write(path, content):
    """Write rows, text or bytes."""
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    content = content if isinstance(content, str | bytes) else table(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def graph(train=FACTS, val=None, test=None, **options):
    """Without `val`, validation is on the training file, so that nothing is held out of it."""
    path = write("train.txt", train)
    return TripleData(
        train_file=path,
        val_file=write("valid.txt", val) if val else path,
        test_file=write("test.txt", test) if test else None,
        **options,
    )


def facts(data, split="train"):
    entities, relations = data.splits.entities, data.splits.relations
    rows = data.splits.triples[split].tolist()
    return sorted((entities[h], relations[r], entities[t]) for h, r, t in rows)


def mentions(data):
    entities, texts = (data.vocabs[key].split("\n") for key in ("entities", "text_names"))
    return [(entities[s], texts[x], entities[t]) for s, x, t in data.vocabs["mentions"].tolist()]


def notes(data):
    return "\n".join(data.check().problems)


@contextmanager
def refused(*words):
    with pytest.raises(UserError) as error:
        yield
    for word in words:
        assert word in str(error.value)
