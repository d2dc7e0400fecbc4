"""The trainer that every command uses."""

import math
from typing import Any

import pytorch_lightning as pl
import torch
from pytorch_lightning.accelerators import Accelerator
from pytorch_lightning.plugins.environments import LightningEnvironment
from pytorch_lightning.strategies import DDPStrategy, ModelParallelStrategy, Strategy

from leyden import ranks
from leyden.errors import LeydenError, require
from leyden.io import checkpoint, streams
from leyden.protocols import Streams
from leyden.ranks import launchers
from leyden.training import clock, cluster, logger_failures, replicas
from leyden.training.batch_statistics import SharedBatchStatistics
from leyden.training.checkpoint_io import AtomicCheckpointIO
from leyden.training.compiling import Compile, explaining_failure
from leyden.training.guards import RecurrentPrecision, Reseed, ShareBuffers, StopOnNonFinite
from leyden.training.internals import rank, strategies
from leyden.training.internals.trainer import Precision, RewiredTrainer, checkpoint_contents
from leyden.training.kernels import Kernels, UseKernels, chosen
from leyden.training.pipeline import PipelineStrategy
from leyden.training.sharded import ShardedStrategy
from leyden.training.updates import ManualUpdates


class Trainer(RewiredTrainer):
    """Lightning's trainer, with steps that count batches, safe checkpoints and clean stops.

    Args:
        accelerator: auto is cuda if there is one, else cpu.
        devices: How many devices, or which; on a CPU, how many processes.
        strategy: auto (DDP on several devices), sharded, pipeline, or one of Lightning's that does
            not spawn.
        precision: By default bf16-mixed on a GPU that has it, 16-mixed on an older one with
            tensor cores, and 32-true elsewhere.
        limit_train_batches: Use only this many batches of an epoch, or with a decimal point, this
            share of them.
        limit_val_batches: The same, of validation; 0 skips it.
        limit_test_batches: The same, of the test.
        limit_predict_batches: The same, of prediction.
        num_sanity_val_steps: Validation batches to try before training.
        enable_model_summary: Print a table of the layers.
        sync_batchnorm: Take batch norm's statistics over all replicas' batches, on GPUs or CPUs.
        compile: Train through `torch.compile`, which repays its start-up on a GPU.
        kernels: How a CPU multiplies a layer's matrices in training: as torch does (plain), by
            oneDNN, or in bf16. auto is the fastest that the processor has.
    """

    callbacks: list[pl.Callback]
    overfit_batches: int | float

    def __init__(
        self,
        *,
        accelerator: str | Accelerator = "auto",
        devices: list[int] | str | int = "auto",
        strategy: str | Strategy = "auto",
        precision: Precision | None = None,
        # In Lightning's own hints, `float` can come first, depending on what was imported before:
        # `typing` caches a union whatever its order. One batch would then be read as 1.0, or all.
        limit_train_batches: int | float | None = None,
        limit_val_batches: int | float | None = None,
        limit_test_batches: int | float | None = None,
        limit_predict_batches: int | float | None = None,
        num_sanity_val_steps: int | None = 1,
        enable_model_summary: bool | None = False,
        sync_batchnorm: bool = False,
        compile: bool = False,
        kernels: Kernels = "auto",
        **kwargs: Any,
    ) -> None:
        plugins = cluster.listed(kwargs.get("plugins"))
        own = cluster.environment_among([*plugins, getattr(strategy, "cluster_environment", None)])
        # With Lightning's own environment, the user has asked to start the ranks themselves.
        started = None if isinstance(own, LightningEnvironment) else launchers.started()
        if own is None and (found := cluster.environment(started)):
            kwargs["plugins"] = [*plugins, found]
        if started and devices == "auto" and kwargs.get("num_nodes", 1) in (1, started.nodes):
            devices, kwargs["num_nodes"] = started.processes // started.nodes, started.nodes
        if accelerator == "auto" and not torch.cuda.is_available():
            accelerator = "cpu"  # Apple's GPU can neither be distributed nor resume exactly
        if strategy == "sharded" or strategies.only_shards(strategy):
            strategy = ShardedStrategy()
        if strategy == "pipeline":
            strategy = PipelineStrategy()
        divided = isinstance(strategy, ModelParallelStrategy | PipelineStrategy)
        require(
            not (compile and divided),
            "--trainer.compile does not work on a sharded or pipelined model; set it to false.",
        )
        if precision is None and not any(isinstance(x, pl.plugins.Precision) for x in plugins):
            precision = default_precision(accelerator)
            if precision == "16-mixed" and divided:
                precision = "32-true"  # Lightning cannot scale a divided model's loss
        super().__init__(
            accelerator=accelerator,
            devices=devices,
            strategy=strategy,
            precision=precision,
            limit_train_batches=limit_train_batches,
            limit_val_batches=limit_val_batches,
            limit_test_batches=limit_test_batches,
            limit_predict_batches=limit_predict_batches,
            num_sanity_val_steps=num_sanity_val_steps,
            enable_model_summary=enable_model_summary,
            **kwargs,
        )
        if started:
            cluster.require_matches(started, self.num_devices, self.num_nodes)
        rank.set_rank(self.global_rank)  # on one device, Lightning would keep a stray RANK
        self.rewire()
        self.callbacks[:0] = [Reseed(), StopOnNonFinite(), ShareBuffers(), RecurrentPrecision()]
        self.callbacks[:0] = [SharedBatchStatistics()] if sync_batchnorm else []
        self.callbacks[:0] = [Compile()] if compile else []
        on_cpu = self.strategy.root_device.type == "cpu"
        self.kernels = chosen(kernels, on_cpu and self.precision == "32-true" and not compile)
        self.callbacks[:0] = [UseKernels(self.kernels)] if self.kernels != "plain" else []
        self._adapt_strategy()
        # Lightning refuses its own two settings under manual optimisation, so `fit` hides them.
        self.batches_per_update = self.accumulate_grad_batches
        self.clip_limit = self.gradient_clip_val
        require(
            self.batches_per_update >= 1, "--trainer.accumulate_grad_batches must be 1 or more."
        )
        require(
            self.max_steps != 0, "--trainer.max_steps must be at least 1; `check` trains nothing."
        )
        require(self.max_epochs != 0, "--trainer.max_epochs must be at least 1.")
        require(
            self.val_check_interval != 0,
            "--trainer.val_check_interval must be above 0. To skip validation, give "
            "--trainer.limit_val_batches 0.",
        )
        require(
            (self.clip_limit or 0) >= 0,
            "--trainer.gradient_clip_val must not be negative; 0 or null turns clipping off.",
        )
        self.run_record: dict[str, Any] = {}
        self.keeps_predictions = False  # a task may spare the work of finding each test item's

    def _adapt_strategy(self) -> None:
        strategy = self.strategy
        if not strategies.has_checkpoint_io(strategy):
            strategy.checkpoint_io = AtomicCheckpointIO()
        if isinstance(strategy, DDPStrategy):
            # Needed when a loss leaves layers out. It also fixes the order in which gradients
            # are summed, which otherwise changes after the first step of each process.
            strategies.find_unused_parameters(strategy)
        require(
            not strategies.spawns_ranks(strategy),
            "--trainer.strategy: spawned and forked ranks are not supported; use auto or ddp.",
        )
        if strategies.reruns_the_script(strategy) or isinstance(strategy, ShardedStrategy):
            self.use_own_launcher()

    def fit(self, model: pl.LightningModule, *args: Any, **kwargs: Any) -> None:
        """Train a model; the arguments are Lightning's."""
        manual = isinstance(getattr(model, "updates", None), ManualUpdates)
        self.accumulate_grad_batches = 1 if manual else self.batches_per_update
        self.gradient_clip_val = None if manual else self.clip_limit
        for data in (*args, *kwargs.values()):
            if isinstance(data, Streams) and self.steps_per_epoch is None:
                self.follow_stream(self._steps_in_a_pass(data))
        logger_failures.forgive(self.loggers)
        with explaining_failure(), streams.expendable("stdout"), streams.expendable("stderr"):
            super().fit(model, *args, **kwargs)

    def _steps_in_a_pass(self, data: Streams) -> int:
        require(
            not self.overfit_batches,
            "--trainer.overfit_batches does not apply to this data; train on a few lines instead.",
        )
        steps = math.ceil(data.batches_per_epoch() / replicas.count(self))
        limit = self.limit_train_batches
        require(limit, "--trainer.limit_train_batches 0 leaves nothing to train on.")
        return min(steps, limit) if isinstance(limit, int) else max(1, int(steps * limit))

    @property
    def estimated_stepping_batches(self) -> int | float:
        """The number of updates in the run."""
        updates = super().estimated_stepping_batches
        if self.max_steps < 0:
            return updates
        return min(updates, math.ceil(self.max_steps / clock.accumulation(self)))

    def save_checkpoint(
        self, filepath: Any, weights_only: bool | None = None, storage_options: Any = None
    ) -> None:
        """Write a self-contained checkpoint. Every rank must call it, and all fail together."""
        contents = checkpoint_contents(self, bool(weights_only))
        checkpoint.stamp(contents, self.lightning_module, self.datamodule, self.run_record)  # type: ignore[attr-defined]
        contents[checkpoint.RECORD]["world_size"] = self.world_size
        contents[checkpoint.RECORD]["replicas"] = replicas.place(self).replicas
        logger_failures.forgive(self.loggers)
        for logger in self.loggers:
            if hasattr(logger, "sync"):  # metrics.csv should never be behind the checkpoint
                logger.sync()
        failure = None
        try:
            self.strategy.save_checkpoint(contents, filepath, storage_options=storage_options)
        except OSError as error:
            failure = (
                f"{filepath} could not be written: {error.strerror}. Earlier checkpoints are whole."
            )
        if failures := [message for message in ranks.gather(failure) if message]:
            raise LeydenError(failures[0])
        for logger in self.loggers:  # last, since one may wait on a server
            logger.save()


def default_precision(accelerator: str | Accelerator) -> Precision:
    """Return the fastest precision that is safe on the hardware. Most CPUs emulate bf16 slowly."""
    if accelerator not in ("auto", "gpu", "cuda") or not torch.cuda.is_available():
        return "32-true"
    generation, _ = torch.cuda.get_device_capability()
    return "bf16-mixed" if generation >= 8 else "16-mixed" if generation == 7 else "32-true"
