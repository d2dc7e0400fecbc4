"""From training trees to counts, and to the actions that build them."""

import sys
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import product
from typing import Literal

import numpy as np

from leyden.datamodules.parser.treebank import Treebank
from leyden.errors import require
from leyden.tasks.parser import oracle, trees
from leyden.tasks.parser.batches import Derivations
from leyden.tasks.parser.conllu import BLANK, DEPREL, FORM, LEMMA, MISSING, Sentence
from leyden.tasks.parser.lexicons import Lexicons, by_count, normalised
from leyden.tasks.parser.typography import plain

Nonprojective = Literal["swap", "lift", "skip"]


def count(treebank: Treebank, swaps: bool, partial_trees: bool) -> Lexicons:
    """Count the words, tags, lemmas and labels of the sentences that can be trained on."""
    forms, lemmas, labels, root_labels, next_word_labels = (Counter[str]() for _ in range(5))
    analyses = Counter[tuple[str, str, str]]()
    for _, sentence, heads in _trainable(treebank, partial_trees):
        forms.update(sentence.column(FORM))
        analyses.update(own := sentence.analyses())
        if LEMMA in sentence.filled:
            lemmas.update(_lemmas(sentence, own))
        for word, (head, label) in enumerate(zip(heads, sentence.column(DEPREL), strict=True), 1):
            if head != trees.NO_HEAD:
                (labels if head else root_labels)[label] += 1
                if head == word + 1 and label != BLANK:
                    next_word_labels[label] += 1
    if (labels | root_labels).keys() != {BLANK}:  # an unlabelled treebank keeps its one label
        for counts, unspecified in ((labels, "dep"), (root_labels, "root")):
            if counts.pop(BLANK, 0) and not counts:  # every kind of arc needs a legal label
                counts[unspecified] = 1
    root_labels = root_labels or Counter(["root" if BLANK not in labels else BLANK])
    words = Counter[str]()
    for form, times in forms.items():
        words[normalised(form)] += times
    commonest = next(iter(by_count(next_word_labels)), None)
    return Lexicons(
        words, _whole(analyses), labels + root_labels, root_labels, swaps, commonest, lemmas
    )


def derive(
    treebank: Treebank, lexicons: Lexicons, nonprojective: Nonprojective, partial_trees: bool
) -> tuple[Derivations, list[int]]:
    """Return the derivations, and the sentences left out for a label that the lexicons lack."""
    require(
        lexicons.swaps or nonprojective != "swap",
        "The checkpoint has no swap action. Give --data.nonprojective lift or skip.",
    )
    of_root, of_words = _label_ids(lexicons)
    forms: list[str] = []
    analyses: list[str] = []
    has_head: list[bool] = []
    has_label: list[bool] = []
    heads, labels, unknown = [], [], []
    for number, sentence, given in _trainable(treebank, partial_trees):
        crossed = number in treebank.nonprojective
        if crossed and nonprojective == "skip":
            continue
        tree = trees.completed(given)
        arcs = zip(sentence.column(DEPREL), given, strict=True)
        names = [BLANK if head == trees.NO_HEAD else label for label, head in arcs]
        ids = [_id(x, of_words if head else of_root) for x, head in zip(names, tree, strict=True)]
        if -1 in ids:
            unknown.append(number)
            continue
        heads.append(trees.lifted(tree) if crossed and nonprojective == "lift" else tree)
        labels.append(ids)
        has_head += (head != trees.NO_HEAD for head in given)
        has_label += (name != BLANK for name in names)
        forms += map(sys.intern, sentence.column(FORM))
        analyses += (sys.intern("\t".join(each)) for each in sentence.analyses())
    require(
        heads,
        f"No sentence of {treebank.name} is left to train on: "
        + ("the checkpoint lacks their labels." if unknown else "give --data.nonprojective swap."),
    )
    actions = oracle.derive(lexicons.system(), heads, labels)
    lengths, steps = (np.array([len(x) for x in each]) for each in (heads, actions))
    every_head, every_action = np.concatenate(heads), np.concatenate(actions)
    known = np.array(has_head), np.array(has_label)
    return Derivations(forms, analyses, every_head, lengths, every_action, steps, *known), unknown


