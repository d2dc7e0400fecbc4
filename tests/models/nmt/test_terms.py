"""Each loss term trains what it should, and nothing else."""

import math
from statistics import fmean

import pytest
import pytorch_lightning as pl
import torch
import torch.nn.functional as F

from leyden.callbacks import LambdaSchedules
from leyden.errors import UserError
from leyden.models.nmt.discriminator import DiscriminatorSettings
from leyden.models.nmt.generation import Generation
from leyden.models.nmt.language_models import LanguageModelSettings
from leyden.models.nmt.module import Outputs
from leyden.models.nmt.network import Features
from leyden.models.nmt.noise import Noise
from leyden.tasks.nmt.subwords import BLANK, PAD
from tests.models.nmt.workbench import APART, fit, make, moved, parts, weights

THREE = {"langs": "en,fr,xx", "directions": "en-fr"}
LSTM = {"architecture": "bilstm", "decoder_layers": 2}


@pytest.mark.parametrize(
    ("term", "direction", "expected"),
    [
        ("parallel", "fr-en", {"encoder fr", "decoder en"}),
        ("back_parallel", "en-fr", {"encoder en", "decoder fr"}),
        pytest.param("warm_start", "en-fr", {"encoder en", "decoder fr"}, marks=pytest.mark.slow),
        ("denoising", "xx", {"encoder xx", "decoder xx"}),
        ("back_translation", "en-fr-en", {"encoder fr", "decoder en"}),
        ("back_translation", "en-xx-fr", {"encoder xx", "decoder fr"}),
        ("autoencoding", "en-fr-fr", {"encoder fr", "decoder fr"}),
    ],
)
def test_a_term_moves_its_own_parts_and_lowers_its_loss(term, direction, expected):
    model, data = make({term: direction}, THREE, **APART)
    before = weights(model)
    losses = fit(model, data, 12).series("losses")
    assert parts(model, moved(model, before)) == expected
    [(name, series)] = losses.items()
    assert name == f"{term}/{direction}"
    assert series[-1] < series[0] - 0.5


def test_a_weight_of_zero_skips_the_step_and_the_generation():
    model, data = make({"back_translation": "all"}, lambda_back_translation="0:0,2:0,3:1")
    steps = fit(model, data, 4).steps
    assert [len(step["losses"]) for step in steps] == [0, 0, 0, 2]
    assert [step["seconds"].get("generating", 0) > 0 for step in steps] == [False] * 3 + [True]


def test_the_logged_loss_is_the_mean_of_the_unweighted_terms_but_the_adversarial():
    model, data = make({"denoising": "en", "discriminator": 2}, lambda_denoising=0.1)
    [step] = fit(model, data).steps
    losses = {name: float(x) for name, x in step["losses"].items()}
    assert list(losses) == ["discriminator", "denoising/en", "adversarial/en"]
    assert losses["discriminator"] == pytest.approx(math.log(2), abs=0.1)  # a mean of two updates
    expected = fmean([losses["discriminator"], losses["denoising/en"]])
    assert float(step["loss"]) == pytest.approx(expected)


def test_a_weight_scales_the_gradient():
    changes = []
    for weight in (1, 0.25):
        model, data = make({"denoising": "en"}, optimizer="sgd", lambda_denoising=weight)
        fit(model, data)
        changes.append(model.network.output_bias.detach())
    torch.testing.assert_close(changes[0] / 4, changes[1])


@pytest.mark.parametrize("noised", [[], "denoising", ["parallel"]], ids=str)
def test_only_the_named_terms_have_damaged_sources(noised, monkeypatch):
    terms = {"parallel": "en-fr", "denoising": "en"}
    model, data = make(terms, noise=Noise(0, 0, 0.9, noised))
    seen, outputs = [], model.network.output_layer
    monkeypatch.setattr(model.network, "output_layer", lambda *x: seen.append(x[:2]) or outputs(*x))
    fit(model, data)
    assert [BLANK in source for source, _ in seen] == [term in noised for term in terms]
    assert not any(BLANK in target for _, target in seen)


