"""The two `auto` recipes."""

from pathlib import Path

import pytest

import leyden
from leyden.config.sizing import Choices
from leyden.datamodules.nmt import TranslationData, sizing
from leyden.datamodules.nmt.terms import Terms
from tests import harness
from tests.harness import run


def chosen(rule, data, **given):
    given = {"data.langs": "en,fr"} | {key.replace("__", "."): x for key, x in given.items()}
    choices = Choices(given, given)
    rule(data, choices)
    return {choice.setting: choice.value for choice in choices.made}


def test_more_text_gets_more_of_everything_and_flags_are_followed():
    small, large = (
        TranslationData(root=harness.write_corpus(f"d{n}", {"train": n})) for n in (20, 12_000)
    )
    few, many = chosen(sizing.parallel, small), chosen(sizing.parallel, large)
    for name in ("data.vocab_size", "data.batch_tokens", "model.dim", "trainer.max_steps"):
        assert few[name] < many[name]
    short = chosen(sizing.parallel, large, trainer__max_steps=2, model__dim=30)
    assert (short["trainer.val_check_interval"], short["model.heads"]) == (1, 2)


def test_a_large_alphabet_fits_the_vocabulary_and_its_names_are_not_copied():
    Path("texts").mkdir()
    Path("texts/mono.en").write_text("".join(f"Line {n}.\n" for n in range(40)))
    lines = ("".join(chr(0x4E00 + 30 * n + i) for i in range(30)) for n in range(40))
    Path("texts/mono.zh").write_text("\n".join(lines), encoding="utf-8")
    settings = {"root": "texts", "langs": "en,zh", "terms": Terms(denoising="all")}
    found = chosen(sizing.unsupervised, TranslationData(**settings))
    assert found["data.copy_length"] is None
    assert len(TranslationData(**settings, vocab_size=found["data.vocab_size"]).subwords) > 1400


@pytest.mark.parametrize("recipe", ["auto", "auto-unsupervised"])
def test_the_data_and_its_languages_must_be_given(recipe):
    run("check", f"--config=nmt/{recipe}.yaml").refused("--data.root", "--data.langs")
    run("check", f"--config=nmt/{recipe}.yaml", "--data.root=.").refused("--data.langs")


@pytest.mark.parametrize(
    ("recipe", "directions"),
    [
        ("auto", ["de-en"]),
        pytest.param("auto-unsupervised", ["de-en", "en-de"], marks=pytest.mark.slow),
    ],
)
def test_tens_of_lines_train_in_the_promised_directions(recipe, directions):
    harness.write_corpus("data", {"train": 30}, langs=("en", "de"))
    given = [f"--config=nmt/{recipe}.yaml", "--data.root=data", "--data.langs=de,en"]
    run("fit", *given, "--trainer.max_steps=2", "--run_dir=run").succeeded()
    scores = harness.summary("run")["best"]["scores"]
    assert [x for x in ("de-en", "en-de") if f"val/baseline/bleu/{x}" in scores] == directions
    assert harness.summary("run")["verdict"] == "failed"


@pytest.mark.slow
def test_monolingual_target_text_is_back_translated():
    harness.write_corpus("data", {"train": 30})
    Path("data/mono.fr").write_text("".join(f"Le chien {n} dort.\n" for n in range(30)))
    given = ["--config=nmt/auto.yaml", "--data.root=data", "--data.langs=en,fr"]
    short = ["--trainer.max_steps=3", "--trainer.log_every_n_steps=1", "--model.beam_size=1"]
    run("fit", *given, *short, "--run_dir=run").succeeded()
    assert "train/loss/back_translation/fr-en-fr" in Path("run/metrics.csv").read_text()
    assert str(leyden.load("run/checkpoints/best.ckpt").directions.trained()[0]) == "en-fr"
    harness.write_corpus("other", {"train": 30}, langs=("en", "de"))
    other = ["--init_from=run/checkpoints/best.ckpt", "--data.root=other", "--data.langs=en,de"]
    assert "back_translation" not in run("check", given[0], *other).succeeded().out
