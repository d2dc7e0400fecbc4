"""Many commands on one set of ranks, since starting a rank takes longer than a tiny run does."""

import json
import os
import sys
from pathlib import Path

import pytorch_lightning as pl
import torch
import torch.nn.functional as F

from leyden.cli import main
from leyden.training import sharding
from tests import harness


def run_all(ranks, commands, env=None):
    """Run the commands in turn, until one fails, and return each rank's result."""
    commands = [[*map(str, command), f"--trainer.devices={ranks}"] for command in commands]
    shared = {"MASTER_PORT": harness.free_port(), "PYTHONPATH": harness.CHECKOUT, **(env or {})}
    program = [sys.executable, "-m", __name__]
    jobs = [
        harness.Job(json.dumps(commands), program=program, env={**shared, "LOCAL_RANK": rank})
        for rank in range(ranks)
    ]
    return [job.result() for job in jobs]


class Gradients(pl.Callback):
    """Saves, for each rank, the first update's gradients and how much the rank holds at the end."""

    first = None

    def on_before_optimizer_step(self, trainer, module, optimizer):
        self.optimizer = optimizer
        if self.first is None:
            trained = [(name, x) for name, x in module.named_parameters() if x.grad is not None]
            self.first = {name: sharding.gathered(x.grad).clone() for name, x in trained}

    def on_train_end(self, trainer, module):
        sharding.reshard(module)
        state = [x for each in self.optimizer.state.values() for x in each.values()]
        held = {
            name: sum(sharding.local(x).numel() for x in tensors)
            for name, tensors in (("weights", module.parameters()), ("state", state))
        }
        path = Path(trainer.default_root_dir, f"rank{trainer.global_rank}.pt")
        torch.save({"gradients": self.first, **held}, path)


class Dropout(pl.Callback):
    """Gives a network dropout after each batch norm."""

    def setup(self, trainer, module, stage):
        for layer in module.modules():
            if isinstance(layer, torch.nn.BatchNorm2d):
                layer.register_forward_hook(lambda m, _, x: F.dropout(x, 0.1, m.training))


if __name__ == "__main__":
    environment = dict(os.environ)
    for command in json.loads(sys.argv[1]):
        if status := main(command):
            sys.exit(status)
        torch.distributed.barrier()  # the next command may read what rank 0 is still writing
        os.environ.update(environment)
