"""The environment of a trial's process."""

import os

from leyden.sweeps.sweep_file import Sweep

# With these a trial would take itself for a rank of the job that the sweep is running in.
_LAUNCHER_VARIABLES = ("SLURM_NTASKS", "SLURM_PROCID", "MASTER_PORT")
# With these, all trials would log to one W&B run, or to a server's sweep.
_WANDB_RUN_VARIABLES = ("WANDB_RUN_ID", "WANDB_SWEEP_ID", "WANDB_SWEEP_PARAM_PATH")


def inherited(sweep: Sweep) -> dict[str, str]:
    """Return this process's variables, without those that would mislead a trial."""
    foreign = _WANDB_RUN_VARIABLES + (() if sweep.command.has_launcher else _LAUNCHER_VARIABLES)
    return {name: value for name, value in os.environ.items() if name not in foreign}


def for_worker(sweep: Sweep, group: str, worker: int, workers: int, ranks: int) -> dict[str, str]:
    """Return one worker's environment, with its share of the cores and of any listed GPUs."""
    variables = inherited(sweep)
    variables.setdefault("WANDB_RUN_GROUP", sweep.labels.get("name", group))
    for label, variable in (("project", "PROJECT"), ("entity", "ENTITY"), ("description", "NOTES")):
        if label in sweep.labels:
            variables[f"WANDB_{variable}"] = sweep.labels[label]
    if workers == 1:
        return variables
    variables.setdefault("OMP_NUM_THREADS", str(max(1, _cores() // (workers * ranks))))
    if listed := variables.get("CUDA_VISIBLE_DEVICES"):
        gpus = listed.split(",")
        each = max(1, len(gpus) // workers)
        first = worker * each % len(gpus)
        variables["CUDA_VISIBLE_DEVICES"] = ",".join(gpus[first : first + each])
    return variables


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
