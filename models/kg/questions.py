"""Reading a line of `predict`'s input as one of the questions that a graph can be asked."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from leyden.models.kg.names import Names, UnknownName

ASKED, ANY = "?", "*"
_FORMS = (
    "A query is head<TAB>relation<TAB>?, ?<TAB>relation<TAB>tail or head<TAB>?<TAB>tail, with any "
    "candidates after it; a whole fact; or *<TAB>relation<TAB>? or *<TAB>*<TAB>? for missing facts."
)


class WhichEntity(NamedTuple):
    """`head relation ?`, or `? relation tail` with the directed relation's odd number."""

    source: int
    relation: int
    candidates: list[int] | None


class WhichRelation(NamedTuple):
    """`head ? tail`."""

    head: int
    tail: int
    candidates: list[int] | None


class HowLikely(NamedTuple):
    """`head relation tail`."""

    head: int
    relation: int
    tail: int


class WhatIsMissing(NamedTuple):
    """A query for an entity in which `*` stands for any source, any relation or both."""

    source: int | None
    relation: int | None
    backward: bool


Question = WhichEntity | WhichRelation | HowLikely | WhatIsMissing


def query_lines(inputs: Iterable[str | Sequence[str]]) -> list[str]:
    """Return queries as lines, whether they are lines or tuples, and one or several."""
    one = isinstance(inputs, str) or (isinstance(inputs, tuple) and _is_one_query(inputs))
    inputs = [inputs] if one else inputs  # type: ignore[list-item]
    return [each if isinstance(each, str) else "\t".join(map(str, each)) for each in inputs]


def _is_one_query(inputs: tuple[object, ...]) -> bool:
    """Three names are a fact, unless they look like three lines."""
    if ASKED in inputs:
        return True
    is_name = (isinstance(x, str) and "\t" not in x and ASKED not in x.split() for x in inputs)
    return len(inputs) == 3 and all(is_name)


def fields_of(line: str) -> list[str]:
    fields = line.split("\t" if "\t" in line else None)  # spaces will do for one-word names
    return [x.strip() if x.strip() in ("", ASKED, ANY) else x for x in fields]


def parsed(line: str, names: Names) -> Question:
    """Raise `UnknownName` for a line that is no question about this graph."""
    fields = fields_of(line)
    asked, listed = fields[:3].count(ASKED), list(dict.fromkeys(filter(None, fields[3:])))
    if len(fields) < 3 or not all(fields[:3]) or asked > 1 or (listed and not asked):
        raise UnknownName(_FORMS)
    head, relation, tail = fields[:3]
    if not asked:
        return HowLikely(names.entity(head), names.relation(relation), names.entity(tail))
    if relation == ASKED:
        candidates = list(dict.fromkeys(map(names.relation, listed))) or None
        return WhichRelation(names.entity(head), names.entity(tail), candidates)
    backward = head == ASKED
    given = tail if backward else head
    # A graph that has an entity or a relation called * keeps it.
    source = None if given == ANY and ANY not in names.entities else names.entity(given)
    number = None if relation == ANY and ANY not in names.relations else names.relation(relation)
    if source is not None and number is not None:
        candidates = list(dict.fromkeys(map(names.entity, listed))) or None
        return WhichEntity(source, 2 * number + backward, candidates)
    if listed:
        raise UnknownName("A query with * takes no candidates.")
    return WhatIsMissing(source, number, backward)
