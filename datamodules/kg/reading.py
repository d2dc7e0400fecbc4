"""Reading files of triples as numbers."""

from array import array
from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from leyden.datamodules.kg.rows import FileFormat, Rows, role_of
from leyden.errors import UserError, require
from leyden.io.text import TextReader
from leyden.tasks.kg import triples

# Fewer rows than this say too little about whether the first is unlike the rest.
_ROWS_TO_JUDGE = 20


class TripleFile(NamedTuple):
    """A file's distinct triples, sorted, and the count of each kind of row that was left out."""

    path: Path
    triples: Tensor
    skipped: dict[str, int]


class TripleReader:
    """Numbers names in the order in which it meets them, over all the files that it reads."""

    def __init__(self, reader: TextReader, file_format: FileFormat) -> None:
        self.reader, self.file_format = reader, file_format
        self.entities: dict[str, int] = {}
        self.relations: dict[str, int] = {}

    def read(self, path: Path) -> TripleFile:
        rows, numbers = Rows(path, self.reader, self.file_format), array("i")
        entities, relations = self.entities, self.relations
        before = len(entities), len(relations)
        for head, relation, tail in rows:
            numbers.extend(
                (
                    entities.setdefault(head, len(entities)),
                    relations.setdefault(relation, len(relations)),
                    entities.setdefault(tail, len(entities)),
                )
            )
        require(numbers, f"{path} holds no triples.")
        found = torch.frombuffer(numbers, dtype=torch.int32).view(-1, 3)
        if self.file_format.header is None and self._first_row_is_unclear(rows, found, *before):
            raise UserError(
                f"{path}, line {rows.first[0]}: {', '.join(map(repr, rows.first[1]))} may be a "
                "header or a triple. Give --data.header true to skip each file's first row, or "
                "false to keep it."
            )
        distinct = triples.distinct(found)
        skipped = {**rows.skipped, "duplicate": len(found) - len(distinct)}
        return TripleFile(path, distinct, {kind: count for kind, count in skipped.items() if count})

    def _first_row_is_unclear(self, rows: Rows, found: Tensor, entities: int, known: int) -> bool:
        """A header is given away by names that the data, earlier files' too, never uses."""
        if rows.header is not None:
            return any(
                role_of(field) == 1 and field in self.relations for field in rows.header
            ) and any(field in self.entities for field in rows.header)
        uses = torch.bincount(found[:, 1])
        rare = (uses[found[:, 1]] == 1) & (found[:, 1] >= known)
        if not rare[0]:
            return False
        ends = found[:, ::2]
        lone = ((torch.bincount(ends.flatten())[ends] == 1) & (ends >= entities)).all(1) & rare
        like_names = sum(role_of(field) is not None for field in rows.first[1] if len(field) > 1)
        odd_one_out = len(found) >= _ROWS_TO_JUDGE and int(lone.sum()) == 1
        return bool(lone[0]) and (odd_one_out or like_names > 0)
