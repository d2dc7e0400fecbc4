"""From training trees to counts, and to the actions that build them."""

import sys
from collections import Counter
from typing import Literal

import numpy as np

from leyden.datamodules.parser.treebank import Treebank
from leyden.errors import require
from leyden.tasks.parser import oracle, trees
from leyden.tasks.parser.batches import Derivations
from leyden.tasks.parser.conllu import DEPREL, FEATS, FORM, HEAD, UPOS
from leyden.tasks.parser.lexicons import Lexicons, by_count, normalised

Nonprojective = Literal["swap", "lift", "skip"]


def count(treebank: Treebank, swaps: bool) -> Lexicons:
    """Count the words, tags and labels of the sentences that are trees."""
    forms, analyses, labels, root_labels = (Counter[str]() for _ in range(4))
    for number, sentence in enumerate(treebank.sentences):
        if number not in treebank.faults:
            rows = sentence.rows()
            forms.update(row[FORM] for row in rows)
            analyses.update(map(_analysis, rows))
            labels.update(row[DEPREL] for row in rows)
            root_labels.update(row[DEPREL] for row in rows if int(row[HEAD]) == 0)
    words = Counter[str]()
    for form, times in forms.items():
        words[normalised(form)] += times
    return Lexicons(words, analyses, labels, root_labels, swaps)


def derive(
    treebank: Treebank, lexicons: Lexicons, nonprojective: Nonprojective
) -> tuple[Derivations, list[int]]:
    """Return the derivations, and the sentences left out for a label that the lexicons lack."""
    require(
        lexicons.swaps or nonprojective != "swap",
        "The checkpoint has no swap action. Give --data.nonprojective lift or skip.",
    )
    of_root, of_words = _label_ids(lexicons)
    forms: list[str] = []
    analyses: list[str] = []
    heads, labels, unknown = [], [], []
    for number, (sentence, tree) in enumerate(zip(treebank.sentences, treebank.heads, strict=True)):
        crossed = number in treebank.nonprojective
        if number in treebank.faults or (crossed and nonprojective == "skip"):
            continue
        rows = sentence.rows()
        ids = [
            _id(x[DEPREL], of_words if head else of_root)
            for x, head in zip(rows, tree, strict=True)
        ]
        if -1 in ids:
            unknown.append(number)
            continue
        heads.append(trees.lifted(tree) if crossed and nonprojective == "lift" else tree)
        labels.append(ids)
        forms += (sys.intern(row[FORM]) for row in rows)
        analyses += (sys.intern(_analysis(row)) for row in rows)
    require(
        heads,
        f"No sentence of {treebank.name} is left to train on: "
        + ("the checkpoint lacks their labels." if unknown else "give --data.nonprojective swap."),
    )
    actions = oracle.derive(lexicons.system(), heads, labels)
    lengths, steps = (np.array([len(x) for x in each]) for each in (heads, actions))
    every_head, every_action = np.concatenate(heads), np.concatenate(actions)
    return Derivations(forms, analyses, every_head, lengths, every_action, steps), unknown


def _analysis(row: list[str]) -> str:
    return "\t".join(row[UPOS : FEATS + 1])


def _label_ids(lexicons: Lexicons) -> tuple[dict[str, int], dict[str, int]]:
    """Return the labels that are legal on the root's arc, and on the others."""
    system, ids = lexicons.system(), list(enumerate(by_count(lexicons.labels)))
    return (
        {label: number for number, label in ids if system.of_root[number]},
        {label: number for number, label in ids if system.of_words[number]},
    )


def _id(label: str, ids: dict[str, int]) -> int:
    """A subtype that a checkpoint has never seen is learnt as its universal relation."""
    return ids[label] if label in ids else ids.get(label.partition(":")[0], -1)
