"""`fit`: start or resume a run in its folder."""

import logging
import shlex
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pytorch_lightning as pl
from pytorch_lightning.loggers import Logger

from leyden import callbacks, ranks
from leyden.cli import display, failures, known_plugins, out_of_memory, recovery, report, resuming
from leyden.cli.fine_tuning import load_starting_weights
from leyden.cli.parser import CLI
from leyden.cli.summary import Summary
from leyden.config import yaml_reader
from leyden.errors import LeydenError, UserError, require
from leyden.io import files, ownership, streams
from leyden.io.experiment_folder import ExperimentFolder
from leyden.io.migrations import PINNED
from leyden.io.passwords import without_loggers_secrets
from leyden.io.run_folder import RunFolder
from leyden.loggers.metrics_csv import MetricsCSV
from leyden.loggers.wandb_run import WandbRun
from leyden.protocols import HasChecksums, KeepsHistory, Streams
from leyden.reports import exhibit_html
from leyden.training import replicas
from leyden.training.guards import NonFinite
from leyden.training.trainer import Trainer

log = logging.getLogger(__name__)


@streams.expendable("stdout")
@streams.expendable("stderr")
def run(cli: CLI) -> Path:
    """Train, unless the run has already finished, and return its folder."""
    resumed = cli.start.saved if cli.start.resumes else None
    raised = resuming.extensions(cli, resumed) if resumed else {}
    named = RunFolder(cli.config.run_dir.expanduser()) if cli.config.run_dir else None
    require(
        cli.config.seeds is None and not (named and ExperimentFolder(named.path).exists()),
        "leyden.fit makes one run. For several seeds, call it with each as seed_everything and "
        "with a run_dir of its own, or use the command with --seeds.",
    )
    in_place = cli.start.in_place
    for line in () if resumed else display.choices(cli.choices):
        log.info("%s", line)
    cli.build()
    checksums = cli.datamodule.checksums() if isinstance(cli.datamodule, HasChecksums) else {}
    if resumed:
        resuming.require_same_data(resumed, checksums)
    loading = load_starting_weights(cli)
    earlier = named.read_summary() if named and in_place else {}
    finished = (
        resumed and earlier.get("status") == "finished" and earlier.get("step") == resumed.step
    )
    if named and finished and not raised and recovery.is_whole(named, earlier):
        log.info("This run has finished. A larger --trainer.max_steps would extend it.")
        if ranks.is_first_process():
            if not ownership.holds_something(named.metrics):
                log.warning("%s is missing or blank.", named.metrics)
            if not named.report.exists():  # killed just before it, or from an earlier release
                report.write_for(named)
            display.closing_summary(named, earlier, cli.model)
        return named.path

    if isinstance(cli.datamodule, Streams):
        cli.datamodule.batches_per_epoch()  # meets faults in the data before a folder is made
    record: dict[str, Any] = {
        "config": without_loggers_secrets(cli.resolved()),
        "checksums": checksums,
        "path_settings": cli.path_settings,
        "choices": [choice.stored() for choice in cli.choices],
    }
    if held_out := getattr(cli.datamodule, "held_out_record", None):
        record["held_out"] = held_out.now
    if resumed:
        origin = resumed.record.get("resumed_from") if in_place else str(resumed.path.resolve())
        record["resumed_from"], record[PINNED] = origin, resumed.record.get(PINNED, {})
        stored = resumed.record.get("choices", ())  # with any that a flag has only repeated
        record["choices"] = [choice for choice in stored if choice["setting"] not in raised]
        record["config"]["init_from"] = resumed.record["config"].get("init_from")
        require(
            in_place or resumed.step != cli.config.trainer.max_steps,
            f"{resumed.path} is from the last step of its run. Raise --trainer.max_steps to "
            "extend it, or fine-tune it with --init_from.",
        )
    elif named:
        resuming.warn_if_unlike_other_seeds(cli, named)
    with ExitStack() as stack:
        folder = _open_folder(cli, named, stack, resumed.step if resumed and in_place else None)
        _train(cli, folder, record, Summary(folder, checksums, earlier), raised, loading)
    return folder.path


def parent_of_runs(root: str | Path | None, recipe: str) -> Path:
    """Return where a recipe's runs go, if no `--run_dir` names a place."""
    return Path(root or "runs") / recipe


def _open_folder(
    cli: CLI, named: RunFolder | None, stack: ExitStack, step: int | None
) -> RunFolder:
    """Return the folder, locked. Only rank 0 writes, so the others need not learn its name."""
    name = cli.request.recipe or type(cli.model).__name__.lower()
    parent = parent_of_runs(cli.config.trainer.default_root_dir, name)
    if cli.config.trainer.fast_dev_run:  # a trial must leave nothing behind
        return RunFolder(Path(stack.enter_context(TemporaryDirectory())))
    if not ranks.is_first_process():
        return named or RunFolder(parent)
    folder = named or RunFolder.create(parent)
    ownership.require_folder(folder.path, "--run_dir")
    stack.enter_context(folder.locked())
    saved = cli.start.saved
    # Another process may have trained here between the first look and the lock.
    require(
        saved.is_current() if saved and step is not None else not folder.last.exists(),
        f"Another process has just trained in {folder.path}. Repeat the command.",
    )
    if step is None:
        recovery.prepare_to_start(folder)
    else:
        recovery.prepare_to_resume(folder)
    return folder


