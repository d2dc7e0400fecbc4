"""The trivial parse beside every score, the verdict, and the recipe that sizes itself."""

import random
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

import leyden
from leyden.config.sizing import Choices
from leyden.datamodules.parser import TreebankData
from leyden.datamodules.parser.sizing import from_treebank
from leyden.models.parser.evaluation import Evaluation
from leyden.tasks.parser.conllu import DEPREL, FEATS, FORM, HEAD, LEMMA, UPOS, XPOS
from leyden.tasks.parser.excerpts import excerpts
from leyden.training.verdict import verdict
from tests import harness
from tests.harness import run
from tests.models.parser.parsers import block
from tests.models.parser.test_parsing import GOLD, official_scores, read


def evaluated(checkpoint, text):
    model = leyden.load(checkpoint)
    evaluation = Evaluation(model.decoder(), "none")
    evaluation.add(excerpts(read(text), model.segmenter))
    return model, evaluation.finish()


def test_the_baseline_scores_as_the_official_scorer_scores_its_parse(parser):
    rows = [
        row for x in TreebankData(dataset="sample").split("train").sentences for row in x.rows()
    ]
    tags = {x: Counter(row[x] for row in rows).most_common(1)[0][0] for x in (UPOS, XPOS, FEATS)}
    labels = Counter(row[DEPREL] for row in rows if int(row[HEAD]) == int(row[0]) + 1)
    blocks = []
    for each in read(GOLD):
        columns = {column: [tag] * len(each) for column, tag in tags.items()}
        columns[LEMMA] = each.column(FORM)
        columns[HEAD] = [*map(str, range(2, len(each) + 1)), "0"]
        columns[DEPREL] = [labels.most_common(1)[0][0]] * (len(each) - 1) + ["root"]
        blocks.append(each.written(columns) + "\n")
    Path("gold.conllu").write_text(GOLD)
    Path("chain.conllu").write_text("".join(blocks))
    results = evaluated(parser, GOLD)[1]
    for name, score in official_scores("gold.conllu", "chain.conllu").items():
        assert results.scores[name.replace("test", "baseline")] == pytest.approx(score)
    assert verdict(results.comparisons) == {"verdict": "ok"}


def test_the_standard_error_is_that_of_resampling_sentences(parser):
    model, results = evaluated(parser, GOLD)
    leads, sizes = [], []
    for gold, parsed in zip(read(GOLD), read(model.predict([GOLD])[0]), strict=True):
        heads, chain = np.array(gold.heads()), [*range(2, len(gold) + 1), 0]
        leads.append((heads == parsed.heads()).sum() - (heads == chain).sum())
        sizes.append(len(gold))
    draws = np.random.default_rng(0).integers(len(sizes), size=(2000, len(sizes)))
    spread = (np.array(leads)[draws].sum(1) / np.array(sizes)[draws].sum(1)).std()
    assert results.comparisons[1].standard_error == pytest.approx(spread, rel=0.1)


@pytest.mark.slow
def test_random_trees_end_at_chance_and_fail():
    chance, blocks = random.Random(0), []
    for _ in range(200):
        order = chance.sample(range(1, 9), 8)
        heads = {word: chance.choice(order[:n] or [0]) for n, word in enumerate(order)}
        labels = [chance.choice("abc") if heads[word] else "root" for word in sorted(heads)]
        forms = chance.choices("klmnopqrst", k=8)
        blocks.append(block(forms, [heads[word] for word in sorted(heads)], labels))
    Path("random.conllu").write_text("".join(blocks) + "".join(blocks))
    fit = ["fit", "--config=parser/auto.yaml", "--data.root=random.conllu", "--run_dir=run"]
    run(*fit, "--trainer.max_steps=30").succeeded()
    summary = harness.summary("run")
    assert summary["verdict"] == "failed"
    assert summary["best"]["scores"]["val/uas"] == pytest.approx(1 / 8, abs=0.08)


def test_the_auto_recipe_needs_data_and_follows_it():
    run("check", "--config=parser/auto.yaml").refused("--data.root")
    made = []
    for count, labels in ((10, "_" * 20), (2000, None)):
        blocks = (block([f"w{n}"] * 20, range(20), labels) for n in range(count))
        Path("own.conllu").write_text("".join(blocks))
        from_treebank(TreebankData(root=Path("own.conllu")), choices := Choices({}, []))
        made.append(choices)
    small, large = made
    for name in ("trainer.max_steps", "data.batch_words", "model.bilstm.hidden_dim"):
        assert small[name] < large[name]
    assert (small["checkpoint.monitor"], large["checkpoint.monitor"]) == ("val/uas", "val/las")
    assert (small["data.val_fraction"], large["data.val_fraction"]) == (0.2, 0.05)
