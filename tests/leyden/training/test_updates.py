import copy

import pytest
import pytorch_lightning as pl
import torch
from pytorch_lightning.plugins import MixedPrecision

import leyden
from leyden import UserError
from leyden.datamodules.nmt import TranslationData
from leyden.models.nmt import Translator
from leyden.optim.spec import OptimizerSpec
from leyden.tasks.nmt.subwords import PAD
from leyden.training.trainer import Trainer, default_precision
from tests import harness
from tests.plugins import Regression, points

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|val_dataloader|LeafSpec)")


@pytest.fixture
def data():
    return TranslationData(root=harness.write_corpus("data"), batch_tokens=300)


def translator(data, **settings):
    torch.manual_seed(0)
    sizes = {"dim": 8, "heads": 2, "feedforward_dim": 8, "encoder_layers": 1, "decoder_layers": 1}
    plain = {"dropout": 0.0, "optimizer": "sgd", "lr": 0.5, "warmup": 0, "lr_decay": "none"}
    return Translator(data.vocabs, **{**sizes, **plain, "beam_size": 1, **settings})


def trained(model, batches, **options):
    model = copy.deepcopy(model)
    Trainer(max_epochs=1, **QUIET, **options).fit(model, (batch for batch in batches))
    return model


def moved(before, after, part=""):
    pairs = zip(before.named_parameters(), after.parameters(), strict=True)
    return torch.cat([(new - old).flatten() for (name, old), new in pairs if part in name])


def rows(batch, wanted):
    return {
        "parallel": [
            pairs._replace(
                source=pairs.source[wanted],
                target=pairs.target[wanted],
                target_tokens=int((pairs.target[wanted, 1:] != PAD).sum()),
            )
            for pairs in batch["parallel"]
        ]
    }


def test_two_half_batches_equal_a_whole_one_under_manual_optimisation(data):
    model, batch = translator(data), data.train_batches(0)[0]
    halves = [rows(batch, slice(0, 3)), rows(batch, slice(3, None))]  # of unequal token counts
    whole = moved(model, trained(model, [batch], gradient_clip_val=0.5))
    both = trained(model, halves, accumulate_grad_batches=2, gradient_clip_val=0.5)
    torch.testing.assert_close(moved(model, both), whole)
    assert not torch.allclose(moved(model, trained(model, halves, gradient_clip_val=0.5)), whole)


def test_two_half_batches_equal_a_whole_one_under_automatic_optimisation():
    model, (x, y) = Regression(dropout=0.0), points(8, 0)
    both = trained(model, [(x[:4], y[:4]), (x[4:], y[4:])], accumulate_grad_batches=2)
    torch.testing.assert_close(moved(model, both), moved(model, trained(model, [(x, y)])))


def one_direction(data):
    return {"parallel": data.train_batches(0)[0]["parallel"][:1]}


@pytest.mark.parametrize(("algorithm", "order"), [("norm", 2), ("value", torch.inf)])
def test_clipping_bounds_each_optimizers_gradient(data, algorithm, order):
    model, batches = translator(data, lr=1.0), [one_direction(data)]
    clipped = trained(model, batches, gradient_clip_val=0.001, gradient_clip_algorithm=algorithm)
    encoder = moved(model, clipped, "encoder")
    decoder = torch.cat([moved(model, clipped, part) for part in ("decoder", "output_bias")])
    assert [encoder.norm(order).item(), decoder.norm(order).item()] == pytest.approx(
        [0.001] * 2, rel=0.01
    )
    assert moved(model, trained(model, batches, gradient_clip_val=0), "encoder").norm(order) > 0.002


def test_an_overflow_under_loss_scaling_skips_the_whole_step(data):
    model = translator(data, optimizer="muon", encoder_optimizer="adamw")
    plugins = [MixedPrecision("16-mixed", "cpu", torch.amp.GradScaler("cpu", init_scale=2.0**40))]
    assert not moved(model, trained(model, [one_direction(data)], plugins=plugins)).any()


