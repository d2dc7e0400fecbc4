import json
import math
import subprocess
import sys
import unicodedata
from pathlib import Path

import pytest
import sacrebleu
import torch
import torch.nn.functional as F
from hypothesis import given
from hypothesis import strategies as st

import leyden
from leyden import UserError
from leyden.datamodules.samples import english_french
from leyden.models.nmt import long_lines
from leyden.models.nmt.loops import without_loops
from leyden.tasks.nmt.batches import pad_sentences
from tests import harness
from tests.harness import run

ENGLISH, FRENCH = map(list, zip(*english_french.generate()["test"][:30], strict=True))


@pytest.fixture(scope="module")
def model(best):
    return leyden.load(best)


@pytest.mark.parametrize("settings", [{}, {"beam_size": 1}, {"temperature": 1.0}], ids=str)
def test_a_line_translates_the_same_alone_or_with_others(best, settings):
    model = leyden.load(best, **settings)
    assert model.predict(ENGLISH) == [model.predict([line])[0] for line in ENGLISH]


def test_the_sampling_seed_changes_the_samples(best):
    one, two = (
        leyden.load(best, temperature=1.0, sampling_seed=s).predict(ENGLISH) for s in (1, 2)
    )
    assert one != two


def test_blank_lines_stay_in_place(model):
    first, second = model.predict(ENGLISH[:2])
    assert model.predict(["", ENGLISH[0], " \t", ENGLISH[1], ""]) == ["", first, "", second, ""]
    assert model.predict([]) == []


def test_accent_forms_tabs_and_unseen_characters(model):
    line = "Un éléphant préfère l'église."
    forms = [line, unicodedata.normalize("NFD", line), line.replace(" ", "\t"), "Un 猫 😀 dort Ω."]
    outputs = model.predict(forms, source="fr")
    assert outputs[0] == outputs[1] == outputs[2]
    assert outputs[3]
    assert not any(marker in outputs[3] for marker in ("<unk>", "\u2047", "\ufffd", "<0x"))


def test_a_long_line_is_translated_sentence_by_sentence(model):
    assert model.predict([" ".join(ENGLISH)]) == [" ".join(model.predict(ENGLISH))]


def test_a_long_line_with_no_punctuation_is_not_cut_short(model):
    assert len(model.predict(["the dog sees the cat and " * 200])[0].split()) > 400


@given(line=st.text("ab .,\u3002"), limit=st.integers(1, 12))
def test_pieces_lose_nothing_and_keep_to_the_limit(model, line, limit):
    (ids,) = model.subwords.encode([line])
    cut = long_lines.cut(ids, limit, model.subwords)
    assert [i for piece in cut for i in piece] == ids
    assert all(1 <= len(piece) <= limit for piece in cut)


def test_a_long_sentence_is_cut_after_a_clause(model):
    (ids,) = model.subwords.encode(["The dog sleeps, but the cat sings in the garden."])
    cut = [model.subwords.decode(piece) for piece in long_lines.cut(ids, 9, model.subwords)]
    assert cut == ["The dog sleeps,", "but the cat sings in the garden."]


def test_n_best_lists_are_json_with_falling_scores(best, model):
    out = run("predict", "--ckpt_path", best, "--model.n_best=3", stdin=f"{ENGLISH[0]}\n\n").out
    line, blank = map(json.loads, out.splitlines())
    scores = [each["score"] for each in line["translations"]]
    assert line["source"] == ENGLISH[0]
    assert line["translations"][0]["text"] == model.predict(ENGLISH[:1])[0]
    assert len(scores) == 3
    assert scores == sorted(scores, reverse=True)
    assert blank == {"source": "", "translations": [{"text": "", "score": 0.0}]}


def test_the_length_penalty_and_cap_act(best):
    def words(**settings):
        return len(" ".join(leyden.load(best, **settings).predict(ENGLISH)).split())

    assert words(length_penalty=-1.0) < words(length_penalty=4.0)
    assert words(max_length_ratio=0.01) < words()


def test_either_language_settles_the_direction(model):
    assert model.predict(FRENCH, source="fr") == model.predict(FRENCH, target="en")
    assert model.predict(FRENCH, source="fr") != model.predict(FRENCH)
    with pytest.raises(UserError, match="knows en, fr, not de"):
        model.predict(FRENCH, source="de")


def test_an_untrained_direction_is_refused():
    run("fit", *harness.TINY_NMT, "--data.directions=from_first", "--run_dir=run").succeeded()
    backwards = run("predict", "--ckpt_path=run/checkpoints/best.ckpt", "--model.source=fr")
    backwards.refused("trained on en-fr", "--data.directions")
    test = ["test", "--ckpt_path=run/checkpoints/best.ckpt"]
    run(*test, "--data.directions=all").refused("trained on en-fr")
    run(*test, "--model.source=fr").refused("match none of --data.directions")


