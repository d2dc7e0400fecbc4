"""`_` is missing: it is not in the vocabulary, the loss or the scores."""

import random
from pathlib import Path

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.parser import TreebankData
from leyden.datamodules.samples import treebank
from leyden.io.migrations import MIGRATIONS
from leyden.models.parser import DependencyParser
from leyden.models.parser.targets import UNKNOWN
from leyden.models.parser.training_set import TrainingSet
from leyden.tasks.parser import trees
from leyden.tasks.parser.conllu import DEPREL, FEATS, HEAD, UPOS, XPOS
from leyden.training.trainer import Trainer
from tests.models.parser.parsers import any_tree, block, is_tree
from tests.models.parser.test_baselines import evaluated
from tests.models.parser.test_parsing import GOLD, read
from tests.models.parser.test_subclassing import QUIET, SMALL

WHOLE = block("the old dog runs", [3, 3, 4, 0], ["det", "amod", "nsubj", "root"], "DANV")


def data_of(text, **options):
    Path("train.conllu").write_text(text, encoding="utf-8")
    Path("dev.conllu").write_text(block("x", [0]), encoding="utf-8")
    return TreebankData(root=Path(), **options)


def examples_of(data):
    config = DependencyParser(data.vocabs, **SMALL).network_config
    return config, TrainingSet(data.derivations(), config, torch.device("cpu"))


def with_gaps(text, columns, share):
    chance, blocks = random.Random(0), []
    for each in read(text):
        gaps = {x: ["_" if chance.random() < share else v for v in each.column(x)] for x in columns}
        blocks.append(each.written(gaps) + "\n")
    return "".join(blocks)


def test_gaps_are_counted_and_are_no_tags_or_labels():
    data = data_of(
        WHOLE + block("a cat sits", [2, "_", 0], "___", "___") + block("a", "_", "_", "_")
    )
    config, _ = examples_of(data)
    assert sorted(config.labels) == ["amod", "det", "nsubj", "root"]
    assert sorted(config.tagset.tags) == [f"{tag}\t_\t_" for tag in "ADNV"]
    assert data.check().problems[:2] == [
        "The train data has no UPOS for 4, HEAD for 2, DEPREL for 4 of 8 words. What is missing "
        "is not learnt.",
        "train.conllu, line 10 has no tags and no heads; it is left out of training.",
    ]


def test_a_tag_with_a_gap_allows_all_that_agree_with_the_rest():
    tags = ["N\tNN\t_", "N\tNNS\tPl=Y", "V\tVB\t_", "N\t_\tPl=Y", "_\tVB\t_", "_\t_\t_", "N\t_\t_"]
    text = block("a b c d e f g", [0, *[1] * 6], tags=tags).replace("\t_\t_\t1", "\t1")
    config, examples = examples_of(data_of(text.replace("\t_\t_\t0", "\t0")))
    assert sorted(config.tagset.tags) == sorted(tags[:3])
    singular, plural, verb = map(config.tagset.tags.index, tags[:3])
    assert list(examples.tags.ids) == [singular, plural, verb, plural, verb, UNKNOWN, singular]
    assert config.tagset.agreeing("N\t\t") == sorted([singular, plural])


def test_an_arc_with_no_label_trains_its_direction_alone():
    config, examples = examples_of(data_of(WHOLE + block("a b", [2, 0], "__")))
    torch.manual_seed(0)
    scores = torch.randn(4, config.system.actions)
    chances = scores.softmax(1)
    lefts = [1 + 2 * config.labels.index(x) for x in ("det", "amod", "nsubj")]
    root = 2 + 2 * config.labels.index("root")
    expected = chances[0, 0] * chances[1, 0] * chances[2, lefts].sum() * chances[3, root]
    loss = examples.actions.cross_entropy(scores, torch.tensor(examples.actions.ids[8:]))
    torch.testing.assert_close(loss, -expected.log())