def left_out(treebank: Treebank, partial_trees: bool) -> dict[int, str]:
    """Return what each sentence that cannot be trained on has, by its number."""
    found = {}
    for number, heads in enumerate(treebank.heads):
        if number in treebank.faults:
            found[number] = treebank.faults[number]
        elif not partial_trees and trees.NO_HEAD in heads:
            found[number] = "a word with no head"
        elif max(heads) < 0 and not any(map(any, treebank.sentences[number].analyses())):
            found[number] = "no tags and no heads"
    return found


def _trainable(
    treebank: Treebank, partial_trees: bool
) -> Iterator[tuple[int, Sentence, list[int]]]:
    unfit = left_out(treebank, partial_trees)
    require(
        len(unfit) < len(treebank.sentences),
        f"No sentence of {treebank.name} has a whole tree; give --data.partial_trees true.",
    )
    for number, sentence in enumerate(treebank.sentences):
        if number not in unfit:
            yield number, sentence, treebank.heads[number]


def _lemmas(sentence: Sentence, analyses: list[tuple[str, str, str]]) -> Iterator[str]:
    """Yield the words that have a lemma. A long number that is its own teaches nothing."""
    following = [*sentence.column(DEPREL)[1:], BLANK]
    for row, analysis, label in zip(sentence.rows(), analyses, following, strict=True):
        # The first part of a word that was typed apart carries the whole word's lemma.
        form, lemma = plain(row[FORM]), BLANK if label == "goeswith" else row[LEMMA]
        if lemma not in (BLANK, "") and (lemma != form or sum(map(str.isdigit, form)) < 4):
            tag = (x or BLANK for x in analysis)
            yield "\t".join([form, *tag, unicodedata.normalize("NFC", lemma)])


def _whole(analyses: Counter[tuple[str, str, str]]) -> Counter[str]:
    """Return the tags to choose from, which have `_` only where the treebank offers nothing else.

    An analysis with gaps is counted as the commonest whole one that agrees with it. If there is
    none, its gaps are filled from the commonest that has its UPOS, or failing that its XPOS.
    """
    used = [any(each[part] != MISSING for each in analyses) for part in range(3)]
    ranked = sorted(analyses, key=lambda each: (-analyses[each], each))
    whole = [x for x in ranked if list(map(bool, x)) == used]
    agreeing: dict[tuple[str, ...], tuple[str, ...]] = {}
    for each in whole:
        for part_of_it in product(*((value, MISSING) for value in each)):
            agreeing.setdefault(part_of_it, each)
    tags = Counter[str]()
    for (upos, xpos, feats), times in analyses.items():
        if any(used) and not (upos or xpos or feats):
            continue
        near = (upos, MISSING, MISSING) if upos else (MISSING, xpos, MISSING)
        model = agreeing.get((upos, xpos, feats)) or agreeing.get(near, near)
        parts = [own or other for own, other in zip((upos, xpos, feats), model, strict=True)]
        if parts[0] or not used[0]:
            tags["\t".join(part or BLANK for part in parts)] += times
    return tags


def _label_ids(lexicons: Lexicons) -> tuple[dict[str, int], dict[str, int]]:
    """Return the labels that are legal on the root's arc, and on the others."""
    system, ids = lexicons.system(), list(enumerate(by_count(lexicons.labels)))
    return (
        {label: number for number, label in ids if system.of_root[number]},
        {label: number for number, label in ids if system.of_words[number]},
    )


def _id(label: str, ids: dict[str, int]) -> int:
    """A subtype that a checkpoint has never seen is learnt as its universal relation.

    The commonest label stands in for a missing one, only so that the arc can be built.
    """
    if label == BLANK:
        return min(ids.values())
    return ids[label] if label in ids else ids.get(label.partition(":")[0], -1)
