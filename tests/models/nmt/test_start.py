from pathlib import Path

import pytest

from leyden.datamodules.nmt import TranslationData
from leyden.errors import UserError
from leyden.models.nmt import Translator
from leyden.models.nmt.start import Start
from tests import harness
from tests.harness import run
from tests.models.nmt.workbench import APART, fit, make, moved, parts, weights

IDLE = {"lambda_denoising": 0, "lambda_adversarial": 0}
WITH_ADVERSARIAL_LOSS = {"denoising": "all", "discriminator": 1}


def vectors(name, **values):
    Path(name).write_text("".join(f"{word} {f'{x} ' * 16}\n" for word, x in values.items()))
    return Path(name)


def saved(terms=WITH_ADVERSARIAL_LOSS, data=None, **settings):
    model, data = make(terms, data, **settings)
    fit(model, data, 2).trainer.save_checkpoint("saved.ckpt")
    return model


def test_vectors_fill_each_languages_tables_by_token_then_lowercase():
    files = {"en": vectors("en.vec", the=1, The=2, t=3), "fr": vectors("fr.vec", le=4, t=5)}
    start = Start(vectors_to_output=True)
    model, data = make({"denoising": "all"}, {"vector_files": files}, start=start, lr=0, **APART)
    before = weights(model)
    fit(model, data)
    network, pieces = model.network, list(map(model.subwords.piece, range(len(model.subwords))))
    ids = list(map(pieces.index, [" the", " The", " T", " le"]))
    for table in (network.encoder.embedding, network.decoder.embedding, network.output_weight):
        assert table[ids[:3], 0].tolist() == [1, 2, 3]
    assert network.encoder.embedding[ids[3]].equal(before["network.encoder.embedding"][ids[3]])
    assert network.decoder.embedding_1[ids[2:], 0].tolist() == [5, 4]


def test_frozen_embeddings_keep_their_vectors():
    start = Start(freeze_encoder_embeddings=True)
    files = {"vector_files": {"all": vectors("all.vec", the=0.5)}}
    model, data = make({"denoising": "en"}, files, start=start, share_embeddings=False)
    fit(model, data, 2)
    [[the]] = model.subwords.encode(["the"])
    assert model.network.encoder.embedding[the].eq(0.5).all()
    assert not model.network.decoder.embedding[the].eq(0.5).any()


@pytest.mark.parametrize("part", ["encoder", "decoder", "discriminator"])
def test_one_part_is_reloaded_alone(part):
    original = saved(**APART)
    frozen = {"discriminator": {"optimizer": "sgd,lr=0"}, **IDLE}
    model, data = make(
        WITH_ADVERSARIAL_LOSS, start=Start(**{part: Path("saved.ckpt")}), **frozen, **APART
    )
    before = weights(model)
    fit(model, data)
    changed = moved(model, before)
    assert {name.split()[0] for name in parts(model, changed)} == {part}
    assert changed == moved(original, before) - moved(model, weights(original))


def test_a_reloaded_encoder_brings_shared_embeddings_and_needs_its_vocabulary():
    original, start = saved(data={"vocab_size": 380}), Start(encoder=Path("saved.ckpt"))
    with pytest.raises(UserError, match=r"--data\.vocab_from saved\.ckpt"):
        fit(*make(WITH_ADVERSARIAL_LOSS, start=start))
    model, data = make(
        WITH_ADVERSARIAL_LOSS, {"vocab_from": Path("saved.ckpt")}, start=start, **IDLE
    )
    fit(model, data)
    assert model.network.decoder.embedding.equal(original.network.decoder.embedding)
    assert not model.network.output_bias.any()


def test_a_checkpoint_with_groups_and_paths_loads_without_its_start():
    saved(**APART)
    Path("saved.ckpt").rename("first.ckpt")
    original = saved(start=Start(decoder=Path("first.ckpt")), **APART)
    Path("first.ckpt").unlink()
    loaded = Translator.load_from_checkpoint("saved.ckpt", weights_only=True)
    assert loaded.network_config == original.network_config
    assert not moved(loaded, weights(original))


@pytest.mark.parametrize(
    ("start", "settings", "message"),
    [
        ({"freeze_encoder_embeddings": True}, {}, "freeze both or neither"),
        ({"freeze_decoder_embeddings": True}, {"share_embeddings": False}, "output layer too"),
        ({"freeze_encoder_embeddings": True}, APART, "would stay random"),
        ({"vectors_to_output": True}, APART, "needs --data.vectors"),
        ({"encoder": "saved.ckpt"}, {"encoder_layers": 2}, "differs from this model"),
        ({"encoder": "saved.ckpt"}, {"heads": 4}, "--model.heads 2"),
        ({"decoder": "saved.ckpt"}, {}, "differs from this model in network.output_weight"),
        ({"decoder": "absent.ckpt"}, {}, "absent.ckpt"),
    ],
)
def test_a_start_that_cannot_work_is_refused(start, settings, message):
    if "saved.ckpt" in start.values():
        saved(tie_output=False)
    with pytest.raises(UserError, match=message):
        fit(*make(WITH_ADVERSARIAL_LOSS, start=Start(**start), **settings))


def test_skip_gram_puts_words_of_like_contexts_together():
    data = TranslationData(dataset="sample-unpaired", vectors="skipgram", skipgram_epochs=4)
    found = data.subword_vectors(16, ["en", "fr"])
    rows = dict(zip(found.ids.tolist(), found.values, strict=True))
    words = data.subwords.encode(["does", "not", "ne", "pas"])
    does, not_, ne, pas = (rows[index] for [index] in words)
    assert min(does @ not_, ne @ pas) > max(does @ pas, not_ @ ne) + 0.1


@pytest.mark.slow
def test_fine_tuning_may_add_and_drop_a_discriminator(best):
    contested = ["--data.terms.discriminator=1", "--model.lambda_adversarial=1"]
    plain = ["--data.terms.discriminator=0", "--model.lambda_adversarial=null"]
    short = ["--trainer.max_steps=1", "--trainer.limit_val_batches=1", "--model.lr=0"]
    run("fit", "--init_from", best, *contested, *short, "--run_dir=with").succeeded()
    run("fit", "--init_from=with/checkpoints/last.ckpt", *plain, "--run_dir=without").succeeded()
    first = harness.load(best.parents[1], "best")["state_dict"]
    last = harness.load("without")["state_dict"]
    assert first.keys() == last.keys() < harness.load("with")["state_dict"].keys()
    assert last["network.output_bias"].allclose(first["network.output_bias"])