def _train(
    cli: CLI,
    folder: RunFolder,
    record: dict[str, Any],
    summary: Summary,
    raised: dict[str, Any],
    loading: list[pl.Callback],
) -> None:
    resumed = cli.start.saved if cli.start.resumes else None
    step = resumed.step if resumed else 0
    saver, throughput = cli.config_init["checkpoint"], callbacks.Throughput()
    history = [callbacks.History()] if isinstance(cli.model, KeepsHistory) else []
    trainer = _make_trainer(cli, folder, [*loading, callbacks.RunningLoss(), *history, throughput])
    trainer.run_record = record
    saved_before = step if folder.last.exists() else 0  # the checkpoint may be another run's
    first = ranks.is_first_process()
    if first:
        trainer.callbacks.insert(0, _NoteSaves(summary, saver, step))
        summary.write("running", trainer, saver.best, saved_before)
        files.write_text(folder.config, yaml_reader.dump(record["config"]))
        if not cli.config.trainer.fast_dev_run:
            known_plugins.remember(folder, cli.request.allowed_imports())
        log.info("Run folder: %s", folder.path)
    if resumed:
        resuming.announce(resumed, raised, replicas.count(trainer))
    tracked = _start_logging(cli, trainer, folder, step)
    summary.watch(raised, step, throughput, tracked)

    status = "failed"
    try:
        with failures.as_messages(), out_of_memory.explained(cli.resolved):
            start = resumed.path if resumed else None
            trainer.fit(cli.model, datamodule=cli.datamodule, ckpt_path=start)
        status = "finished"
    except LeydenError as error:
        status = "interrupted" if error.exit_status > 128 else status
        if folder.last.exists() and not isinstance(error, UserError):
            error.args = (f"{error} {_how_to_continue(error, folder)}",)
        raise
    finally:
        if first:
            saved_step = max(saved_before, saver.saved_step) if folder.last.exists() else 0
            summary.close(status, trainer, saver.best, saved_step)
            report.write_for(folder, record["config"])
        if tracked is not None:  # last, since an upload can outlast a scheduler's patience
            tracked.finish(saver.best, folder.read_summary(), failed=status != "finished")
    if first and not cli.config.trainer.fast_dev_run:
        display.closing_summary(folder, folder.read_summary(), cli.model)


def _make_trainer(cli: CLI, folder: RunFolder, leading: list[pl.Callback]) -> Trainer:
    require(
        cli.config.trainer.enable_checkpointing is not False,
        "--trainer.enable_checkpointing false would leave the run with no model. To save less "
        "often, raise --checkpoint.every_n_steps.",
    )
    chosen = [*leading, *cli.section_callbacks(), _RequireSameStep()]
    return cli.make_trainer(chosen, default_root_dir=folder.path, logger=False)


def _start_logging(cli: CLI, trainer: Trainer, folder: RunFolder, step: int) -> WandbRun | None:
    """Give the trainer `metrics.csv`, the user's loggers and, on rank 0, W&B."""
    own, settings = cli.config_init["trainer"]["logger"], cli.config_init["wandb"]
    loggers: list[Logger] = [MetricsCSV(folder.metrics, step)]
    loggers += [] if isinstance(own, bool | None) else own if isinstance(own, list) else [own]
    tracked = None
    if ranks.is_first_process() and own is not False and not cli.config.trainer.fast_dev_run:
        tracked = WandbRun.open(settings, folder, trainer.run_record)
    trainer.loggers = [*loggers, tracked.logger] if tracked else loggers
    if tracked and tracked.shows_data:
        trainer.callbacks.append(
            callbacks.ShowExhibits(partial(tracked.show, draw=exhibit_html.standalone_page))
        )
    if settings.log_model and not tracked:
        log.warning("W&B is off, so --wandb.log_model logs nothing.")
    return tracked


def _how_to_continue(error: LeydenError, folder: RunFolder) -> str:
    if isinstance(error, NonFinite):
        return (
            f"{folder.last} holds the last good weights. Try a lower learning rate or gradient "
            f"clipping, in a new run with --init_from {shlex.quote(str(folder.last))}."
        )
    place = (ExperimentFolder.around(folder) or folder).path
    same_folder = f"repeat the command with --run_dir {shlex.quote(str(place))}."
    if isinstance(error, out_of_memory.OutOfMemory):  # a run cannot change its batches
        return (
            f"That takes a new run, which --init_from {shlex.quote(str(folder.last))} starts from "
            f"these weights. To resume with more free memory, {same_folder}"
        )
    return f"To resume, {same_folder}"


class _NoteSaves(pl.Callback):
    """Keeps the summary's step current, which tells a lost `last.ckpt` from one never written."""

    def __init__(self, summary: Summary, saver: callbacks.Checkpoints, step: int) -> None:
        self._summary, self._saver, self._step = summary, saver, step

    def on_train_batch_start(self, trainer: Any, *args: Any) -> None:
        if self._saver.saved_step > self._step:
            self._step = self._saver.saved_step
            with suppress(OSError):  # a full disk is for the next save to report
                self._summary.write("running", trainer, self._saver.best, self._step)


class _RequireSameStep(pl.Callback):
    """Ranks that cannot all see the run folder would otherwise drift apart in silence."""

    def on_train_start(self, trainer: Any, pl_module: pl.LightningModule) -> None:
        steps = ranks.gather(trainer.global_step)
        require(
            len(set(steps)) == 1,
            f"The processes start from different steps, {steps}. Give them one --run_dir on a "
            "filesystem that they share.",
        )
        sizes = ranks.gather(sum(p.numel() for p in pl_module.parameters()))
        millions = sum(sizes[: replicas.stages_of(trainer)]) / 1e6
        log.info(
            "Training %.2fM parameters on %d x %s, in %s.",
            millions,
            trainer.world_size,
            pl_module.device.type,
            trainer.precision if trainer.kernels == "plain" else f"{trainer.kernels} kernels",
        )
