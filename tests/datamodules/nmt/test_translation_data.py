import gzip
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch

from leyden.datamodules.nmt import TranslationData
from leyden.datamodules.nmt.corpus import Corpus
from leyden.tasks.nmt.subwords import PAD, Subwords
from tests import harness
from tests.harness import TINY_NMT, run, write_corpus


def check(*arguments):
    return run("check", *TINY_NMT, "--data.root=data", *arguments)


def set_line(path, number, text):
    lines = Path(path).read_text(encoding="utf-8").split("\n")
    lines[number] = text
    Path(path).write_text("\n".join(lines), encoding="utf-8")


def epoch(data, number=0, seed=0):
    stream = data.train_batches(seed)
    numbers = range(number * stream.per_epoch, (number + 1) * stream.per_epoch)
    return [stream[n]["parallel"][0] for n in numbers]


def texts(data, batches):
    return [
        tuple(data.subwords.decode(row.tolist()) for row in rows)
        for pairs in batches
        for rows in zip(pairs.source, pairs.target, strict=True)
    ]


def lines(*paths):
    return list(zip(*(Path(p).read_text("utf-8").splitlines() for p in paths), strict=True))


def test_an_epoch_holds_each_pair_once_in_batches_within_budget():
    data = TranslationData(
        root=write_corpus("data", {"train": 500, "val": 2}), batch_tokens=150, protect=False
    )
    batches = epoch(data)
    assert sorted(texts(data, batches)) == sorted(lines("data/train.en", "data/train.fr"))
    for pairs in batches:
        assert max(pairs.source[:, 1:].numel(), pairs.target[:, 1:].numel()) <= 150
        assert pairs.target_tokens == (pairs.target[:, 1:] != PAD).sum()
    assert sum(pairs.target_tokens for pairs in batches) > 0.8 * 150 * len(batches)
    assert texts(data, epoch(data, 1)) != texts(data, batches) != texts(data, epoch(data, seed=1))


def test_a_batch_depends_on_its_number_alone():
    stream = TranslationData(root=write_corpus("data"), batch_tokens=60).train_batches(3)
    copy = pickle.loads(pickle.dumps(stream))
    forwards = [stream[n]["parallel"][1].source for n in range(50)]
    backwards = [copy[n]["parallel"][1].source for n in reversed(range(50))]
    assert all(map(torch.equal, forwards, reversed(backwards)))


def test_a_corpus_is_encoded_once_and_mapped(monkeypatch):
    data = TranslationData(root=write_corpus("data"))
    file = data.splits.find("train")["en"]
    first = Corpus(file, data.subwords)
    monkeypatch.setattr(Subwords, "encode", None)
    again = Corpus(file, data.subwords)
    assert isinstance(again.ids.base, np.memmap)
    assert again[7].tolist() == first[7].tolist()
    assert len(pickle.dumps(again)) < 1000


def test_an_edited_file_is_encoded_again():
    epoch(TranslationData(root=write_corpus("data")))
    set_line("data/train.en", 0, "Something new.")
    data = TranslationData(root="data")
    assert "Something new." in [source for source, _ in texts(data, epoch(data))]


def test_files_as_people_save_them_give_the_same_batches():
    clean = TranslationData(root=write_corpus("clean"))
    write_corpus("data")
    english, french = (Path(f"data/train.{lang}") for lang in ("en", "fr"))
    english.write_bytes(english.read_text().rstrip().replace("\n", "\r\n").encode("utf-16"))
    Path("data/train.fr.gz").write_bytes(gzip.compress(french.read_text().encode("utf-8-sig")))
    french.unlink()
    data = TranslationData(root="data")
    assert data.vocabs == clean.vocabs
    assert texts(data, epoch(data)) == texts(clean, epoch(clean))


@pytest.mark.parametrize("split", ["train", "val", "test"])
def test_unequal_files_are_refused_with_names_and_counts_before_training(split):
    write_corpus("data", {"train": 7, "val": 7, "test": 7})
    set_line(f"data/{split}.fr", 0, "one\ntwo")
    result = run("fit", *TINY_NMT, "--data.root=data")
    result.refused(f"{split}.en has 7 lines", f"{split}.fr has 8")
    assert not Path("runs").exists()


def test_blank_lines_after_the_end_of_one_file_do_not_make_it_longer():
    expected = TranslationData(root=write_corpus("data")).texts("val")
    Path("data/val.fr").write_text(Path("data/val.fr").read_text("utf-8") + " \n\n", "utf-8")
    assert TranslationData(root="data").texts("val") == expected


