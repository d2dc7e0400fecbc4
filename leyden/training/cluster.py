"""Telling Lightning what torchrun or SLURM has started, which must be what the trainer is told."""

import os
import signal
from collections.abc import Iterable
from typing import Any

from pytorch_lightning.plugins.environments import (
    ClusterEnvironment,
    LightningEnvironment,
    SLURMEnvironment,
)

from leyden.errors import require
from leyden.ranks import launchers
from leyden.ranks.launchers import Started


class SlurmStep(SLURMEnvironment):
    """The tasks of one `srun`. Lightning's class reads the whole job's nodes and layout."""

    def __init__(self, step: Started) -> None:  # Lightning's would refuse a plain --ntasks
        self.auto_requeue, self.requeue_signal = True, signal.SIGUSR1
        self._step = step

    @property
    def main_address(self) -> str:
        nodes = os.environ.get("SLURM_STEP_NODELIST", os.environ.get("SLURM_NODELIST", "127.0.0.1"))
        return os.environ.setdefault("MASTER_ADDR", self.resolve_root_node_address(nodes))

    @property
    def main_port(self) -> int:
        """One for each step, since a job may run several on a node at once."""
        job, step = (int(os.environ.get(f"SLURM_{each}_ID", 0)) for each in ("JOB", "STEP"))
        return int(os.environ.setdefault("MASTER_PORT", str(15000 + (job + 997 * step) % 10000)))

    def world_size(self) -> int:
        return self._step.processes

    def validate_settings(self, num_devices: int, num_nodes: int) -> None:
        """`require_matches` has done so."""


class SlurmScript(LightningEnvironment):
    """A batch script that asked for no tasks. It starts its own ranks, and can be requeued."""

    def __init__(self) -> None:
        super().__init__()
        self.auto_requeue, self.requeue_signal = True, signal.SIGUSR1


def listed(plugins: Any) -> list[Any]:
    """Return the trainer's `plugins`, which may be none, one or several, as a new list."""
    return [*plugins] if isinstance(plugins, Iterable) else [] if plugins is None else [plugins]


def environment_among(plugins: Iterable[Any]) -> ClusterEnvironment | None:
    return next((each for each in plugins if isinstance(each, ClusterEnvironment)), None)


def take_rank_from(plugins: Any) -> None:
    """Let a cluster environment of the user's own name the rank, before there is a trainer."""
    own = environment_among(listed(plugins))
    if own and not isinstance(own, LightningEnvironment | SLURMEnvironment):
        os.environ[launchers.GIVEN_RANK] = str(own.global_rank())


def environment(started: Started | None) -> ClusterEnvironment | None:
    """Return the environment for a process under SLURM. Elsewhere Lightning chooses rightly."""
    if started:
        return SlurmStep(started) if started.launcher == "SLURM" else None
    if launchers.is_slurm_task():
        return SlurmScript()
    return LightningEnvironment() if "SLURM_NTASKS" in os.environ else None


def require_matches(started: Started, devices: int, nodes: int) -> None:
    """Lightning would train on, with too few processes or with each believing itself alone."""
    under_slurm = started.launcher == "SLURM"
    remedy = (
        "Use srun, with --ntasks-per-node equal to --trainer.devices."
        if under_slurm
        else "Make --nproc-per-node equal --trainer.devices."
    )
    layout = os.environ.get("SLURM_STEP_TASKS_PER_NODE", "")  # such as 4(x2), or 2,1
    require(
        not (under_slurm and "," in layout),
        f"srun has put unequal numbers of tasks on its nodes ({layout}). {remedy}",
    )
    require(
        (devices * nodes, nodes) == (started.processes, started.nodes),
        f"{started.launcher} started {started.processes} process(es) on {started.nodes} node(s), "
        f"but --trainer.devices is {devices} and --trainer.num_nodes is {nodes}. {remedy}",
    )
