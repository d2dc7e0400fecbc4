"""Scored queries, written out for a person to read."""

from pathlib import Path
from typing import NamedTuple

import torch
from torch import Tensor

from leyden.exhibits import Exhibit, Paths, Route, Routes, Table
from leyden.io import files, ownership
from leyden.models.kg.evidence import described_paths, evidence
from leyden.models.kg.names import Names
from leyden.models.kg.ranking import Ranker
from leyden.tasks.kg.triples import Queries

_FILES = {True: "right.txt", False: "wrong.txt"}
_FIRST_LABEL, _PATH, _ATTENDED = "query", "path", "evidence"


class Case(NamedTuple):
    """Whether the target came first, labelled lines about the query, and its answer's paths."""

    right: bool
    lines: dict[str, str]
    routes: list[Route]


def case(
    ranker: Ranker, names: Names, query: Queries, known: Tensor, rank: float, top_evidence: int
) -> Case:
    """Describe one query: its best answer once the other `known` ones are set aside, and why."""
    source, relation, target = (int(column) for column in query)
    others = known[(known != target) & (known < names.entity_count)]
    best = int(ranker.scores(query)[0].index_fill(0, others, -torch.inf).argmax())
    lines = {
        _FIRST_LABEL: names.fact(source, relation, "?"),
        "prediction": names.shown(best),
        "target": f"{names.shown(target)} (rank {rank:g})",
    }
    reasons, paths = [], []
    if ranker.paths is not None and relation < ranker.graph.labels:
        paths = ranker.paths.tracer(ranker.seen(query)).paths(best)[:top_evidence]
        reasons += [(_PATH, described_paths(names, source, paths))]
    if ranker.network is not None:
        reasons += [(_ATTENDED, evidence(names, ranker.encode(query), 0, source, top_evidence))]
    for label, items in reasons:
        for number, item in enumerate(items, 1):
            lines[f"{label} {number}"] = f"{item['weight']:.3f}  {item['text']}"
    routes = [
        Route(
            round(weight, 3),
            [names.shown(source), *(names.shown(entity) for _, entity in hops)],
            [names.relations[label // 2] for label, _ in hops],
            [bool(label % 2) for label, _ in hops],
        )
        for weight, hops in paths
    ]
    return Case(rank == 1, lines, routes)


def exhibits(cases: list[Case]) -> list[Exhibit]:
    """Return a table of the queries, with any attention in one cell, and their answers' paths."""
    columns = [_FIRST_LABEL, "prediction", "target"]
    rows: list[list[str | float]] = [[each.lines[x] for x in columns] for each in cases]
    reasons = [[text for x, text in each.lines.items() if _ATTENDED in x] for each in cases]
    if any(reasons):
        rows = [[*row, "\n".join(own)] for row, own in zip(rows, reasons, strict=True)]
        columns = [*columns, "evidence, by weight of attention"]
    drawn = [
        Routes(f"{each.lines[_FIRST_LABEL]}  Answer: {each.lines['prediction']}", each.routes)
        for each in cases
        if each.routes
    ]
    found: list[Exhibit] = [Table("Answers", columns, rows)] if cases else []
    return [*found, Paths("The paths to each answer", drawn)] if drawn else found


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
