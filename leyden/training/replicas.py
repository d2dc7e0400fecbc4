"""Which ranks get different batches: all of them, but for the stages of one pipeline."""

from typing import NamedTuple

import pytorch_lightning as pl
import torch.distributed as dist

from leyden.training.pipeline import PipelineStrategy


class Place(NamedTuple):
    """Where a rank stands among the copies of the model.

    Attributes:
        leads: It counts its replica's examples, which the other stages also see.
    """

    replica: int
    replicas: int
    leads: bool


def place(trainer: pl.Trainer) -> Place:
    """Return this rank's place, once the ranks have met."""
    stages = stages_of(trainer)
    replica, stage = divmod(trainer.global_rank, stages)
    return Place(replica, trainer.world_size // stages, stage == 0)


def count(trainer: pl.Trainer) -> int:
    """Return the number of replicas. Unlike `place`, it knows before the ranks have met."""
    return trainer.num_nodes * trainer.num_devices // stages_of(trainer)


def stages_of(trainer: pl.Trainer) -> int:
    """Return the number of ranks that share each batch."""
    return trainer.strategy.stages if isinstance(trainer.strategy, PipelineStrategy) else 1


def peers(trainer: pl.Trainer) -> dist.ProcessGroup | None:
    """Return the group of ranks that run the same layers as this one; None is all of them."""
    return trainer.strategy.peers if isinstance(trainer.strategy, PipelineStrategy) else None