@pytest.mark.parametrize(
    ("generation", "expected"),
    [
        (Generation(updates="encoder"), {"encoder fr"}),
        (Generation(updates="decoder"), {"decoder en"}),
        (Generation(soft_temperature=1), {"encoder en", "decoder fr", "encoder fr", "decoder en"}),
    ],
    ids=["encoder", "decoder", "soft"],
)
def test_back_translation_reaches_the_chosen_parts(generation, expected):
    model, data = make({"back_translation": "en-fr-en"}, generation=generation, **APART)
    before = weights(model)
    fit(model, data)
    assert parts(model, moved(model, before)) == expected


def test_the_discriminators_steps_move_it_alone_and_clip_it():
    settings = DiscriminatorSettings(clip=0.05)
    terms, zero = {"discriminator": 3, "denoising": "en"}, {"lambda_denoising": 0}
    model, data = make(terms, THREE, discriminator=settings, warmup=100, **zero, **APART)
    before = weights(model)
    optimizer = fit(model, data, 2).trainer.optimizers[2]
    assert parts(model, moved(model, before)) == {"discriminator"}
    assert {int(state["step"]) for state in optimizer.state.values()} == {6}
    assert optimizer.param_groups[0]["lr"] == 0.0005
    assert max(p.abs().max().item() for p in model.discriminator.parameters()) == pytest.approx(
        0.05
    )


def test_the_adversarial_term_lowers_the_discriminators_accuracy():
    accuracy, settings = {}, DiscriminatorSettings(layers=0, optimizer="adam,lr=0.01")
    for weight in (0, 5):
        lambdas = {"lambda_adversarial": weight, "lambda_denoising": 0.01}
        terms = {"denoising": "all", "discriminator": 1}
        model, data = make(terms, discriminator=settings, **lambdas, **APART)
        accuracy[weight] = fmean(
            fit(model, data, 20).series("means")["discriminator_accuracy"][10:]
        )
    assert accuracy[0] > 0.9
    assert accuracy[5] < accuracy[0] - 0.15


@pytest.mark.parametrize("architecture", [{}, LSTM, {"architecture": "seq2seq"}], ids=str)
def test_each_encoder_learns_to_fool_a_discriminator_that_stands_still(architecture):
    settings = DiscriminatorSettings(layers=0, optimizer="sgd,lr=0")
    terms = {"denoising": "all", "discriminator": 1}
    lambdas = {"lambda_adversarial": 5, "lambda_denoising": 0.01}
    model, data = make(terms, discriminator=settings, **lambdas, **architecture, **APART)
    assert fit(model, data, 15).series("means")["discriminator_accuracy"][-1] < 0.1


def test_the_adversarial_term_joins_no_on_the_fly_step_and_spares_the_discriminator():
    found = {}
    for weight in (0, 1):
        terms = {"denoising": "xx", "back_translation": "en-fr-en", "discriminator": 1}
        found[weight], data = make(terms, THREE, lambda_adversarial=weight, dropout=0.0, **APART)
        losses = fit(found[weight], data).series("losses")
    assert parts(found[1], moved(found[1], weights(found[0]))) == {"encoder xx"}
    assert [name for name in losses if "adversarial" in name] == ["adversarial/xx"]


@pytest.mark.parametrize("smoothing", [0, 0.3])
def test_the_discriminators_losses_equal_torchs_on_the_real_positions(smoothing):
    model, data = make({"discriminator": 1}, discriminator={"smoothing": smoothing}, dim=4)
    discriminator, batch = model.discriminator, data.train_batches(0)[0]["discriminator"]
    by_lang = {i: Features(torch.randn(3, 5 + i, 4), torch.rand(3, 5 + i) < 0.6) for i in (0, 1)}
    logits = [discriminator(each.states[each.mask]) for each in by_lang.values()]
    langs = torch.cat([torch.full((len(each),), i) for i, each in enumerate(logits)])
    [objective] = model.discrimination(batch)
    predictions = discriminator.classify(by_lang)
    loss = model.discriminator_loss(batch, predictions)
    accuracy = objective.measure(batch, predictions)["discriminator_accuracy"]
    expected = F.cross_entropy(torch.cat(logits), langs, label_smoothing=smoothing)
    torch.testing.assert_close(loss, expected)
    torch.testing.assert_close(accuracy, (torch.cat(logits).argmax(1) == langs).float().mean())
    fooled = F.cross_entropy(logits[0], torch.ones(len(logits[0]), dtype=torch.long))
    outputs = Outputs(None, by_lang[0], None)
    torch.testing.assert_close(model.adversarial_loss(batch[0], outputs), fooled)