def test_a_missing_head_decides_no_action_and_the_other_arcs_are_learnt():
    config, examples = examples_of(data_of(WHOLE + WHOLE.replace("3\tamod", "_\t_")))
    assert list(examples.heads[4:]) == [3, UNKNOWN, 4, 0]
    arcs = [config.labels[(x - 1) // 2] for x in examples.actions.ids[8:] if x > 0]
    assert arcs == ["det", "nsubj", "root"]
    assert list(examples.has_gold_path) == [True, False]


def test_a_word_is_not_taught_to_leave_before_a_phrase_that_may_depend_on_it():
    _, examples = examples_of(data_of(block("sees dogs with hats", [0, 1, 4, "_"])))
    assert list(examples.actions.ids[:3]) == [0, 0, UNKNOWN]


@given(any_tree(), st.data())
def test_placeholders_complete_any_part_of_a_tree(heads, data):
    part = [data.draw(st.sampled_from([head, -1])) for head in heads]
    tree = trees.completed(part)
    assert is_tree(tree)
    assert all(given in (-1, head) for given, head in zip(part, tree, strict=True))


def test_stored_runs_still_leave_out_sentences_with_a_missing_head():
    data = dict.fromkeys(("split_seed", "max_held_out", "max_line_length", "max_expansion"), 9)
    data |= {"nonprojective": "swap", "max_line_length": 1000}
    MIGRATIONS[1]({}, {"config": {"data": {"init_args": data}}})
    assert list(data_of(WHOLE + block("a b", ["_", 0]), **data).derivations().lengths) == [4]


def test_only_sentences_that_can_be_scored_are_held_out():
    blocks = [block(f"a {'b' * n}", [2, 0], None if n < 4 else "__") for n in range(1, 40)]
    Path("all.conllu").write_text("".join(blocks))
    (held,) = TreebankData(root=Path("all.conllu")).split("val").sentences
    assert held.column(DEPREL) == ["dep", "root"]


def test_scores_count_only_what_is_annotated(parser):
    model, _ = evaluated(parser, GOLD)
    gold = with_gaps(GOLD, (UPOS, XPOS, HEAD, DEPREL), 0.3)
    pairs = [
        pair
        for own, parsed in zip(read(gold), read(model.predict([gold])[0]), strict=True)
        for pair in zip(own.rows(), parsed.rows(), strict=True)
    ]
    scores = evaluated(parser, gold)[1].scores
    for name, columns in {
        "upos": [UPOS],
        "uas": [HEAD],
        "las": [HEAD, DEPREL],
    }.items():
        given = [[[row[x].split(":")[0] for x in columns] for row in pair] for pair in pairs]
        assert scores[name] == np.mean([own == ours for own, ours in given if "_" not in own])
    tagged = [(own, ours) for own, ours in pairs if {own[UPOS], own[XPOS]} != {"_"}]
    assert scores["xpos"] == np.mean([own[XPOS] == ours[XPOS] for own, ours in tagged])


@pytest.mark.parametrize("encoder", ["bilstm", "none"])
@pytest.mark.parametrize("normalisation", ["local", "global"])
def test_every_kind_of_training_copes_with_gaps_and_predicts_none(encoder, normalisation):
    sentences = treebank.generate()["train"]
    gaps = with_gaps("".join(sentences[4:16]), (UPOS, XPOS, FEATS, HEAD, DEPREL), 0.4)
    data = data_of("".join(sentences[:4]) + gaps, batch_words=20)
    settings = SMALL | {"bilstm": SMALL["bilstm"] | {"head_dim": 4}, "tagger": {"steps": 2}}
    model = DependencyParser(data.vocabs, encoder=encoder, normalisation=normalisation, **settings)
    Trainer(max_steps=10, limit_val_batches=0, **QUIET).fit(model, datamodule=data)
    assert all(weights.isfinite().all() for weights in model.parameters())
    rows = [row for each in read(model.predict([gaps])[0]) for row in each.rows()]
    assert "_" not in {row[x] for row in rows for x in (UPOS, HEAD, DEPREL)}


def test_a_treebank_with_no_labels_or_tags_still_trains_its_heads():
    config, examples = examples_of(data_of(block("a b", [2, 0], "__", "__")))
    assert (config.labels, config.tagset.columns) == (["_"], [])
    assert list(examples.actions.ids) == [0, 0, 1, 2]
