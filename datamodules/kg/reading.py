"""Reading files of triples as numbers."""

import re
from array import array
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from leyden.datamodules.kg.columns import role_of, truth
from leyden.datamodules.kg.rows import FileFormat, Rows
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.kg import triples

# Fewer rows than this say too little about whether the first is unlike the rest.
_ROWS_TO_JUDGE = 20
_FEW_RELATIONS = 5
_NUMBER = re.compile(r"\s*[-+]?(\d+|(?P<fraction>\d*[.,]\d+))([eE][-+]?\d+)?\s*")
_SYNTAX = re.compile(r"\.(nt|ttl|n3|nq|trig|rdf|owl|jsonld)(\.(gz|bz2|xz|lzma|zst))?$")


class TripleFile(NamedTuple):
    """A file's distinct triples, sorted, and the count of each kind of row that was left out."""

    path: Path
    triples: Tensor
    skipped: dict[str, int]
    notes: list[str]


class TripleReader:
    """Numbers names in the order in which it meets them, over all the files that it reads.

    Attributes:
        labels: The readable names that RDF files give their subjects, each after its rank.
    """

    def __init__(self, reader: TextReader, file_format: FileFormat) -> None:
        self.reader, self.file_format = reader, file_format
        self.entities: dict[str, int] = {}
        self.relations: dict[str, int] = {}
        self.labels: dict[str, tuple[int, str]] = {}

    def read(self, path: Path) -> TripleFile:
        """Read RDF if the file's name says so, and otherwise a table."""
        syntax = _SYNTAX.search(path.name.lower())
        return self._read_rdf(path, syntax[1]) if syntax else self._read_table(path)

    def _read_rdf(self, path: Path, syntax: str) -> TripleFile:
        from leyden.datamodules.kg.rdf import Statements  # rdflib is slow to import

        require(
            syntax in ("nt", "ttl"),
            f"{path}: of RDF's formats, only N-Triples (.nt) and Turtle (.ttl) are read. Convert "
            f"it, as in `rdfpipe -o nt {path.name} > graph.nt`.",
        )
        statements = Statements(path, self.reader, syntax == "ttl", self.labels)
        found = self._numbered(path, statements, statements.skipped)
        return _file(path, found, statements.skipped, [])

    def _read_table(self, path: Path) -> TripleFile:
        rows = Rows(path, self.reader, self.file_format)
        before = len(self.entities), len(self.relations)
        found = self._numbered(path, rows, rows.skipped)
        first = f"{path}, line {rows.first[0]}: {', '.join(map(repr, rows.first[1]))}"
        guessed = self.file_format.columns == "auto" and not rows.is_named
        guessed &= before == (0, 0)
        if guessed and self._is_like_an_edge_list(found):
            raise UserError(
                f"{first} starts what looks like an edge list, whose third column is no entity. "
                "Give --data.columns htw if that is a weight, htl if it marks true and false "
                "edges, htr if it is the relation, or hrt if it is the tail after all."
            )
        if guessed and self._has_entities_for_relations(found):
            raise UserError(
                f"{first} starts a file whose second column seems to hold entities. Give "
                "--data.columns htr if the relation comes last, rht if it comes first, or hrt if "
                "it is the second after all."
            )
        if self.file_format.header is None and self._first_row_is_unclear(rows, found, *before):
            raise UserError(
                f"{first} may be a header or a triple. Give --data.header true to skip each "
                "file's first row, or false to keep it."
            )
        return _file(path, found, rows.skipped, rows.notes())

    def _numbered(
        self, path: Path, facts: Iterable[tuple[str, str, str]], skipped: Mapping[str, int]
    ) -> Tensor:
        numbers, entities, relations = array("i"), self.entities, self.relations
        for head, relation, tail in facts:
            numbers.append(entities.setdefault(head, len(entities)))
            numbers.append(relations.setdefault(relation, len(relations)))
            numbers.append(entities.setdefault(tail, len(entities)))
        others = ", ".join(f"{count:,} {kind}" for kind, count in skipped.items() if count)
        require(numbers, f"{path} holds no triples." + f" Rows skipped: {others}." * bool(others))
        return torch.frombuffer(numbers, dtype=torch.int32).view(-1, 3)

    def _is_like_an_edge_list(self, found: Tensor) -> bool:
        """The tails are numbers or labels, and the relations behave as entities would."""
        names = list(self.entities)
        # The first row may be a header.
        heads, tails = ({names[x] for x in found[1:, at].unique().tolist()} for at in (0, 2))
        if not all(_NUMBER.fullmatch(x) or truth(x) is not None for x in tails):
            return False
        many = len(self.relations) > _FEW_RELATIONS
        if many and len(self.relations) > len(tails):
            return True
        if 2 * len(tails & heads) > len(tails):
            return False
        shared = len(heads.intersection(self.relations))
        if not many:  # as for a few numeric attributes, unless their names are heads too
            return 2 * shared > len(self.relations)
        fractions = any((number := _NUMBER.fullmatch(x)) and number["fraction"] for x in tails)
        return fractions or (2 * shared > len(self.relations) and 4 * shared > len(heads))

    def _has_entities_for_relations(self, found: Tensor) -> bool:
        """Most relations are also entities, and another column has far fewer names."""
        shared = sum(name in self.entities for name in self.relations)
        fewest = min(len(found[:, at].unique()) for at in (0, 2))
        return 2 * shared > len(self.relations) > max(2 * fewest, _FEW_RELATIONS)

    def _first_row_is_unclear(self, rows: Rows, found: Tensor, entities: int, known: int) -> bool:
        """A header is given away by names that the data, earlier files' too, never uses."""
        if rows.header is not None:
            return any(
                role_of(field) == 1 and field in self.relations for field in rows.header
            ) and any(field in self.entities for field in rows.header)
        uses = torch.bincount(found[:, 1])
        rare = (uses[found[:, 1]] == 1) & (found[:, 1] >= known)
        if rows.layout.relation is None:
            rare = torch.ones_like(rare)
        if not rare[0]:
            return False
        ends = found[:, ::2]
        lone = ((torch.bincount(ends.flatten())[ends] == 1) & (ends >= entities)).all(1) & rare
        if rows.layout.label is not None:  # a header's label would have been refused
            return False
        like_names = sum(role_of(field) is not None for field in rows.first[1] if len(field) > 1)
        odd_one_out = len(found) >= _ROWS_TO_JUDGE and int(lone.sum()) == 1
        return bool(lone[0]) and (odd_one_out or like_names > 0)


def _file(path: Path, found: Tensor, skipped: Mapping[str, int], notes: list[str]) -> TripleFile:
    distinct = triples.distinct(found)
    skipped = {**skipped, "duplicate": len(found) - len(distinct)}
    return TripleFile(path, distinct, {kind: n for kind, n in skipped.items() if n}, notes)
