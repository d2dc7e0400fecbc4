"""BLEU's tokeniser, the trivial answers, and the verdict that rests on them."""

import random
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import sacrebleu
import torch

from leyden.datamodules.samples import english_french
from leyden.models.nmt.evaluation import Evaluation
from leyden.models.nmt.scores import corpus_scores, tokenizer_for
from leyden.models.nmt.translate import Translation
from leyden.tasks.nmt.batches import Direction, Route, TextPairs, TextRoute
from leyden.training.verdict import verdict
from tests import harness
from tests.harness import run

ENGLISH, FRENCH = map(list, zip(*english_french.generate()["val"][:60], strict=True))
UNRELATED = [pair[1] for pair in english_french.generate()["test"][:60]]


def answering(outputs):
    """Stands in for a `TextTranslator` that gives these outputs."""
    found = [[Translation(text, 0.0)] for text in outputs]
    return SimpleNamespace(
        traced=lambda lines: [(each, None) for each in found],
        negative_log_likelihoods=lambda *_: ([1.0], 1),
        network=SimpleNamespace(output_bias=torch.zeros(1)),
        settings="greedy",
        guide=None,
    )


def judged(outputs, sources=ENGLISH, references=FRENCH, tokenizer=None):
    evaluation = Evaluation(tokenizer)
    batch = TextPairs(Direction("a", "b"), list(range(len(sources))), sources, references)
    evaluation.add(batch, answering(outputs))
    return evaluation.scores(), verdict(evaluation.comparisons()), evaluation.protocol


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("他昨天在Google买了一本书。", "zh"),
        ("東京都知事は記者会見を開いた。", "char"),
        ("오늘은 날씨가 좋다.", "char"),
        ("วันนี้อากาศดี", "char"),
        ("ມື້ນີ້ອາກາດດີ", "char"),
        ("ថ្ងៃនេះអាកាសធាតុល្អ", "char"),
        ("ဒီနေ့ရာသီဥတုကောင်းတယ်", "char"),
        ("དེ་རིང་གནམ་གཤིས་ཡག་པོ་འདུག", "char"),
        ("The sign over the old door says 茶 in red.", "13a"),
        ("आज मौसम बहुत अच्छा है", "13a"),
    ],
)
def test_the_tokeniser_follows_the_script_so_a_perfect_translation_scores_100(line, expected):
    assert tokenizer_for([line]) == expected
    scores, _, protocol = judged([line], ["x"], [line])
    assert scores["bleu"] == pytest.approx(100)
    assert f"tok:{expected}" in protocol["bleu"]


def test_a_named_tokeniser_is_kept():
    assert "tok:intl" in judged(["我爱猫"], ["x"], ["我爱猫"], "intl")[2]["bleu"]


def test_scores_and_baselines_are_sacrebleus():
    scores = judged(UNRELATED)[0]
    for prefix, outputs in (("", UNRELATED), ("baseline/", ENGLISH)):
        for name, metric in {
            "bleu": sacrebleu.BLEU(),
            "bleu_lc": sacrebleu.BLEU(lowercase=True),
            "chrf": sacrebleu.CHRF(),
            "chrf++": sacrebleu.CHRF(word_order=2),
        }.items():
            expected = pytest.approx(metric.corpus_score(outputs, [FRENCH]).score)
            assert scores[prefix + name] == scores[f"{prefix}{name}/a-b"] == expected


def test_the_standard_error_is_near_a_bootstraps():
    ours, copy = (corpus_scores(x, FRENCH, "13a")["chrf"] for x in (UNRELATED, ENGLISH))
    draws = np.random.default_rng(0).integers(60, size=(300, 60))
    leads = [
        type(ours)(ours.metric, ours.counts[x]).value
        - type(ours)(ours.metric, copy.counts[x]).value
        for x in draws
    ]
    assert ours.standard_error(copy) == pytest.approx(np.std(leads), rel=0.25)


def test_only_outputs_that_follow_their_sources_pass():
    assert judged(FRENCH[:30] + UNRELATED[30:])[1] == {"verdict": "ok"}
    assert "copying the source" in judged(ENGLISH)[1]["reason"]
    scores, found, _ = judged(UNRELATED)
    assert scores["bleu"] > scores["baseline/bleu"]
    assert "other lines' references" in found["reason"]


def test_a_glossary_is_not_failed_for_its_bleu_of_0():
    english, french = ["dog", "house", "tree", "bird"], ["chien", "maison", "arbre", "oiseau"]
    assert judged(french, english, french)[1] == {"verdict": "ok"}


@pytest.mark.parametrize(
    ("middles", "returns", "expected"),
    [(FRENCH, ENGLISH, None), (ENGLISH, ENGLISH, "failed"), (FRENCH, ENGLISH[::-1], "failed")],
    ids=["agreeing", "copying", "unrelated"],
)
def test_round_trips_can_fail_a_model_but_not_pass_it(middles, returns, expected):
    evaluation = Evaluation(None)
    batch = TextRoute(Route("en", "fr", "en"), list(range(60)), ENGLISH, ENGLISH)
    evaluation.add_route(batch, answering(middles), answering(returns))
    assert evaluation.scores()["baseline/round_trip"] < 5
    assert verdict(evaluation.comparisons()).get("verdict") == expected
    assert "no parallel text" in evaluation.protocol["unchecked"]


def test_a_model_that_has_learnt_is_ok(translator):
    assert harness.summary(translator)["verdict"] == "ok"
    assert "reason" not in harness.summary(translator)


@pytest.mark.slow
def test_misaligned_pairs_end_at_chance_and_failed():
    english, french = map(list, zip(*english_french.generate()["train"][:1500], strict=True))
    random.Random(0).shuffle(french)
    Path("pairs.tsv").write_text("\n".join(map("\t".join, zip(english, french, strict=True))))
    fit = ["--config=nmt/auto.yaml", "--data.root=pairs.tsv", "--data.langs=en,fr"]
    run("fit", *fit, "--trainer.max_steps=60", "--model.dim=32", "--run_dir=run").succeeded()
    summary = harness.summary("run")
    assert summary["verdict"] == "failed"
    assert "other lines' references" in summary["reason"]
    assert summary["best"]["scores"]["val/bleu"] < 5
