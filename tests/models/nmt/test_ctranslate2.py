from pathlib import Path

import ctranslate2
import pytest
import sentencepiece
import torch

import leyden
from leyden.datamodules.samples import english_french
from leyden.models.nmt import Translator, translate
from leyden.tasks.nmt.batches import Direction
from leyden.tasks.nmt.subwords import normalise
from tests.harness import run

PAIRS = english_french.generate()["val"][:40]


@pytest.fixture(autouse=True)
def loops_stay(monkeypatch):
    """These barely trained models fall into loops, which CTranslate2 does not cut out."""
    monkeypatch.setattr(translate, "without_loops", lambda output, *_: output)


def translated(folder, lines):
    """Translate greedily as a user of the export would, within our own limit on length."""
    pieces = sentencepiece.SentencePieceProcessor(str(Path(folder, "sentencepiece.model")))
    translator, outputs = ctranslate2.Translator(str(folder), intra_threads=1), []
    for source in pieces.encode(list(map(normalise, lines)), out_type=str):
        limit = 2 * len(source) + 10
        (result,) = translator.translate_batch([source], beam_size=1, max_decoding_length=limit)
        outputs.append(normalise(pieces.decode(result.hypotheses[0]).replace("\ufffd", "")))
    return outputs


def test_each_direction_translates_as_ours_does(best):
    run("export", "--ckpt_path", best, "--output=out", "--format=ctranslate2").succeeded()
    model = leyden.load(best, beam_size=1, piece_length=100)
    for direction, lines in zip(("en-fr", "fr-en"), zip(*PAIRS, strict=True), strict=True):
        ours = model.predict(lines, *direction.split("-"))
        assert translated(f"out/ctranslate2/{direction}", lines) == ours


@pytest.mark.parametrize(
    "settings",
    [
        {"encoder_pre_norm": False, "language_embeddings": True, "tie_output": False},
        {
            "decoder_pre_norm": False,
            "sharing": {"decoder_layers": 1, "embeddings": False, "output": False},
        },
    ],
    ids=["language embeddings", "parts for each language"],
)
def test_other_shapes_do_too(best, tmp_path, settings):
    torch.manual_seed(0)
    sizes = {"dim": 16, "heads": 2, "feedforward_dim": 16, "encoder_layers": 2, "decoder_layers": 2}
    model = Translator(leyden.load(best).hparams["vocabs"], beam_size=1, **sizes, **settings).eval()
    with torch.no_grad():
        for parameter in model.parameters():
            parameter.add_(torch.randn_like(parameter) / 3)
    model.directions.record(Direction("en", "fr"), 100)
    model.export(tmp_path, "ctranslate2")
    lines = [english for english, _ in PAIRS[:8]]
    assert translated(tmp_path / "ctranslate2/en-fr", lines) == model.predict(lines)
