"""Readable names for entities."""

from pathlib import Path

from leyden import triples
from leyden.errors import require
from leyden.text import TextReader


def read_names(path: Path, reader: TextReader, entities: str) -> str:
    """Return the joined names of the joined entities, empty for those that have none.

    A line is `id<TAB>name`. A Freebase id matches with or without its first slash.
    """
    names: dict[str, str] = {}
    for number, line in enumerate(reader.lines(path), 1):
        if line.strip():
            fields = line.split("\t")
            require(len(fields) >= 2, f"{path}, line {number}: expected id<TAB>name.")
            names.setdefault(fields[0], fields[1])
    found = [
        names.get(each) or names.get(f"/{each}") or names.get(each.removeprefix("/"), "")
        for each in triples.split(entities)
    ]
    require(any(found), f"{path} names none of the entities. A line is id<TAB>name.")
    return triples.join(found)