def test_loss_scaling_is_undone_before_clipping_for_every_optimizer(data):
    model, batches = translator(data), [one_direction(data)] * 2
    scaler = torch.amp.GradScaler("cpu", init_scale=256.0, growth_interval=1)
    plugins = [MixedPrecision("16-mixed", "cpu", scaler)]
    scaled = moved(model, trained(model, batches, plugins=plugins, gradient_clip_val=0.3))
    plain = moved(model, trained(model, batches, gradient_clip_val=0.3))
    assert scaler.get_scale() == 1024
    assert (scaled - plain).norm() < 0.05 * plain.norm()


def test_lambda_scales_the_update_and_zero_skips_it(data):
    def change(**settings):
        model = translator(data, **settings)
        return moved(model, trained(model, [one_direction(data)]))

    torch.testing.assert_close(change(lambda_parallel=0.25), change() / 4)
    assert not change(lambda_parallel="0:0,5:1", optimizer="adamw,weight_decay=0.1").any()


def test_each_side_can_have_its_own_optimizer(data):
    model = translator(data, encoder_optimizer="sgd,lr=0")
    after = trained(model, [one_direction(data)])
    assert not moved(model, after, "encoder").any()
    assert moved(model, after, "decoder.embedding").any()


@pytest.mark.parametrize("trainer_class", [Trainer, pl.Trainer])
def test_max_steps_counts_batches_however_many_optimizers_step(data, trainer_class):
    trainer = trainer_class(max_steps=5, limit_val_batches=0, **QUIET)
    trainer.fit(translator(data, optimizer="adam", lr=0.001), data)
    assert trainer.global_step == 5
    for optimizer in trainer.optimizers:  # a step for each of two directions
        assert {int(state["step"]) for state in optimizer.state.values()} == {10}


def test_settings_in_epochs_apply_to_a_stream(data):
    trainer = Trainer(max_epochs=3, check_val_every_n_epoch=2, **QUIET)
    trainer.fit(translator(data), data)
    assert trainer.global_step == 3 * data.batches_per_epoch()
    assert trainer.val_check_interval == 2 * data.batches_per_epoch()


def test_a_model_trained_from_python_saves_a_checkpoint_that_loads(data):
    model, trainer = translator(data), Trainer(max_steps=2, **QUIET)
    trainer.fit(model, data)
    trainer.save_checkpoint("model.ckpt")
    assert leyden.load("model.ckpt").predict(["He sings."]) == model.predict(["He sings."])


def test_optimizer_strings():
    def settings(spec):
        return OptimizerSpec(spec, 0.1, "--x").build([torch.zeros(1)]).defaults

    assert settings("adam")["betas"] == (0.9, 0.999)
    assert settings("adamw, lr=1e-4, beta2=0.98")["betas"] == (0.9, 0.98)
    assert settings("adamw,lr=1e-4")["lr"] == 1e-4
    assert settings("sgd,momentum=0.9,nesterov=true")["nesterov"] is True
    for bad in ("adam,lr=fast", "adam,lr=-1", "sgd,beta1=0.9"):
        with pytest.raises(UserError, match="--x"):
            settings(bad)


@pytest.mark.parametrize(
    ("generation", "precision"), [(9, "bf16-mixed"), (7, "16-mixed"), (6, "32-true")]
)
def test_the_default_precision_suits_the_hardware(monkeypatch, generation, precision):
    assert default_precision("auto") == "32-true"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "get_device_capability", lambda: (generation, 0))
    assert default_precision("auto") == precision
    assert default_precision("cpu") == "32-true"


@pytest.mark.parametrize(
    "spec", ["muon,steps=2,normalise=true", "adam_inverse_sqrt", "row_adagrad"]
)
def test_a_copy_of_an_optimizer_takes_the_same_steps(spec):
    weight = torch.nn.Parameter(torch.arange(6.0).view(2, 3))
    first = weight, OptimizerSpec(spec, 0.1, "--x").build([weight], [weight])
    second = copy.deepcopy(first)
    for each, optimizer in (first, second) * 2:
        each.grad = each.detach().cos()
        optimizer.step()
    assert torch.equal(first[0], second[0])
