"""The neighbours that a query attended to most, and the paths to an answer, in words."""

from collections.abc import Sequence
from typing import Any

from leyden.models.kg.names import Names, arrow
from leyden.models.kg.neighbourhoods import NO_HOP, Kind
from leyden.models.kg.network import Encoded
from leyden.models.kg.paths.tracing import Hops


def evidence(
    names: Names, encoded: Encoded, row: int, source: int, count: int
) -> list[dict[str, Any]]:
    """Return one query's `count` heaviest neighbours, of whatever kind, the heaviest first."""
    found: list[tuple[Any, ...]] = []
    for items, weights in zip(encoded.neighbours, encoded.attention, strict=True):
        start, end = items.bags.offsets[row : row + 2].tolist()
        heaviest = start + weights[start:end].argsort(descending=True, stable=True)[:count]
        columns = (each[heaviest].tolist() for each in (weights, items.label, items.entity))
        found += [(items.kind, *item) for item in zip(*columns, strict=True)]
    found.sort(key=lambda item: -item[1])
    return [
        {"kind": kind, "weight": round(weight, 6), **_described(names, kind, source, *hops)}
        for kind, weight, *hops in found[:count]
    ]


def described_paths(
    names: Names, source: int, paths: list[tuple[float, Hops]]
) -> list[dict[str, Any]]:
    """Return each path with its `weight`, a `text` to read, and its `triples`."""
    return [
        {"weight": round(weight, 6), **_described(names, "path", source, *zip(*hops, strict=True))}
        for weight, hops in paths
    ]


def _described(
    names: Names, kind: Kind, source: int, labels: Sequence[int], entities: Sequence[int]
) -> dict[str, Any]:
    text = names.shown(source)
    if kind == "entity":
        linked = entities[0]
        return {"text": f"{text} -- {names.shown(linked)}", "entity": names.entities[linked]}
    facts = []
    for label, entity in zip(labels, entities, strict=True):
        if entity == NO_HOP:
            break
        link = (names.texts if kind == "mention" else names.relations)[label // 2]
        text += f" {arrow(link, label)} {names.shown(entity)}"
        head, tail = (entity, source) if label % 2 else (source, entity)
        facts.append([names.entities[head], link, names.entities[tail]])
        source = entity
    return {"text": text, "triples": facts}
