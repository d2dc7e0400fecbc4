import json
from pathlib import Path

import pytest
import sacrebleu

import leyden
from leyden.models.nmt.scores import round_trip_scores
from tests import harness
from tests.harness import run
from tests.models.nmt.workbench import write_texts

ENGLISH = ["The old dog sees 2 cats in the garden.", "A man, Paul, is singing a song."]
FRENCH = ["Le vieux chien voit 2 chats dans le jardin.", "Un homme chante une chanson."]
BACK = ["The old dog sees 2 birds in the garden.", "A man is singing a song."]


def scored(middles, returns):
    bleu, copied = round_trip_scores(ENGLISH, middles, returns, "13a")
    return {"round_trip": bleu.value, "copied": copied}


def test_an_honest_round_trip_gets_its_lowercased_bleu():
    expected = sacrebleu.corpus_bleu(BACK, [ENGLISH], lowercase=True).score
    assert scored(FRENCH, BACK) == {"round_trip": pytest.approx(expected), "copied": 0}


@pytest.mark.parametrize(
    "disguise",
    [
        str,
        str.upper,
        lambda line: f"{line} et puis " + "bla " * 30,
        lambda x: " ".join(x.split()[::-1]),
    ],
    ids=["as it is", "in capitals", "padded", "reversed"],
)
def test_a_model_that_copies_scores_next_to_nothing(disguise):
    scores = scored(list(map(disguise, ENGLISH)), ENGLISH)
    assert scores["copied"] == 1
    assert scores["round_trip"] < 5


def test_copying_some_words_does_not_beat_translating_them_imperfectly():
    middles = ["Le vieux dog voit 2 cats dans le garden.", "Un man, Paul, chante une song."]
    scores = scored(middles, ENGLISH)
    assert scores["copied"] == 6 / 15
    assert scores["round_trip"] < scored(FRENCH, BACK)["round_trip"]


@pytest.mark.slow
def test_routes_are_scored_on_two_predictions_and_stay_out_of_the_mean():
    folder = write_texts()
    settings = {
        "data.root": folder,
        "data.langs": "en,fr,xx",
        "data.directions": "en-fr,fr-en",
        "data.terms.back_translation": "xx-en-xx,en-xx-fr,fr-xx-en",
        "data.terms.denoising": "xx",
        "data.max_held_out": 4,
        "model.lambda_back_translation": 1,
        "model.lambda_denoising": 1,
        "model.temperature": 1,  # an untrained model's best guess would match no character
        "checkpoint.monitor": "val/round_trip",
        "trainer.val_check_interval": 12,
    }
    run("fit", *harness.TINY_NMT, *harness.flags(settings), "--run_dir=run").succeeded()
    run("validate", "--ckpt_path=run/checkpoints/best.ckpt", "--output=s.json").succeeded()
    scores, model = json.loads(Path("s.json").read_text()), leyden.load("run/checkpoints/best.ckpt")
    sources, references = ((folder / f"val.{x}").read_text().splitlines() for x in ("en", "fr"))
    outputs = model.predict(model.predict(sources, "en", "xx"), "xx", "fr")
    chrf = sacrebleu.corpus_chrf(outputs, [references]).score
    assert scores["val/chrf/en-xx-fr"] == pytest.approx(chrf) != 0
    assert scores["val/chrf"] == pytest.approx(
        (scores["val/chrf/en-fr"] + scores["val/chrf/fr-en"]) / 2
    )
    assert scores["val/round_trip"] == scores["val/round_trip/xx-en-xx"]
    assert "val/round_trip/en-xx-fr" not in scores


def test_a_pivot_whose_first_hop_is_untrained_does_not_stop_scoring():
    pivot = ["--data.langs=en,fr,xx", "--data.directions=en-fr", "--data.root", write_texts()]
    pivot += ["--data.terms.back_translation=en-xx-fr", "--model.lambda_back_translation=1"]
    run("fit", *harness.TINY_NMT, *pivot, "--trainer.max_steps=1", "--run_dir=run").succeeded()
    scored = run("validate", "--ckpt_path=run/checkpoints/best.ckpt").succeeded()
    assert "val/bleu/en-xx-fr" in scored.out


def test_a_missing_bleu_points_to_the_guarded_round_trip_and_not_the_bare_one():
    for path in [*write_texts().glob("train.*"), *Path("texts").glob("val.*")]:
        path.unlink()
    refusal = run("fit", "--config=nmt.yaml", "--data.root=texts").refused("val/bleu is never")
    assert "monitor val/round_trip" in refusal.err
    assert "Did you mean" not in refusal.err
