"""This process's place in a job, as its launcher's variables tell it before the ranks have met."""

import os
from typing import NamedTuple

# Set once a cluster environment of the user's own, such as Kubeflow's, has named the rank.
GIVEN_RANK = "LEYDEN_RANK"
# SLURM numbers its own steps, `salloc`'s shell among them, from the top of 32 bits.
_FIRST_RESERVED_STEP = 0xFFFFFFF0


class Started(NamedTuple):
    """The processes of a job that Leyden did not launch itself."""

    launcher: str
    rank: int
    processes: int
    nodes: int


def started() -> Started | None:
    """Return what torchrun or SLURM has started. torchrun may itself run under SLURM."""
    given = os.environ
    if "TORCHELASTIC_RUN_ID" in given:
        processes = int(given["WORLD_SIZE"])
        nodes = processes // int(given["LOCAL_WORLD_SIZE"])
        return Started("torchrun", int(given["RANK"]), processes, nodes)
    # A step may use a part of its job, so its own variables come first.
    tasks = given.get("SLURM_STEP_NUM_TASKS", given.get("SLURM_NTASKS"))
    if tasks is None or not is_slurm_task():
        return None
    if "SLURM_STEP_ID" not in given:  # a batch script's own line, without srun
        return Started("SLURM", 0, 1, 1)
    nodes = int(given.get("SLURM_STEP_NUM_NODES", given.get("SLURM_NNODES", 1)))
    return Started("SLURM", int(given["SLURM_PROCID"]), int(tasks), nodes)


def is_slurm_task() -> bool:
    """Whether this is SLURM's work, and not a command typed into a shell inside an allocation."""
    given = os.environ
    if "SLURM_PROCID" not in given or int(given.get("SLURM_STEP_ID", 0)) >= _FIRST_RESERVED_STEP:
        return False
    tasks = int(given.get("SLURM_STEP_NUM_TASKS", given.get("SLURM_NTASKS", 1)))
    if tasks > 1 and given.get("SLURM_TASK_PID") == str(os.getpid()):
        return True  # srun started this very process, though perhaps from such a shell
    if given.get("SLURM_JOB_NAME") in ("bash", "interactive"):  # Lightning's rule
        return False
    # `srun --pty` sets this. The steps started from its shell inherit it, but get no terminal.
    return not ("SLURM_PTY_PORT" in given and (tasks == 1 or _has_terminal()))


def is_first_process() -> bool:
    """Whether this is rank 0. Unlike the trainer, it knows before the ranks have met."""
    given = os.environ
    if GIVEN_RANK in given:
        return given[GIVEN_RANK] == "0"
    if job := started():
        return job.rank == 0
    if "MASTER_PORT" not in given:  # with nowhere to meet others, any rank is a stray variable
        return True
    # Lightning's own launcher never reads RANK.
    node = given.get("NODE_RANK", given.get("GROUP_RANK", "0"))
    return given.get("LOCAL_RANK", "0") == node == "0"


def _has_terminal() -> bool:
    try:
        os.close(os.open("/dev/tty", os.O_RDONLY))
    except OSError:
        return False
    return True
