"""A process's place under each launcher. SLURM's variables are those that version 22.05 sets."""

import os

import pytest
from pytorch_lightning.utilities import rank_zero_only

from leyden import ranks
from leyden.errors import UserError
from leyden.ranks import launchers
from leyden.training.internals import rank
from leyden.training.trainer import Trainer
from tests import harness
from tests.plugins import REGRESSION

# sbatch --nodes 2 --ntasks-per-node 2
JOB = "JOB_ID=7 JOB_NAME=job.sh NODELIST=n[1-2] NNODES=2 NTASKS=4 NTASKS_PER_NODE=2"
FIRST = "PROCID=0 LOCALID=0 NODEID=0"
WHOLE = "STEP_ID=0 STEP_NODELIST=n[1-2] STEP_NUM_NODES=2 STEP_NUM_TASKS=4 STEP_TASKS_PER_NODE=2(x2)"
PART = "STEP_ID=1 STEP_NODELIST=n2 STEP_NUM_NODES=1 STEP_NUM_TASKS=2 STEP_TASKS_PER_NODE=2"
ONE = "STEP_NODELIST=n1 STEP_NUM_NODES=1 STEP_NUM_TASKS=1 STEP_TASKS_PER_NODE=1"
THIRD, SECOND = "PROCID=2 LOCALID=0 NODEID=1", "PROCID=1 LOCALID=1 NODEID=0"
SHELL = "JOB_NAME=interactive PTY_PORT=46139"
NO_TASKS = f"JOB_ID=7 JOB_NAME=job.sh NODELIST=n1 NNODES=1 {FIRST}"


@pytest.fixture
def under(monkeypatch):
    def given(slurm="", **others):
        own = dict(pair.split("=") for pair in slurm.format(pid=os.getpid()).split())
        variables = {f"SLURM_{name}": value for name, value in own.items()} | others
        monkeypatch.setattr(os, "environ", {**os.environ, **variables})
        rank.read_rank_again()

    yield given
    rank.set_rank(0)


def trainer(**settings):
    return Trainer(logger=False, accelerator="cpu", **settings)


@pytest.mark.parametrize(
    ("variables", "place", "address"),
    [
        (f"{JOB} {WHOLE} {THIRD}", (2, 4, 2), "n1"),
        (f"{JOB} {PART} {SECOND} NNODES=1 NTASKS=2", (1, 2, 1), "n2"),
        (f"{JOB} {PART} {SECOND}", (1, 2, 1), "n2"),  # srun --preserve-env
        (f"{NO_TASKS} NTASKS=2 {PART} {SECOND}", (1, 2, 1), "n2"),  # no --ntasks-per-node
        (f"{JOB} {SHELL} {WHOLE} {THIRD} TASK_PID={{pid}}", (2, 4, 2), "n1"),  # from salloc's shell
    ],
)
def test_a_step_has_its_own_tasks_and_nodes(under, variables, place, address):
    under(variables)
    made = trainer()
    assert (made.global_rank, made.world_size, made.num_nodes) == place
    assert made.strategy.cluster_environment.main_address == address
    assert not ranks.is_first_process()


def test_two_steps_of_a_job_meet_on_different_ports(under, monkeypatch):
    ports = set()
    for step in (1, 2):
        with monkeypatch.context() as patch:
            patch.setattr(os, "environ", dict(os.environ))
            under(f"{JOB} {PART} {FIRST} STEP_ID={step}")
            ports.add(trainer().strategy.cluster_environment.main_port)
    assert len(ports) == 2


@pytest.mark.parametrize(
    "variables",
    [
        "JOB_ID=7 JOB_NAME=work NTASKS=4 NNODES=2",  # salloc's shell on the login node
        f"{JOB} {FIRST} {ONE} STEP_ID=4294967290 JOB_NAME=work",  # and on a compute node
        f"{JOB} {FIRST} {ONE} STEP_ID=0 JOB_NAME=zsh PTY_PORT=1",  # srun --pty zsh
        f"{JOB} {FIRST} {WHOLE} JOB_NAME=bash",
        NO_TASKS,
    ],
)
def test_a_shell_or_a_script_without_tasks_starts_its_own_ranks(under, variables):
    under(variables)
    assert trainer().world_size == 1
    made = trainer(devices=2)
    assert (made.world_size, made.global_rank, ranks.is_first_process()) == (2, 0, True)
    assert not made.strategy.cluster_environment.creates_processes_externally


@pytest.mark.parametrize("terminal", [True, False])
def test_only_the_shell_of_srun_has_a_terminal_and_not_the_steps_it_starts(
    under, monkeypatch, terminal
):
    under(f"{JOB} {WHOLE} {FIRST} PTY_PORT=1")
    monkeypatch.setattr(launchers, "_has_terminal", lambda: terminal)
    assert trainer().world_size == (1 if terminal else 4)


def test_unequal_nodes_are_refused(under):
    under(f"{JOB} {WHOLE} {FIRST} STEP_TASKS_PER_NODE=3,1")
    with pytest.raises(UserError, match="unequal"):
        trainer()


def test_a_script_without_tasks_is_requeued(under):
    under(NO_TASKS)
    assert trainer(devices=2).strategy.cluster_environment.auto_requeue


@pytest.mark.parametrize(
    "stray",
    [
        {"RANK": "3"},
        {"RANK": "3", "WORLD_SIZE": "4", "MASTER_PORT": "1"},
        {"LOCAL_RANK": "1"},
        {"NODE_RANK": "1"},
        {"SLURM_PROCID": "3"},
    ],
)
def test_a_lone_process_with_a_stray_rank_is_the_first(under, stray):
    under(**stray)
    logger = "--trainer.logger=pytorch_lightning.loggers.CSVLogger"
    fit = ["fit", *REGRESSION, logger, "--trainer.logger.save_dir=own", "--run_dir=run"]
    harness.run(*fit).succeeded()
    assert harness.summary("run")["status"] == "finished" and harness.metrics("run")
    assert rank_zero_only.rank == 0


def test_a_stray_rank_does_not_make_a_launched_process_the_first(under):
    under(RANK="0", LOCAL_RANK="1", NODE_RANK="0", MASTER_PORT="1")
    assert not ranks.is_first_process()


def test_the_users_own_cluster_environment_names_the_rank(under):
    from pytorch_lightning.plugins.environments import KubeflowEnvironment

    from leyden.training import cluster

    under(RANK="1", WORLD_SIZE="2")
    cluster.take_rank_from([KubeflowEnvironment()])
    assert not ranks.is_first_process()
