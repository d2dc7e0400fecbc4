"""A stream's epochs, against Lightning's own over a loader of the same length."""

import pytest
import pytorch_lightning as pl
import torch

from leyden.training.trainer import Trainer
from tests import harness, plugins
from tests.harness import run

QUIET = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*(many workers|LeafSpec)")


class Diarist(plugins.Regression):
    """Notes each hook with the epoch, the step, the learning rate and a mean over the epoch."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def note(self, hook, *more):
        rate = self.trainer.optimizers[0].param_groups[0]["lr"]
        self.seen.append((hook, self.current_epoch, self.global_step, rate, *more))

    def training_step(self, batch):
        self.log("step_number", float(self.global_step), on_step=False, on_epoch=True)
        return super().training_step(batch)

    def on_train_epoch_start(self):
        self.note("start")

    def on_validation_epoch_end(self):
        self.seen.append(("validated", self.current_epoch, self.global_step))

    def on_train_epoch_end(self):
        self.note("end", float(self.trainer.callback_metrics["step_number"]))

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), lr=0.01)
        return [optimizer], [torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.5)]


@pytest.mark.parametrize("limit", [{"max_epochs": 3}, {"max_steps": 12}], ids=str)
def test_the_hooks_of_a_stream_are_called_as_lightning_calls_them(limit):
    ours, theirs = Diarist(), Diarist()
    Trainer(**limit, **QUIET, num_sanity_val_steps=0).fit(ours, plugins.Points())
    pl.Trainer(**limit, **QUIET, num_sanity_val_steps=0).fit(theirs, plugins.PlainPoints())
    assert [x[1] for x in ours.seen if x[0] == "start"] == [0, 1, 2]
    # Leyden also scores the last weights of a pass that is cut short.
    assert [x for x in ours.seen if x != ("validated", 2, 12)] == theirs.seen
    assert ours.current_epoch == (3 if "max_epochs" in limit else 2)


class Annealed(plugins.Regression):
    """Its hooks change a buffer, plain attributes and what is frozen, and draw random numbers."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.register_buffer("calls", torch.zeros(2))

    def on_train_epoch_start(self):
        self.calls[0] += 1
        self.weight *= 0.5 + torch.rand(()).item()
        self.net[1].p = 0.1 * self.current_epoch
        self.net[0].requires_grad_(self.current_epoch != 1)

    def training_step(self, batch):
        loss = super().training_step(batch)
        self.log("train/mean", loss, on_step=False, on_epoch=True)
        return loss

    def on_train_epoch_end(self):
        self.calls[1] += 1


def test_resuming_is_exact_inside_an_epoch_and_between_two():
    settings = [f"--model={__name__}.Annealed", *plugins.REGRESSION[1:], *harness.FAULTS]
    fit = ["fit", *settings, "--trainer.max_steps=15", "--checkpoint.every_n_steps=1"]
    run(*fit, "--run_dir=whole").succeeded()
    for step in (3, 6, 8, 11, 15):
        assert run(*fit, "--run_dir=run", env={"FAULT": f"crash:{step}:0"}).status == 1
    run(*fit, "--run_dir=run").succeeded()
    harness.assert_same_run("run", "whole")
    assert harness.load("run")["state_dict"]["calls"].tolist() == [3, 3]
    assert [row["step"] for row in harness.metrics("run") if "train/mean" in row] == [5, 10, 15]
