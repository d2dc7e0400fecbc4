"""Repeated, copied and already preprocessed text."""

import shutil
from pathlib import Path

import pytest

import leyden
from leyden.datamodules.nmt import TranslationData
from leyden.datamodules.nmt.terms import Terms
from leyden.errors import UserError
from leyden.tasks.nmt import marks
from tests import harness
from tests.harness import TINY_NMT, run

ENGLISH = [f"Room {n} is free." for n in range(20)]
FRENCH = [f"La salle {n} est libre." for n in range(20)]


def data_of(files, **settings):
    Path("data").mkdir(exist_ok=True)
    for name, lines in files.items():
        Path("data", name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    return TranslationData(root="data", vocab_size=400, **settings)


def trained(text):
    return text.file.select(text.sample(1000))


@pytest.mark.parametrize("split", ["train", "val"])
def test_one_text_as_both_sides_is_refused(split):
    files = {"train.en": ENGLISH, "train.fr": FRENCH, "val.en": ["A."], "val.fr": ["B."]}
    files[f"{split}.fr"] = [f"{line} " for line in files[f"{split}.en"]]
    with pytest.raises(UserError, match=rf"{split}\.en and .*{split}\.fr are identical"):
        data_of(files).check()


def test_one_text_as_both_languages_monolingual_text_is_refused():
    with pytest.raises(UserError, match="identical"):
        data_of({"mono.en": ENGLISH, "mono.fr": ENGLISH}, terms=Terms(denoising="all")).check()


def test_copied_pairs_are_counted():
    problems = data_of({"train.en": ENGLISH, "train.fr": FRENCH[:3] + ENGLISH[3:]}).check().problems
    assert sum("train en-fr: 17 of 20 pairs are copies" in x for x in problems) == 1


@pytest.mark.parametrize("seed", range(3))
def test_repeats_on_either_side_are_held_out_together_and_blanks_never(seed):
    english = [*ENGLISH, *map(str.upper, ENGLISH), *(f"Take room {n}." for n in range(20))]
    french = [*FRENCH, *(f"Salle {n} libre." for n in range(20)), *FRENCH]
    files = {"train.en": english + [""] * 20, "train.fr": french + [f"{n}." for n in range(20)]}
    data = data_of(files, val_fraction=0.2, split_seed=seed)
    rooms = {n % 20 for n in data.held_out_lines}
    assert len(rooms) == 4
    assert {*data.held_out_lines} == {n + copy for n in rooms for copy in (0, 20, 40)}
    assert data.score_notes("val") == {}


def test_a_run_of_format_1_keeps_its_split_and_is_told_of_the_overlap():
    files = {"train.en": ENGLISH * 2, "train.fr": FRENCH * 2}
    data = data_of(files, val_fraction=0.2, group_held_out=False)
    assert data.held_out_lines.tolist() == data.held_out(40).tolist()
    assert "also in training" in data.score_notes("val")["overlap"]


def test_no_held_out_sentence_is_trained_on_through_another_file():
    more = [f"Door {n} is shut." for n in range(20)]
    files = {"train.en": ENGLISH, "train.fr": FRENCH, "mono.en": ENGLISH + more * 2}
    data = data_of(files, terms=Terms(back_translation="en-fr-en"), val_fraction=0.2)
    held_out = {*data.texts("val")["en"], *data.sources.round_trip_lines(["en"])["en"]}
    assert len(held_out) == 8
    assert not held_out & {x for text in data.sources.written_in("en") for x in trained(text)}


def test_overlap_on_the_target_side_is_counted_while_the_training_files_last():
    files = {"train.en": ENGLISH, "train.fr": FRENCH, "val.en": ["Free.", "New."]}
    data = data_of(files | {"val.fr": [FRENCH[2], "Neuf."]})
    note = "1 of 2 lines are also in training (0 in en, 1 in fr)"
    assert data.score_notes("val") == {"overlap": note}
    assert any("en-fr: 1 of 2 lines have a target that is" in x for x in data.check().problems)
    for path in Path("data").glob("train.*"):
        path.unlink()
    assert TranslationData(root="data").score_notes("val") == {}


@pytest.mark.parametrize(
    ("line", "plain"),
    [
        ("The wind@@ mill isn &ap@@ os;t well @-@ kept .", "The windmill isn 't well-kept ."),
        ("▁The ▁wind mill ▁turns .", "The windmill turns."),
        ("The wind ##mill turns", "The windmill turns"),
        ("The wind￭ mill turns ￭.", "The windmill turns."),
        ("Salt &amp; &quot;oil&quot; &amp;lt;", 'Salt & "oil" &lt;'),
        ("@@ -1,2 +1,2 @@ is a hunk, ## a heading", None),
        ("Write &amp; for & in R&D.", None),
    ],
)
def test_marks_are_undone_and_text_that_resembles_them_is_not(line, plain):
    assert marks.undo(line, marks.found_in([line])) == (plain or line)


def test_a_rare_mark_in_raw_text_stays():
    assert marks.found_in([*ENGLISH * 10, "Mail me@@ once."]) == ()


def test_prepared_text_is_restored_and_named_beside_the_scores():
    cut = [line.replace("free.", "fr@@ ee &amp; warm .") for line in ENGLISH]
    files = {"train.en": cut, "train.fr": FRENCH}
    assert trained(data_of(files).sources.train["en"])[0].endswith(" is free & warm .")
    assert "@@" in trained(data_of(files, undo_marks=False).sources.train["en"])[0]
    fit = ["fit", *TINY_NMT, "--trainer.max_steps=1", "--data.root=data", "--run_dir=run"]
    assert "train.en has subword marks (@@) and escapes" in run(*fit).succeeded().err
    assert "en text is already tokenised" in harness.summary("run")["best"]["protocol"]["tokenised"]
    shutil.rmtree("data")
    model = leyden.load("run/checkpoints/best.ckpt", n_best=2)
    marked, plain = model.predict(["It is fr@@ ee .", "It is free ."])
    assert [x["score"] for x in marked["translations"]] == pytest.approx(
        [x["score"] for x in plain["translations"]]
    )