def test_scores_match_the_sacrebleu_command_on_untouched_references(best, model):
    sources = [*ENGLISH, "", " ".join(ENGLISH)]
    references = [*(line.replace("une", "UNE") for line in FRENCH), "Rien.", " ".join(FRENCH)]
    references[0] = unicodedata.normalize("NFD", references[0]) + " \u2026"
    for lang, lines in (("en", sources), ("fr", references)):
        Path(f"test.{lang}").write_text("\n".join(lines) + "\n", encoding="utf-8")
    table = run("test", "--ckpt_path", best, "--data.root=.", "--output=s.json").succeeded().out
    run("predict", "--ckpt_path", best, "--input=test.en", "--output=out.fr").succeeded()
    scores = json.loads(Path("s.json").read_text())
    for name, options in {"bleu": [], "bleu_lc": ["-lc"], "chrf": ["-m", "chrf"]}.items():
        command = [
            sys.executable,
            "-m",
            "sacrebleu",
            "test.fr",
            "-i",
            "out.fr",
            "-w",
            "4",
            *options,
        ]
        official = json.loads(subprocess.check_output(command))
        assert scores[f"test/{name}/en-fr"] == pytest.approx(official["score"], abs=1e-3)
        assert official["signature"] in table
    copy = sacrebleu.corpus_chrf(sources, [references]).score
    assert scores["test/baseline/chrf/en-fr"] == pytest.approx(copy)
    assert scores["test/bleu"] == pytest.approx(
        (scores["test/bleu/en-fr"] + scores["test/bleu/fr-en"]) / 2
    )


def test_perplexity_is_unsmoothed_and_counts_the_end(best, model):
    harness.write_corpus("data", {"test": 30})
    run("test", "--ckpt_path", best, "--data.root=data", "--output=s.json").succeeded()
    losses = []
    for source, target in zip(*map(model.subwords.encode, (ENGLISH, FRENCH)), strict=True):
        source, target = pad_sentences([source], 4), pad_sentences([target], 5)
        with torch.no_grad():
            logits = model.network(source, target[:, :-1])[0]
        losses += F.cross_entropy(logits, target[0, 1:], reduction="none").tolist()
    perplexity = json.loads(Path("s.json").read_text())["test/perplexity/en-fr"]
    assert perplexity == pytest.approx(math.exp(sum(losses) / len(losses)), rel=1e-5)


def test_a_table_has_a_row_for_each_translation(best, model):
    [text] = model.predict(ENGLISH[:1])
    assert model.prediction_rows(ENGLISH[0], text) == [{"source": ENGLISH[0], "translation": text}]
    rows = model.prediction_rows(ENGLISH[0], leyden.load(best, n_best=2).predict(ENGLISH[:1])[0])
    assert [row["rank"] for row in rows] == [1, 2]
    assert rows[0]["translation"] == text


def test_every_sentence_of_a_short_line_is_translated(model):
    alone = model.predict(["He sings.", "She sleeps."])
    assert model.predict(["He sings. She sleeps."]) == [" ".join(alone)]


def test_sentences_that_lack_their_full_stops_are_all_translated(model):
    lines = [line.rstrip(".") for line in ENGLISH if line.startswith("The ")][:2]
    assert len(lines) == 2
    assert model.predict([" ".join(lines)]) == [" ".join(model.predict(lines))]


def test_lines_that_reach_the_length_limit_are_counted(best):
    long = " and ".join(line[:-1] for line in ENGLISH[:3])
    given = ["--ckpt_path", best, "--model.max_length_ratio=0.01", "--model.piece_length=99"]
    said = run("predict", *given, stdin=f"He sings.\n{long}\n").succeeded().err
    assert "1 of 2 lines reached the length limit" in said


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("The dog sings.", "Le chien le chien le chien le chien le chien chante.", None),
        ("The dog sings.", "Le chat chat chat chat chat chante.", "Le chat chante."),
        ("A cat.", "Un chat chat chat.", "Un chat chat chat."),
        ("a cat cat cat cat", "un chat chat chat chat", "un chat chat chat chat"),
        ("A lot.", "1,000,000,000,000,000", "1,000,000,000,000,000"),
    ],
)
def test_loops_are_cut_out_and_real_repeats_stay(model, source, output, expected):
    source, output = model.subwords.encode([source, output])
    found = model.subwords.decode(without_loops(output, source, model.subwords))
    assert found == (expected or "Le chien le chien chante.")


@pytest.mark.parametrize(
    "spans",
    [
        ["90210"],
        ["Żółwik", "3.14"],
        ["https://example.org/a_(b)/very/long/path/with/many/subwords?x=1&y=2", "ana@example.org"],
        [str(1000 + n) for n in range(20)],
    ],
)
@pytest.mark.parametrize("settings", [{}, {"beam_size": 1}], ids=str)
def test_spans_arrive_once_though_training_had_none(best, spans, settings):
    line = f"The dog sees {' and '.join(spans)} in the garden."
    (found,) = leyden.load(best, **settings).predict([line])
    assert [found.count(span) for span in spans] == [1] * len(spans)
    assert "chien" in found


def test_a_line_that_is_only_an_address_is_left_alone(model):
    assert model.predict(["(www.example.org/a)"]) == ["(www.example.org/a)"]


def test_source_and_target_limit_what_is_scored(best):
    out = run("test", "--ckpt_path", best, "--model.source=fr").succeeded().out
    assert "test/bleu/fr-en" in out
    assert "en-fr" not in out
