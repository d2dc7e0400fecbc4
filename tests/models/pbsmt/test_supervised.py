"""The phrase-based translator that learns from pairs, alone and as a model."""

import json
from pathlib import Path

import numpy as np
import pytest
import sacrebleu
from hypothesis import given
from hypothesis import strategies as st

import leyden
from leyden.datamodules.nmt.habits import copy_rules
from leyden.datamodules.samples import english_french
from leyden.models.pbsmt import tuning
from leyden.models.pbsmt.scoring import Weights
from leyden.models.pbsmt.sentences import Sentences
from leyden.models.pbsmt.supervised import SupervisedTranslator
from tests import harness
from tests.harness import run

TRAIN, TEST = (
    list(map(list, zip(*english_french.generate()[split][:size], strict=True)))
    for split, size in (("train", 1500), ("test", 100))
)
ONE_WAY = ["--data.root=data", "--data.langs=en,fr"]


@pytest.fixture(scope="module")
def phrases():
    learnt = SupervisedTranslator.learn(*TRAIN, rules=copy_rules(*TRAIN, are_pairs=True))
    return SupervisedTranslator.from_state(learnt.state())


def translated(phrases, lines):
    return [text for text, _ in phrases.translate(lines)]


def test_it_learns_the_sample(phrases):
    assert sacrebleu.corpus_bleu(translated(phrases, TEST[0]), [TEST[1]]).score > 65


def test_spans_and_unknown_words_arrive_as_they_were_typed(phrases):
    lines = ["The dog sees McÉwan at https://a.org/B?c=1,2.", "", "zork-ISH/blorp"]
    first, *others = translated(phrases, lines)
    assert first.startswith("Le chien voit McÉwan") and first.endswith(" https://a.org/B?c=1,2.")
    assert others == lines[1:]


@given(st.lists(st.sampled_from(["the", "dog", "does", "not", "see", ",", "#"]), max_size=30))
def test_no_number_is_dropped_or_doubled(phrases, words):
    words = [str(100 + at) if word == "#" else word for at, word in enumerate(words)]
    (found,) = translated(phrases, [" ".join(words)])
    assert all(found.count(word) == 1 for word in words if word.isdigit())
    assert bool(found) == bool(words)


def test_monolingual_text_joins_the_language_model():
    pairs = ["a cat", "a cat"], ["un chat", "un matou"]
    for word in ("chat", "matou"):
        learnt = SupervisedTranslator.learn(*pairs, [f"un {word}"] * 20)
        assert translated(learnt, ["a cat"]) == [f"un {word}"]


def test_a_figure_whose_separator_is_rewritten_stays_whole():
    pairs = [(f"it is {n}.{n + 7} now", f"c'est {n},{n + 7} là") for n in range(10, 30)]
    sides = list(zip(*pairs, *[("yes, it is, now", "oui, c'est, là")] * 25, strict=True))
    learnt = SupervisedTranslator.learn(*sides, rules=copy_rules(*sides, are_pairs=True))
    assert translated(learnt, ["it is 73.25 now"]) == ["c'est 73,25 là"]


def test_a_copied_word_gets_a_capital_only_where_the_pairs_add_them():
    german = SupervisedTranslator.learn(["the ball"] * 3, ["der Ball"] * 3)
    assert translated(german, ["the ball"]) == ["der Ball"]
    kept = SupervisedTranslator.learn(
        ["the Police", "the Police", "the police"], ["di Police", "di Police", "di police"]
    )
    assert translated(kept, ["the police", "the Police"]) == ["di police", "di Police"]


def test_tuning_climbs_to_a_peak():
    found = tuning.tuned(lambda x: -((x.word - 1.5) ** 2) - abs(x.swap + 3))
    assert found == Weights(word=1.5, swap=-3)


def test_the_tuners_bleu_is_sacrebleus():
    random = np.random.default_rng(0)
    sides = [random.integers(2, 6, (2000, length)) for length in (18, 20)]
    ours = tuning.bleu(*(Sentences(x.ravel(), np.full(len(x), x.shape[1])) for x in sides))
    outputs, references = ([" ".join(map(str, row)) for row in side] for side in sides)
    assert ours == pytest.approx(sacrebleu.corpus_bleu(outputs, [references]).score, abs=0.02)


def test_it_is_a_model_that_answers_to_every_command():
    harness.write_corpus("data", {"train": 280, "val": 30, "test": 30})
    run("fit", "--config=nmt/pbsmt.yaml", *ONE_WAY, "--run_dir=run").succeeded()
    assert harness.summary("run")["verdict"] == "ok"
    best = "--ckpt_path=run/checkpoints/best.ckpt"
    run("test", best, "--output=scores.json").succeeded()
    outputs = run("predict", best, "--input=data/test.en").succeeded().out.splitlines()
    references = Path("data/test.fr").read_text(encoding="utf-8").splitlines()
    expected = sacrebleu.corpus_bleu(outputs, [references]).score
    assert json.loads(Path("scores.json").read_text())["test/bleu"] == pytest.approx(expected)
    run("export", best, "--output=out").succeeded()
    assert leyden.load("out/model.ckpt").predict(TEST[0][:30]) == outputs
    run("predict", best, "--model.n_best=2", stdin="A dog.\n").refused("one translation")
    run("predict", best, "--model.system=neural", stdin="A dog.\n").refused("never trained")


@pytest.mark.slow
def test_auto_keeps_the_system_that_wins_on_validation_and_resumes_exactly():
    harness.write_corpus("data", {"train": 280, "val": 30})
    fit = ["fit", *harness.TINY_NMT, *ONE_WAY, "--data.directions=from_first"]
    fit += ["--model.system=auto", "--model.lr_decay=none", "--model.warmup=0"]
    run(*fit, "--trainer.max_steps=8", "--run_dir=whole").succeeded()
    for steps in (4, 8):
        run(*fit, f"--trainer.max_steps={steps}", "--run_dir=parts").succeeded()
    scores = harness.summary("whole")["best"]["scores"]
    assert scores == harness.summary("parts")["best"]["scores"]
    assert harness.summary("whole")["best"]["step"] == 8  # which has the better network
    assert scores["val/bleu"] == scores["val/pbsmt/bleu"] > scores["val/neural/bleu"]
    auto, by_phrases, network = (
        leyden.load("parts/checkpoints/last.ckpt", system=x).predict(TEST[0][:5])
        for x in ("auto", "pbsmt", "neural")
    )
    assert auto == by_phrases != network


@pytest.mark.slow
def test_a_network_that_does_better_is_kept(best):
    harness.write_corpus("data", {"train": 20, "val": 30})
    given = ["--model.system=auto", "--model.lr=0", "--trainer.max_steps=1", "--run_dir=run"]
    run("fit", "--init_from", best, *ONE_WAY, *given).succeeded()
    scores = harness.summary("run")["best"]["scores"]
    assert scores["val/bleu"] >= max(scores["val/neural/bleu"], scores["val/combined/bleu"])
    assert scores["val/neural/bleu"] > scores["val/pbsmt/bleu"]
    kept = leyden.load("run/checkpoints/best.ckpt", system="neural")
    assert kept.predict(TEST[0][:5]) == leyden.load(best).predict(TEST[0][:5])
