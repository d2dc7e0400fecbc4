"""Readable names for entities."""

from pathlib import Path

from leyden.datamodules.table import Table
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.kg import triples


def read_names(path: Path, reader: TextReader, entities: str, must_match: bool = True) -> str:
    """Return the joined names of the joined entities, empty for those that have none.

    A line is `id<TAB>name`. A Freebase id matches with or without its first slash.
    """
    names: dict[str, str] = {}
    for number, fields in Table(path, reader, 2):
        if len(fields) < 2:
            raise UserError(f"{path}, line {number}: expected id<TAB>name. Mend or delete it.")
        if fields[1].strip():
            names.setdefault(fields[0], fields[1])
    ids = triples.split(entities)
    found = [
        names.get(each) or names.get(f"/{each}") or names.get(each.removeprefix("/"), "")
        for each in ids
    ]
    require(
        any(found) or not must_match,
        f"{path} names none of the entities, such as {ids[0]!r}. A line is id<TAB>name.",
    )
    return triples.join(found)