def test_blank_and_long_pairs_are_dropped_and_counted():
    write_corpus("data")
    set_line("data/train.en", 3, "")
    set_line("data/train.fr", 9, " \t")
    set_line("data/train.fr", 11, "mot " * 300)
    counts = "2 with a blank side and 1 longer than --data.max_length 175"
    assert counts in check().succeeded().out
    assert counts in run("fit", *TINY_NMT, "--data.root=data").succeeded().err
    data = TranslationData(root="data", protect=False)
    kept = [p for n, p in enumerate(lines("data/train.en", "data/train.fr")) if n not in (3, 9, 11)]
    assert sorted(texts(data, epoch(data))) == sorted(kept)


def test_a_very_long_validation_line_is_scored():
    write_corpus("data")
    set_line("data/val.en", 1, "The dog sleeps. " * 400)
    set_line("data/val.fr", 1, "Le chien dort. " * 400)
    run("fit", *TINY_NMT, "--data.root=data", "--trainer.max_steps=1", "--run_dir=run").succeeded()
    assert harness.summary("run")["best"]["protocol"]["lines/en-fr"] == "6"


def test_without_validation_files_training_pairs_are_held_out():
    data = TranslationData(root=write_corpus("data", {"train": 100, "test": 5}), protect=False)
    held = data.texts("val")
    held = list(zip(held["en"], held["fr"], strict=True))
    assert len(held) == 5
    assert sorted(held + texts(data, epoch(data))) == sorted(
        lines("data/train.en", "data/train.fr")
    )


def test_check_reports_overlap_and_coverage():
    write_corpus("data")
    set_line("data/val.en", 0, lines("data/train.en")[4][0])
    set_line("data/test.fr", 0, "完全に別の文字")
    out = check().succeeded().out
    assert "val en-fr: 1 of 6 lines have a source that is also in training" in out
    assert "test.fr: the vocabulary lacks many characters" in out
    assert "val fr-en: 1 of 6 lines have a source that is also" not in out
    assert not Path("runs").exists()


def test_awkward_language_codes_work_throughout():
    write_corpus("my données", langs=("no", "pt-BR"))
    Path("c.yaml").write_text(
        "data:\n  init_args:\n    root: my données\n    langs: [no, pt-BR]\n"
        "    directions: [pt-BR-no]\n    val_files:\n      no: my données/test.no\n"
        "      pt-BR: my données/test.pt-BR\n",
        encoding="utf-8",
    )
    run("fit", *TINY_NMT, "--config=c.yaml", "--run_dir=un été").succeeded()
    assert "val/bleu/pt-BR-no" in harness.summary("un été")["best"]["scores"]
    assert harness.summary("un été")["best"]["protocol"]["lines/pt-BR-no"] == "5"
    direction = ["--model.source", "pt-BR", "--model.target", "no"]
    result = run("predict", "--ckpt_path=un été/checkpoints/best.ckpt", *direction, stdin="a\n")
    assert result.succeeded().out.count("\n") == 1


def test_three_languages_train_in_six_directions():
    write_corpus("data")
    for path in Path("data").glob("*.en"):
        path.with_suffix(".up").write_text(path.read_text().upper())
    three = ["--data.root=data", "--data.langs=[en,fr,up]", "--run_dir=run"]
    run("fit", *TINY_NMT, *three).succeeded()
    row = harness.metrics("run")[-1]
    assert sum(key.startswith("val/bleu/") for key in row) == 6
    assert sum(key.startswith("train/loss/parallel/") for key in row) == 6


def test_named_training_files_shut_out_the_recipes_data():
    write_corpus("data")
    named = ["--data.train_files.en=data/train.en", "--data.train_files.fr=data/train.fr"]
    run("fit", *TINY_NMT, *named, "--run_dir=run").succeeded()
    assert set(harness.summary("run")["checksums"]) == {"train.en", "train.fr"}
    run("test", "--ckpt_path=run/checkpoints/best.ckpt").refused(
        "no test data", "--data.test_files"
    )


@pytest.mark.parametrize(
    ("spoil", "words"),
    [
        (lambda: Path("data/val.fr").unlink(), ["val.en has no counterpart", "val.fr"]),
        (lambda: Path("data/train.en").write_text(""), ["train.en is empty"]),
        (lambda: Path("data/train.en").write_text("\n" * 60), ["train.en holds only blank"]),
        (lambda: Path("data/train.fr.gz").write_text("x"), ["train.fr.gz", "Remove one"]),
        (
            lambda: Path("data/train.fr").write_bytes(b"ok\ncaf\xe9"),
            ["train.fr, line 2", "encoding"],
        ),
        (lambda: Path("data").rename("other"), ["data does not exist"]),
    ],
)
def test_faulty_folders_are_refused(spoil, words):
    write_corpus("data")
    spoil()
    check().refused(*words)


def test_wrong_languages_and_directions_are_refused():
    write_corpus("data")
    check("--data.langs=[de,es]").refused("train.de", "it holds test.en", "--data.langs")
    check("--data.langs=[en]").refused("two or more")
    check("--data.directions=[en-de]").refused("en-de", "Did you mean")
    check("--data.max_length=1").refused("nothing to train on", "--data.max_length")
