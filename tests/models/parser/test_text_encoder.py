"""Parsers over a tiny pretrained encoder in a folder."""

import json
import shutil
import sys
from pathlib import Path

import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

import leyden
from leyden.errors import UserError
from leyden.models.parser.config import PretrainedSettings
from leyden.models.parser.pretrained import load_text_encoder
from leyden.models.parser.text_encoder import TextEncoder, windows
from tests import harness
from tests.harness import run
from tests.models.parser.parsers import TINY_PARSER, is_tree, write_encoder, write_treebank
from tests.models.parser.test_parsing import read

FIT = ["fit", *TINY_PARSER, "--data.root=data", "--model.text_encoder=encoder"]
FIT += ["--model.pretrained.dim=4", "--trainer.max_steps=8"]
TUNED = ["--model.pretrained.fine_tune=true", "--model.pretrained.lr=0.01"]


@pytest.fixture(autouse=True)
def folders(in_empty_folder):
    write_treebank("data")
    write_encoder("encoder")


def loaded(source="encoder", pin=None, **settings):
    return load_text_encoder(source, PretrainedSettings(**settings), pin)


@pytest.mark.filterwarnings("ignore")
def test_a_words_vector_is_the_mean_of_its_subwords_over_the_layers():
    import transformers

    model = transformers.AutoModel.from_pretrained("encoder").eval()
    tokeniser, expected = transformers.AutoTokenizer.from_pretrained("encoder"), []
    sentences = [["The", "dog", "is", "n't", "."], ["Go"]]
    for words in sentences:
        inputs = tokeniser(words, is_split_into_words=True, return_tensors="pt")
        states = model(**inputs, output_hidden_states=True).hidden_states
        mean, owners = (states[1][0] + states[2][0]) / 2, inputs.word_ids()
        expected += [mean[[x == n for x in owners]].mean(0) for n in range(len(words))]
    sentences[0][3] = "n\u2019t"
    torch.testing.assert_close(loaded()[0](sentences), torch.stack(expected))


def test_a_sentence_longer_than_the_window_is_read_in_parts():
    encoder, words = loaded()[0], list("abcdefghijklmnopqrstuvwxyz")
    whole = encoder([["the"], words, ["\u200b", "[SEP]", "x" * 90]])
    assert encoder.room == 12 and len(whole) == 30
    for window in windows(26, 12):
        alone = encoder([words[window.read.start : window.read.stop]])
        kept = torch.tensor(window.kept)
        torch.testing.assert_close(whole[1 + kept], alone[kept - window.read.start])


def test_windows_keep_each_subword_once_with_context_on_both_sides():
    @given(st.integers(1, 60), st.integers(1, 20))
    def check(length, size):
        found = list(windows(length, size))
        assert [x for window in found for x in window.kept] == list(range(length))
        for read_, kept in found:
            assert len(read_) == min(size, length)
            assert read_.start <= max(0, kept.start - size // 4)
            assert read_.stop >= min(length, kept.stop + size // 4)

    check()


@pytest.mark.slow
def test_a_frozen_encoder_reads_each_sentence_once_and_is_found_again_or_asked_for(monkeypatch):
    read_, forward = [], TextEncoder.forward
    monkeypatch.setattr(TextEncoder, "forward", lambda x, y: read_.extend(y) or forward(x, y))
    monkeypatch.setenv("LEYDEN_CACHE", str(Path("cache").absolute()))
    command = [*FIT, *harness.FAULTS]
    run(*command, "--run_dir=whole").succeeded()
    assert 60 < len(read_) == len(set(map(tuple, read_)))
    assert run(*command, "--run_dir=run", env={"FAULT": "crash:5:0"}).status == 1
    assert "Encoding" not in run(*command, "--run_dir=run").succeeded().err
    harness.assert_same_run("run", "whole")
    assert not [name for name in harness.load("run")["state_dict"] if "transformer" in name]

    best, long = Path("run/checkpoints/best.ckpt").absolute(), [["the", "dog"] * 40]
    monkeypatch.chdir("data")
    (expected,) = leyden.load(best).predict(long)
    assert is_tree(read(expected)[0].heads())
    run("export", "--ckpt_path", best, "--format=checkpoint", "--output=out").succeeded()
    assert str(best.parents[2]).encode() not in Path("out/model.ckpt").read_bytes()
    shutil.move("../encoder", "moved")
    for checkpoint in (best, "out/model.ckpt"):
        run("predict", "--ckpt_path", checkpoint, stdin="Go").refused(
            "--model.text_encoder", "copy"
        )
    assert leyden.load("out/model.ckpt", text_encoder="moved").predict(long) == [expected]
    with pytest.raises(UserError, match="other weights"):
        leyden.load(best, text_encoder=write_encoder("other", seed=1))


@pytest.mark.slow
def test_fine_tuning_trains_the_encoder_and_predicts_with_it():
    run(*FIT, *TUNED, "--run_dir=run").succeeded()
    model = leyden.load("run/checkpoints/best.ckpt")
    published, tuned = model.network_config.text_encoder, model.network.text_encoder
    pairs = zip(published.parameters(), tuned.parameters(), strict=True)
    assert not any(torch.equal(*pair) for pair in pairs)
    torch.testing.assert_close(model.network.pretrained_vectors([["Go"]]), tuned([["Go"]]))
    assert is_tree(read(model.predict("He sings.")[0])[0].heads())


def test_a_checkpoint_keeps_its_revision_when_the_hub_moves_on(monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_OFFLINE", True)
    monkeypatch.setattr("huggingface_hub.constants.HF_HUB_CACHE", str(Path("hub").absolute()))
    repository = Path("hub/models--some--encoder")
    (repository / "refs").mkdir(parents=True)
    pins = []
    for seed, commit in enumerate(["a" * 40, "b" * 40]):
        write_encoder(repository / "snapshots" / commit, seed)
        (repository / "refs/main").write_text(commit)
        pins.append(loaded("some/encoder")[1])
    assert [pin.revision for pin in pins] == ["a" * 40, "b" * 40]
    assert loaded("some/encoder", revision="a" * 40)[1] == pins[0]
    assert loaded("some/encoder", pins[0])[1] == loaded("encoder", pins[0])[1] == pins[0]
    shutil.rmtree(repository / "snapshots" / ("a" * 40))
    with pytest.raises(
        UserError, match=f"could not be fetched.*some/encoder at revision {'a' * 40}"
    ):
        loaded("some/encoder", pins[0])


def test_what_cannot_serve_as_an_encoder_is_refused(monkeypatch):
    with pytest.raises(UserError, match="only 3 layers"):
        loaded(layers=[4])
    with pytest.raises(UserError, match="data could not be read"):
        loaded("data")
    config = Path("encoder/config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"num_hidden_layers": 9}))
    with pytest.raises(UserError, match="lacks weights"):
        loaded()
    run("check", *FIT[1:], "--model.encoder=none").refused("--model.encoder bilstm")
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(UserError, match=r"pip install '.\[pretrained\]'"):
        loaded()


@pytest.mark.slow
def test_fine_tuning_is_the_same_sharded_as_under_ddp():
    for folder, strategy in (("ddp", []), ("sharded", ["--trainer.strategy=sharded"])):
        harness.side_by_side(2, *FIT, *TUNED, *strategy, "--run_dir", folder).succeeded()
    losses = [harness.metrics(folder)[-1]["train/loss"] for folder in ("ddp", "sharded")]
    assert losses[0] == pytest.approx(losses[1], rel=1e-3)
