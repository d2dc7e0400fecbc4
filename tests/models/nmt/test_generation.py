import copy

import pytest
import pytorch_lightning as pl
import torch

from leyden.models.nmt import beam, search
from leyden.models.nmt.generation import Generation
from leyden.tasks.nmt.batches import pad_sentences
from leyden.tasks.nmt.subwords import END
from tests.models.nmt.workbench import fit, make

ROUTE = {"back_translation": "en-fr-en", "generate_ahead": 4}


class Record(pl.Callback):
    """Keeps each step's first weights, its real sentences and what was generated from them."""

    def __init__(self):
        self.networks, self.real, self.generated = [], [], []

    def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
        self.networks.append(copy.deepcopy(pl_module.network).eval())
        self.real.append(unframed(batch["back_translation"][0].pairs.source))

    def on_train_start(self, trainer, pl_module):
        translate = pl_module.generator.translate

        def recorded(*arguments):
            self.generated.append(unframed(rows := translate(*arguments)))
            return rows

        pl_module.generator.translate = recorded


def unframed(rows):
    return [row[1 : row.index(END)] for row in rows.tolist()]


@torch.no_grad()
def alone(model, network, ids, beam_size=1):
    start, limit = model.subwords.start, torch.tensor([int(1.5 * len(ids)) + 10])
    rules = search.Constraints(start("fr"), torch.tensor(model.subwords.never_generated()), limit)
    decoding = network.start_decoding(pad_sentences([ids], start("en")), (0, 1))
    if beam_size == 1:
        return search.greedy(decoding, rules)[0][0].tokens
    return beam.beam_search(decoding, rules, beam_size, 1.0)[0][0].tokens


def recorded(steps, data=None, **settings):
    model, data = make(ROUTE, {"batch_tokens": 40, **(data or {})}, lr=0.05, **settings)
    fit(model, data, steps, [record := Record()])
    return model, record


@pytest.mark.parametrize("beam_size", [1, 2])
def test_sources_come_from_the_latest_refresh_without_dropout(beam_size):
    model, record = recorded(7, generation=Generation(refresh_steps=3, beam_size=beam_size))
    for step, (real, generated) in enumerate(zip(record.real, record.generated, strict=True)):
        network = record.networks[step // 3 * 3]
        assert generated == [alone(model, network, ids, beam_size) for ids in real]
    assert generated != [alone(model, record.networks[0], ids, beam_size) for ids in real]


def test_a_term_that_starts_between_refreshes_takes_fresh_weights():
    model, data = make(
        {**ROUTE, "denoising": "fr"}, lambda_back_translation="2:0,3:1", lr=0.05, dropout=0.0
    )
    fit(model, data, 4, [record := Record()])
    assert model.generator.state()["step"] == 3
    taken = model.generator.state()["weights"]["output_bias"]
    assert taken.abs().sum() > 0
    assert not taken.equal(record.networks[2].output_bias)


def test_momentum_keeps_a_share_of_the_old_copy():
    model, record = recorded(3, generation=Generation(refresh_steps=2, momentum=0.75))
    expected = 0.75 * record.networks[0].output_bias + 0.25 * record.networks[2].output_bias
    torch.testing.assert_close(model.generator.state()["weights"]["output_bias"], expected)


def test_sampling_repeats_with_the_seed_and_cools_to_greedy():
    greedy, cold, hot, again = (
        recorded(1, generation=Generation(temperature=each))[1].generated
        for each in (None, 1e-6, 1.0, 1.0)
    )
    assert cold == greedy != hot == again


@pytest.mark.parametrize("architecture", ["transformer", "seq2seq"])
def test_a_mask_limits_generation_and_prediction_in_its_language(architecture, tmp_path):
    (tmp_path / "counts").write_text("le 9\nchat 5\nchien 1\n")
    data = {"mask_files": {"fr": tmp_path / "counts"}, "mask_min_count": 2}
    settings = {"generation": Generation(temperature=1.0), "architecture": architecture}
    model, record = recorded(2, data, temperature=1.0, **settings)
    allowed = {index for ids in model.subwords.encode(["le", "chat"]) for index in ids}
    assert {index for step in record.generated for ids in step for index in ids} <= allowed
    [text] = model.predict(["le chien"], source="fr", target="en")
    assert set(text) - set("le chat")
    model.directions.longest_source.fill_(20)
    assert set(model.predict(["The dog sings."], source="en", target="fr")[0]) <= set("le chat")
