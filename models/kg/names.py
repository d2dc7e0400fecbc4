"""From numbers to the names that people read, and back."""

import difflib
from bisect import bisect
from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any

from leyden.tasks.kg import triples

_NEARBY = 300


class UnknownName(Exception):
    """A query names what the graph does not have."""


class Names:
    """A checkpoint's entities, relations and texts. Each list is built when first needed."""

    def __init__(self, vocabs: Mapping[str, Any]) -> None:
        self._vocabs = vocabs
        self.relations = triples.split(vocabs["relations"])
        self.entity_count = vocabs["entities"].count("\n") + 1
        self.words = triples.split(vocabs["words"]) if "words" in vocabs else []

    @cached_property
    def entities(self) -> list[str]:
        return triples.split(self._vocabs["entities"])

    @cached_property
    def readable(self) -> list[str] | None:
        """Each entity's readable name, empty if it has none; None if no entity has one."""
        return triples.split(self._vocabs["names"]) if "names" in self._vocabs else None

    @cached_property
    def texts(self) -> list[str]:
        """Each mention's text, or each precomputed sentence's id."""
        return triples.split(self._vocabs["text_names"])

    def shown(self, entity: int) -> str:
        """Return the readable name if there is one, and otherwise the entity's own."""
        if entity >= self.entity_count:
            return "(unseen)"
        return (self.readable[entity] if self.readable else "") or self.entities[entity]

    def fact(self, source: int, relation: int, target: str) -> str:
        """Return a directed triple as a line to read, such as `Paris -[capital of]-> France`."""
        known = relation // 2 < len(self.relations)
        name = self.relations[relation // 2] if known else "(unseen)"
        return f"{self.shown(source)} {arrow(name, relation)} {target}"

    def entity(self, name: str) -> int:
        """Return an entity's number, given its own name, or a unique readable or local one."""
        for spelling in (name, name.strip(), _unbracketed(name.strip())):
            if spelling in self._entity_numbers:
                return self._entity_numbers[spelling]
        bearers = self._bearers.get(name) or self._local_entities.get(name, [])
        if len(bearers) > 1:
            own = ", ".join(repr(self.entities[each]) for each in bearers[:10])
            raise UnknownName(f"Several entities are called {name!r}: {own}.")
        if not bearers:
            raise self._spellings.unknown(name)
        return bearers[0]

    def relation(self, name: str) -> int:
        """Return a relation's number, given its own name or a unique local one."""
        for spelling in (name, name.strip(), _unbracketed(name.strip())):
            if spelling in self._relation_numbers:
                return self._relation_numbers[spelling]
        bearers = self._local_relations.get(name, [])
        if len(bearers) > 1:
            own = ", ".join(repr(self.relations[each]) for each in bearers[:10])
            raise UnknownName(f"Several relations are called {name!r}: {own}.")
        if not bearers:
            raise _Spellings("relation", [*self.relations, *self._local_relations]).unknown(name)
        return bearers[0]

    @cached_property
    def _spellings(self) -> "_Spellings":
        return _Spellings("entity", [*self.entities, *self._bearers, *self._local_entities])

    @cached_property
    def _entity_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.entities)}

    @cached_property
    def _relation_numbers(self) -> dict[str, int]:
        return {name: number for number, name in enumerate(self.relations)}

    @cached_property
    def _bearers(self) -> dict[str, list[int]]:
        return _places(self.readable or ())

    @cached_property
    def _local_entities(self) -> dict[str, list[int]]:
        return _places(map(triples.local_name, self.entities))

    @cached_property
    def _local_relations(self) -> dict[str, list[int]]:
        return _places(map(triples.local_name, self.relations))


def _places(names: Iterable[str]) -> dict[str, list[int]]:
    places: dict[str, list[int]] = {}
    for number, name in enumerate(names):
        if name:
            places.setdefault(name, []).append(number)
    return places


def _unbracketed(name: str) -> str:
    """RDF writes an IRI between angle brackets, which are no part of it."""
    return name[1:-1] if name.startswith("<") and name.endswith(">") else name


def arrow(label: str, directed: int) -> str:
    """Return a relation or a text as an arrow, which points back if its number is odd."""
    return f"<-[{label}]-" if directed % 2 else f"-[{label}]->"


class _Spellings:
    """Finds near matches. Case is the commonest slip, and difflib would not see past it."""

    def __init__(self, kind: str, valid: Iterable[str]) -> None:
        self._kind, self._folded = kind, {each.casefold(): each for each in valid}
        self._sorted = {way: sorted(each[::way] for each in self._folded) for way in (1, -1)}

    def unknown(self, name: str) -> UnknownName:
        # A slip leaves either the start or the end whole, so only such names are compared.
        folded, candidates = name.casefold(), set[str]()
        for way, names in self._sorted.items():
            at = bisect(names, folded[::way])
            candidates.update(each[::way] for each in names[max(0, at - _NEARBY) : at + _NEARBY])
        near = [self._folded[x] for x in difflib.get_close_matches(folded, candidates, cutoff=0.5)]
        advice = f" Near matches: {', '.join(map(repr, near))}." if near else ""
        return UnknownName(f"Unknown {self._kind} {name!r}.{advice}")
