"""Where a run stands. One step is one batch, however many optimizers it moves."""

import math

import pytorch_lightning as pl

from leyden.config.schedule import Schedule
from leyden.training.internals import progress


def total_steps(trainer: pl.Trainer) -> int | None:
    """Return the length of the run in batches, if it has one."""
    limits: list[float] = [trainer.max_steps] if trainer.max_steps >= 0 else []
    if trainer.max_epochs is not None and trainer.max_epochs > 0:
        limits.append(trainer.max_epochs * trainer.num_training_batches)
    total = min(limits, default=math.inf)
    return None if total == math.inf else int(total)


def steps_per_epoch(trainer: pl.Trainer) -> int:
    """Return the batches in one pass over the data; for a loader of no length, a huge number."""
    stream = getattr(trainer, "steps_per_epoch", None)
    return stream or int(min(trainer.num_training_batches, 2**62))


def current_step(trainer: pl.Trainer) -> int:
    """Return the number of batches before the one being trained, under any trainer."""
    return progress.batches_begun(trainer) - 1


def scheduled(weight: float | Schedule, trainer: pl.Trainer) -> float:
    """Return a weight's value for the batch being trained."""
    if isinstance(weight, Schedule):
        return weight.at(trainer.global_step, total_steps(trainer))
    return weight


def is_last_step(trainer: pl.Trainer) -> bool:
    """Whether the batch that has just been trained ends the run."""
    stopping = trainer.should_stop and trainer.global_step >= (trainer.min_steps or 0)
    return stopping or trainer.global_step == total_steps(trainer)


def log_interval(trainer: pl.Trainer) -> int:
    """Return the number of batches between rows of metrics; 0 if there are none."""
    return int(trainer.log_every_n_steps)  # type: ignore[attr-defined]


def is_log_step(trainer: pl.Trainer) -> bool:
    """Whether the batch that has just been trained gets a row of metrics."""
    interval = log_interval(trainer)
    return interval > 0 and (trainer.global_step % interval == 0 or is_last_step(trainer))


def accumulation(trainer: pl.Trainer) -> int:
    """Return the number of batches in one update."""
    return int(getattr(trainer, "batches_per_update", trainer.accumulate_grad_batches))


def last_phase_start(module: pl.LightningModule) -> int:
    """Return the steps before the last phase, for a module that trains its parts in turn."""
    return int(getattr(module, "last_phase_start", 0))


def completes_update(trainer: pl.Trainer) -> bool:
    """Whether the current batch is the last of those that are accumulated into one update."""
    full = progress.batches_begun_in_epoch(trainer) % accumulation(trainer) == 0
    return full or ends_run(trainer) or progress.is_loaders_last_batch(trainer)


def ends_run(trainer: pl.Trainer) -> bool:
    """Whether the current batch is the last that `max_steps` allows."""
    return progress.batches_begun(trainer) == trainer.max_steps
