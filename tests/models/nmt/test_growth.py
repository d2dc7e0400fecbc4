"""`--init_from` with a language that the checkpoint lacks."""

import codecs
from pathlib import Path

import pytest
import torch

import leyden
from leyden.datamodules.nmt import growth
from leyden.datamodules.samples import english_french
from leyden.tasks.nmt.subwords import Subwords
from tests.harness import run
from tests.models.nmt import workbench

ENGLISH, FRENCH = map(list, zip(*english_french.generate()["train"][:400], strict=True))
OTHER = [codecs.encode(line, "rot13").replace("r", "ß") for line in FRENCH]


@pytest.mark.parametrize("algorithm", ["bpe", "unigram"])
def test_a_grown_vocabulary_cuts_the_new_language_into_fewer_subwords(algorithm):
    old = Subwords.learn(ENGLISH + FRENCH, ["en", "fr"], 600, algorithm)
    new = growth.grown(old, ["xx"], OTHER, ENGLISH, 200)
    assert new.langs == ["en", "fr", "xx"] and len(new) <= len(old) + 210
    before, after = (sum(map(len, x.encode(OTHER))) for x in (old, new))
    assert after < 0.6 * before
    assert list(map(new.decode, new.encode(OTHER))) == OTHER
    pieces = [[list(map(x.piece, ids)) for ids in x.encode(ENGLISH)] for x in (old, new)]
    assert pieces[0] == pieces[1]


def test_what_was_learnt_stays(best):
    Path("new").mkdir()
    for lang, lines in (("en", ENGLISH), ("xx", OTHER)):
        Path(f"new/train.{lang}").write_text("\n".join(lines), encoding="utf-8")
    given = ["--data.root=new", "--data.langs=en,xx", "--data.directions=from_first"]
    frozen = ["--model.lr=0", "--trainer.max_steps=1", "--model.beam_size=1"]
    run("fit", "--init_from", best, *given, *frozen, "--run_dir=run").succeeded()
    old, new = leyden.load(best, beam_size=1), leyden.load("run/checkpoints/last.ckpt")
    assert len(new.subwords) > len(old.subwords) + 50
    assert list(map(str, new.directions.trained())) == ["en-xx", "en-fr", "fr-en"]
    assert new.predict(ENGLISH[:20], "en", "fr") == old.predict(ENGLISH[:20])
    longer = ["fit", "--run_dir=run", "--trainer.max_steps=2"]
    run(*longer).succeeded()
    assert len(leyden.load("run/checkpoints/last.ckpt").subwords) == len(new.subwords)


@pytest.mark.parametrize("architecture", ["transformer", "bilstm"])
def test_a_new_language_gets_a_copy_of_the_last_ones_own_parts(architecture):
    settings = {"architecture": architecture, "lambda_adversarial": 1.0, **workbench.APART}
    settings["decoder_layers"] = 2
    settings |= {"lambda_language_model": 1.0} if architecture == "bilstm" else {}
    old, _ = workbench.make({"parallel": "all"}, **settings)
    subwords = growth.grown(old.subwords, ["xx"], OTHER, ENGLISH, 20)
    new = type(old)({"subwords": subwords.serialised}, **workbench.TINY | settings)
    new.load_state_dict(new.grown_weights(old.state_dict(), old.hparams["vocabs"]))
    french, added = (new.network.decoder.layers_of(x)[0].state_dict() for x in (1, 2))
    torch.testing.assert_close(added, french)
    torch.testing.assert_close(french, old.network.decoder.layers_of(1)[0].state_dict())
