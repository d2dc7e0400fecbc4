"""Objectives, against updates that are worked out by hand."""

import pytest
import pytorch_lightning as pl
import torch
from torch import nn

from leyden import UserError
from leyden.config.schedule import Schedule
from leyden.training.module import TaskModule
from leyden.training.objectives import Objective, Term
from leyden.training.trainer import Trainer

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|val_dataloader|LeafSpec)")
X = torch.tensor([[1.0], [2.0], [6.0]])


class Line(TaskModule):
    """y = w x + b from w = 1 and b = 0, so the gradients of mean(y) are mean(x) and 1."""

    def __init__(self, step):
        super().__init__()
        self.network, self.step = self.build_network(), step

    def build_network(self):
        network = nn.Linear(1, 1)
        network.load_state_dict({"weight": torch.ones(1, 1), "bias": torch.zeros(1)})
        return network

    def build_optimizers(self):
        named = self.network.named_parameters()
        return {name: torch.optim.SGD([weights], lr=1) for name, weights in named}

    def training_step(self, batch):
        return self.minimize(*self.step(self, batch))


class Outputs(pl.Callback):
    def on_train_batch_end(self, trainer, module, outputs, *args):
        self.last = outputs


def mean(batch, y):
    return y.mean()


def fit(model, batches, **options):
    seen = Outputs()
    Trainer(max_epochs=1, callbacks=[seen], **QUIET, **options).fit(model, (x for x in batches))
    return model.network.weight.item(), model.network.bias.item(), seen.last


def test_terms_are_weighted_in_the_update_and_logged_unweighted():
    def step(model, x):
        terms = [Term("a", mean, 0.5), Term("b", mean, 2, logged=False), Term("off", None, 0)]
        yield Objective(x, model.network, terms, counts={"rows": len(x)})

    weight, bias, outputs = fit(Line(step), [X])
    assert (weight, bias) == (1 - 2.5 * 3, -2.5)
    assert (outputs["loss"], outputs["losses"], outputs["counts"]) == (7.5, {"a": 3}, {"rows": 3})


@pytest.mark.parametrize("summed", [False, True])
def test_uneven_accumulated_batches_make_the_whole_batchs_update(summed):
    def step(model, x):
        term = Term("a", lambda _, y: y.sum(), per=len) if summed else Term("a", mean)
        measure = lambda x, y: {"x": x.mean()}  # noqa: E731
        yield Objective(x, model.network, [term], size=len(x), measure=measure)

    weight, bias, outputs = fit(Line(step), [X[:2], X[2:]], accumulate_grad_batches=2)
    assert (weight, bias, outputs["losses"]["a"], outputs["means"]["x"]) == pytest.approx(
        (-2, -1, 3, 3)
    )


def test_each_objective_steps_its_own_optimizers_in_turn():
    def step(model, x):
        def double_bias():
            model.network.bias.data.mul_(2)

        yield Objective(x, model.network, [Term("a", mean)], optimizers=["bias"], then=double_bias)
        yield Objective(x, model.network, [Term("a", mean)], optimizers=["weight"])

    weight, bias, outputs = fit(Line(step), [X])
    assert (weight, bias) == (-2, -2)
    assert outputs["losses"] == {"a": (3 + 1) / 2}


def test_an_objective_with_no_weight_left_is_not_even_run():
    def step(model, x):
        yield Objective(x, None, [Term("a", mean, Schedule("0:0,5:1"))])

    weight, _, outputs = fit(Line(step), [X])
    assert (weight, "loss" in outputs) == (1, False)


def test_an_added_loss_takes_one_method_and_one_weight():
    class Pulled(Line):
        def pull_loss(self, batch, y):
            return self.network.bias.sum()

    model = Pulled(lambda model, x: [Objective(x, model.network, model.added_terms())])
    model.add_loss(model.pull_loss, "0:0.25,9:0")
    _, bias, outputs = fit(model, [X])
    assert (bias, list(outputs["losses"])) == (-0.25, ["pull"])
    with pytest.raises(UserError, match="already has lambda_pull"):
        model.add_loss(model.pull_loss, 1)


def test_a_weight_that_nothing_trains_is_refused():
    model = Line(None)
    model.spare = nn.Linear(1, 1)
    with pytest.raises(UserError, match=r"trains spare\.weight"):
        fit(model, [X])


def test_a_copy_draws_no_random_numbers_and_must_match_the_network():
    model, state = Line(None), torch.get_rng_state()
    copy = model.network_with({"weight": torch.full((1, 1), 2.0), "bias": torch.ones(1)})
    assert (copy(X[:1]).item(), copy.training) == (3, False)
    assert torch.equal(state, torch.get_rng_state())
    with pytest.raises(UserError, match="differ in patched"):
        model.network_with({**model.network.state_dict(), "patched": torch.ones(1)})