def test_the_wrong_language_is_any_but_the_right_one():
    model, data = make({"discriminator": 1}, THREE, discriminator={"layers": 0})
    french = data.train_batches(0)[0]["discriminator"][1]
    model.discriminator.output.bias.data = torch.tensor([0.5, 0.3, 0.2]).log()
    features = Features(torch.zeros(100, 100, 16), torch.ones(100, 100, dtype=torch.bool))
    expected = -torch.tensor([0.5, 0.2]).log().mean()
    assert abs(model.adversarial_loss(french, Outputs(None, features, None)) - expected) < 0.02


def test_language_models_pretrain_alone_with_an_optimizer_of_their_own():
    shared = LanguageModelSettings(False, False, False, True, False, pretraining_steps=8)
    terms = {"language_model": 2, "denoising": "all"}
    model, data = make(terms, language_model=shared, **LSTM)
    before, pretrained = weights(model), set()

    class Watch(pl.Callback):
        def on_train_batch_start(self, trainer, pl_module, batch, batch_idx):
            if batch_idx == 8:
                pretrained.update(moved(model, before))

    outputs = fit(model, data, 9, [Watch()])
    lent = {name.split(".lstm.")[0] for name in pretrained if "language_models" not in name}
    assert lent == {"network.decoder.layers.0"}
    losses = outputs.series("losses")
    assert losses["language_model/fr"][-1] < losses["language_model/fr"][0] - 0.5
    assert len(losses["denoising/en"]) == 1
    steps = [max(int(x["step"]) for x in o.state.values()) for o in outputs.trainer.optimizers]
    assert steps == [2, 2, 9 * 2 * 2]


def test_a_step_reports_words_and_the_encoders_norm():
    model, data = make({"parallel": "en-fr"}, {"protect": False}, dropout=0.0)
    [pairs] = data.train_batches(0)[0]["parallel"]
    states, _ = model.network.features(pairs.source, 0)
    [step] = fit(model, data).steps
    norm = states[pairs.source != PAD].norm(dim=1).mean()
    torch.testing.assert_close(step["means"]["encoder_norm/en"], norm)
    words = sum(len(model.subwords.decode(row).split()) for row in pairs.target.tolist())
    assert step["counts"]["words"] == words


@pytest.mark.parametrize(
    ("terms", "model", "message"),
    [
        ({"denoising": "all"}, {"lambda_denoising": None}, "terms.denoising has no weight"),
        ({"parallel": "all"}, {"lambda_denoising": 1}, "Give --data.terms.denoising all"),
        ({"denoising": "all"}, {"lambda_adversarial": 1}, "Give --data.terms.discriminator 1"),
        ({"back_translation": "all", "discriminator": 1}, {}, "joins the steps of"),
        ({"denoising": "all"}, {"lambda_parallel": "0:1,5:0"}, "Give --data.terms.parallel all"),
        (
            {"denoising": "all"},
            {"lambda_language_model": 0, "language_model": {"pretraining_steps": 1}, **LSTM},
            "needs --data.terms.language_model",
        ),
        ({"denoising": "all"}, {"lambda_denoising": -1}, "must not be negative"),
    ],
)
def test_weights_and_batches_must_agree(terms, model, message):
    with pytest.raises(UserError, match=message):
        fit(*make(terms, **model))


def test_a_groups_setting_can_be_scheduled_and_an_idle_group_is_pointed_out(monkeypatch):
    warnings = []
    monkeypatch.setattr("leyden.models.nmt.base.log.warning", lambda *x: warnings.append(x[1]))
    model, data = make({"denoising": "en"}, noise=Noise(drop=0.2), generation={"beam_size": 2})
    fit(model, data, 2, [LambdaSchedules({"noise.blank": "0:0.1,2:0.5"})])
    assert (model.noise.drop, model.noise.blank) == (0.2, pytest.approx(0.3))
    assert warnings == ["generation"]
