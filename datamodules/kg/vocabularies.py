"""A checkpoint's vocabularies beside data that has other names: grown, or for another graph."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch

from leyden.datamodules.kg import findings
from leyden.datamodules.kg.reading import TripleReader
from leyden.datamodules.kg.splits import Splits, reindexing
from leyden.errors import require
from leyden.tasks.kg import triples


def grown(vocabs: Mapping[str, Any], splits: Splits) -> dict[str, Any]:
    """Number the training file's new names after the old ones."""
    found = dict(vocabs)
    named = {"entities": splits.entities, "relations": splits.relations}
    for (key, names), seen in zip(named.items(), splits.seen, strict=True):
        found[key] = triples.join(dict.fromkeys([*triples.split(vocabs[key]), *names[:seen]]))
    return _with_names(found, vocabs, splits.labels)


def for_graph(
    vocabs: Mapping[str, Any], path: Path, reader: TripleReader
) -> tuple[dict[str, Any], list[str]]:
    """Put a file's facts in the place of the training graph. Return notes on the file too."""
    file = reader.read(path)
    relation, relations = reindexing(list(reader.relations), vocabs["relations"])
    entity, entities = reindexing(list(reader.entities), vocabs["entities"])
    found = {key: x for key, x in vocabs.items() if key != "held_out"}
    notes = file.notes + findings.skipped_rows(path, file.skipped)
    found[triples.OTHER_GRAPH] = torch.tensor(0)
    if new := int((entity >= entities).sum()):
        entity = torch.arange(len(entity), dtype=entity.dtype)
        found |= {
            "entities": triples.join(reader.entities),
            triples.OTHER_GRAPH: torch.tensor(entities),
        }
        notes.append(
            f"{new:,} of the {len(entity):,} entities of {path} are new to the model, so only "
            "paths score its answers."
        )
    head, label, tail = file.triples.unbind(1)
    facts = torch.stack([entity[head], relation[label], entity[tail]], 1)
    found["triples"] = triples.distinct(facts[facts[:, 1] < relations])
    if skipped := len(facts) - len(found["triples"]):
        example = list(reader.relations)[int((relation >= relations).nonzero()[0])]
        require(
            skipped < len(facts),
            f"{path} has none of the model's relations, but others such as {example!r}. A model "
            "learns new relations by --init_from.",
        )
        notes.append(
            f"{skipped:,} facts of {path} are skipped, for a relation that the model does not "
            f"have, such as {example!r}."
        )
    labels = {name: label for name, (_, label) in reader.labels.items()}
    return _with_names(found, vocabs, labels), notes


def _with_names(
    vocabs: dict[str, Any], before: Mapping[str, Any], labels: Mapping[str, str]
) -> dict[str, Any]:
    """Give each entity the readable name that it had, or else its label."""
    had: dict[str, str] = {}
    if "names" in before:
        had = dict(zip(*(triples.split(before[key]) for key in ("entities", "names")), strict=True))
    names = [had.get(x) or labels.get(x, "") for x in triples.split(vocabs["entities"])]
    vocabs.pop("names", None)
    return vocabs | ({"names": triples.join(names)} if any(names) else {})
