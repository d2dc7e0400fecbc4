"""The counters inside Lightning's loops. `clock` builds on them."""

import pytorch_lightning as pl


def batches_begun(trainer: pl.Trainer) -> int:
    """Return the run's count of batches, with the one being trained."""
    return trainer.fit_loop.epoch_loop.batch_progress.total.ready


def batches_begun_in_epoch(trainer: pl.Trainer) -> int:
    """Return that count since the loader last started, which a stream's does only once."""
    return trainer.fit_loop.epoch_loop.batch_progress.current.ready


def batches_completed(trainer: pl.Trainer) -> int:
    return trainer.fit_loop.epoch_loop.batch_progress.total.completed


def is_loaders_last_batch(trainer: pl.Trainer) -> bool:
    return trainer.fit_loop.epoch_loop._num_ready_batches_reached()


def count_manual_step(trainer: pl.Trainer) -> None:
    """Advance a stock trainer's `global_step`, which does not see raw optimizers step."""
    trainer.fit_loop.epoch_loop.manual_optimization.optim_step_progress.increment_completed()
