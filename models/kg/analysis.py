"""Scored queries, written out for a person to read."""

from pathlib import Path
from typing import NamedTuple

import torch

from leyden.exhibits import Table
from leyden.io import files, ownership
from leyden.models.kg.evidence import evidence
from leyden.models.kg.names import Names
from leyden.models.kg.ranking import Ranker
from leyden.tasks.kg.triples import Queries, RankedQueries

_FILES = {True: "right.txt", False: "wrong.txt"}
_FIRST_LABEL = "query"


class Case(NamedTuple):
    """Whether the target came first, and labelled lines that describe the query."""

    right: bool
    lines: dict[str, str]


def case(
    ranker: Ranker, names: Names, batch: RankedQueries, row: int, rank: float, top_evidence: int
) -> Case:
    """Describe one query: its best answer once the other true ones are set aside, and why."""
    queries = Queries(*(column[row : row + 1] for column in batch[:3]))
    source, relation, target = (int(column) for column in queries)
    known = batch.known_entity[batch.known_row == row]
    others = known[(known != target) & (known < names.entity_count)]
    best = int(ranker.scores(queries)[0].index_fill(0, others, -torch.inf).argmax())
    lines = {
        _FIRST_LABEL: names.fact(source, relation, "?"),
        "prediction": names.shown(best),
        "target": f"{names.shown(target)} (rank {rank:g})",
    }
    attended = evidence(names, ranker.encode(queries), 0, source, top_evidence)
    for number, item in enumerate(attended, 1):
        lines[f"evidence {number}"] = f"{item['weight']:.3f}  {item['text']}"
    return Case(rank == 1, lines)


def table(cases: list[Case]) -> Table:
    """Return a row for each query, with its evidence in one cell."""
    columns = [_FIRST_LABEL, "prediction", "target"]
    rows: list[list[str | float]] = [[each.lines[x] for x in columns] for each in cases]
    reasons = [[text for label, text in x.lines.items() if label not in columns] for x in cases]
    if not any(reasons):
        return Table("Answers", columns, rows)
    rows = [[*row, "\n".join(own)] for row, own in zip(rows, reasons, strict=True)]
    return Table("Answers", [*columns, "evidence, by weight of attention"], rows)


def require_free(folder: Path) -> None:
    """Refuse to replace files that are not an earlier analysis."""
    is_ours = ownership.begins_with(f"{_FIRST_LABEL}:")
    for name in _FILES.values():
        ownership.require_replaceable(folder / name, is_ours, "an analysis", "--model.analysis_dir")


def write(folder: Path, cases: list[Case]) -> None:
    """Write the queries whose target came first to one file, and the rest to another."""
    for right, name in _FILES.items():
        entries = (each.lines.items() for each in cases if each.right == right)
        texts = ("".join(f"{label}: {text}\n" for label, text in entry) for entry in entries)
        files.write_text(folder / name, "\n".join(texts))
