"""Tasks and callbacks from outside Leyden, as a user would write them."""

import pytorch_lightning as pl
import torch
import torchmetrics
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

from leyden.datamodules.base import DataModule, EvaluationSet
from leyden.datamodules.stream import ShuffledRows
from leyden.statistics.items import Example, Items, ratio
from leyden.testing import probes
from leyden.training import sharding


def points(count, seed):
    x = torch.randn(count, 4, generator=torch.Generator().manual_seed(seed))
    return x, x @ torch.tensor([[1.0], [-2.0], [0.5], [3.0]])


class Regression(pl.LightningModule):
    """Plain Lightning, with automatic optimisation and a scheduler."""

    def __init__(
        self, lr: float = 0.05, dropout: float = 0.1, val_losses: list[float] | None = None
    ):
        super().__init__()
        self.save_hyperparameters()
        self.net = nn.Sequential(nn.Linear(4, 16), nn.Dropout(dropout), nn.Linear(16, 1))
        self.weight = 1.0

    def training_step(self, batch):
        return self.weight * nn.functional.mse_loss(self.net(batch[0]), batch[1])

    def validation_step(self, batch):
        loss = nn.functional.mse_loss(self.net(batch[0]), batch[1])
        if self.hparams.val_losses:  # scripted, a value per step
            loss = self.hparams.val_losses[self.global_step - 1]
        self.log("val/loss", loss)
        self.log("val/gain", -loss)

    def configure_optimizers(self):
        optimizer = torch.optim.Adam(self.parameters(), lr=self.hparams.lr)
        scheduler = torch.optim.lr_scheduler.ExponentialLR(optimizer, 0.99)
        return [optimizer], [{"scheduler": scheduler, "interval": "step"}]

    def predict(self, inputs):
        rows = torch.tensor([[float(x) for x in line.split()] for line in inputs])
        return [{"y": y} for y in self.net(rows.view(-1, 4))[:, 0].tolist()]


class Forgetful(Regression):
    """Keeps a running value outside its checkpoints, and so resumes wrongly."""

    def training_step(self, batch):
        self.weight *= 0.9
        return super().training_step(batch)


class Wordy(Regression):
    """Predicts blocks of lines."""

    def predict(self, inputs):
        return [f"y\n{output['y']}\n" for output in super().predict(inputs)]


class PlainPoints(pl.LightningDataModule):
    def train_dataloader(self):
        return DataLoader(TensorDataset(*points(40, 0)), batch_size=8, shuffle=True)

    def val_dataloader(self):
        return DataLoader(TensorDataset(*points(16, 1)), batch_size=8)


class Jittered(ShuffledRows):
    def __getitem__(self, number):
        x, y = super().__getitem__(number)
        return x + 0.01 * torch.randn_like(x), y


class Points(DataModule):
    """On Leyden's base, with augmentation that draws from the global generator."""

    def train_batches(self, seed):
        return Jittered(*points(40, 0), batch_size=8, seed=seed)

    def evaluation_sets(self, split):
        return [EvaluationSet([points(16, 1)], points(16, 1))]


class Fault(probes.Fault):
    """Under a name outside Leyden, which resuming must be allowed to import."""


class Witness(probes.Witness):
    """Likewise."""


REGRESSION = [
    "--model=tests.plugins.Regression",
    "--data=tests.plugins.Points",
    "--trainer.max_steps=12",
    "--trainer.val_check_interval=4",
    "--trainer.log_every_n_steps=2",
    "--checkpoint.every_n_steps=3",
    "--checkpoint.monitor=val/loss",
]


class Awkward(Regression):
    """Builds its layers late, has batch statistics, and augments on the device."""

    def __init__(self, plateau: bool = False, loose: bool = False):
        pl.LightningModule.__init__(self)
        self.hparams.val_losses, self.weight = None, 1.0
        self.plateau, self.loose = plateau, loose

    def configure_model(self):
        if not hasattr(self, "net"):
            self.net = nn.Sequential(nn.Linear(4, 16), nn.BatchNorm1d(16), nn.Linear(16, 1))
            sharding.shard(self, self.net, [self.net[0]])
        if self.loose:
            self.spare = nn.Linear(1, 1)

    def on_after_batch_transfer(self, batch, dataloader_idx):
        x, y = batch
        return (x + 0.1 * torch.randn_like(x) if self.trainer.training else x), y

    def configure_optimizers(self):
        optimizer = torch.optim.SGD(self.parameters(), lr=0.01)
        scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(optimizer, "max", 0.5, patience=0)
        plateau = {
            "scheduler": scheduler,
            "monitor": "val/loss",
            "interval": "step",
            "frequency": 4,
        }
        return [optimizer], [plateau] if self.plateau else []


AWKWARD = ["--model=tests.plugins.Awkward", *REGRESSION[1:]]


class Logging(Regression):
    """Logs from its validation step in each of Lightning's ways, with no thought of ranks."""

    def __init__(self, **kwargs):
        super().__init__(**kwargs)
        self.rows = torchmetrics.SumMetric()

    def validation_step(self, batch, batch_idx, dataloader_idx):
        y = batch[1][:, 0]
        self.log("val/mean", y.mean())
        self.log("val/synced", y.mean(), sync_dist=True)
        self.log("val/sum", y.sum(), reduce_fx="sum")
        if len(y) == 1:  # which only some ranks ever see
            self.log("val/lone", y[0])
        if dataloader_idx == 0:
            self.rows.update(len(y))
            self.log("val/rows", self.rows)


class UnevenPoints(Points):
    def evaluation_sets(self, split):
        x, y = points(13, 1)
        batches = list(zip(x.split(3), y.split(3), strict=True))
        return [EvaluationSet(each, (x[:0], y[:0])) for each in (batches, batches[:1])]


class UnevenPlainPoints(PlainPoints):
    def val_dataloader(self):
        x, y = points(13, 1)
        return [DataLoader(TensorDataset(x[:n], y[:n]), batch_size=3) for n in (13, 3)]


def sizing(data, choices):
    """A rule of a plugin's own."""
    batches = data.batches_per_epoch()
    steps = choices.choose("trainer.max_steps", 2 * batches, f"two passes of {batches} batches")
    choices.choose("trainer.val_check_interval", max(1, steps // 2), "two validations")
    choices.choose("model.lr", 0.01 * batches, "a hundredth for each batch")


class Judged(Regression):
    """Logs a baseline, and has no other say in its verdict."""

    def validation_step(self, batch):
        super().validation_step(batch)
        self.log("val/baseline/loss", batch[1].var(correction=0))


class Itemised(Regression):
    """Gives each test point's error."""

    def test_step(self, batch):
        self.points = [x.flatten(1).tolist() for x in (*batch, self.net(batch[0]))]
        self.log("test/loss", nn.functional.mse_loss(self.net(batch[0]), batch[1]))

    def scored_items(self):
        rows = list(zip(*self.points, strict=True))
        errors = ratio([(true - said) ** 2 for _, (true,), (said,) in rows])
        return [Items("points", [Example(*map(str, row)) for row in rows], {"loss": errors})]


ITEMISED = ["--model=tests.plugins.Itemised", *REGRESSION[1:]]
