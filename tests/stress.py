"""Abuse real runs, and check that each ends exactly as an undisturbed one does.

Run it with `make stress`, or `python -m tests.stress --seed N`. It needs Linux.
"""

import argparse
import os
import random
import resource
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from tests import harness
from tests.harness import Job, assert_same_run

KILLS = 20
STEPS = 400
FIT = [
    "fit",
    *harness.SMALL_NMT,
    *harness.flags(
        {
            "model.dropout": 0.1,
            "model.beam_size": 1,
            "trainer.max_steps": STEPS,
            "trainer.val_check_interval": 25,
            "trainer.log_every_n_steps": 1,
            "checkpoint.every_n_steps": 4,
        }
    ),
]
SHORT = [*FIT, "--trainer.max_steps=100"]


def logged_step(folder):
    path = folder / "metrics.csv"
    return path.read_bytes().count(b"\n") - 1 if path.exists() else 0


def saving(folder):
    return any((folder / "checkpoints").glob(".*.partial"))


def modified(path):
    return path.stat().st_mtime_ns if path.exists() else None


def started(folder, *command, env=None):
    """Start an attempt, and return it once it has taken the folder and rewound its metrics."""
    before = modified(folder / "metrics.csv")
    job = Job(*command, "--run_dir", folder, env=env)
    job.wait_until(lambda: modified(folder / "metrics.csv") != before)
    return job


def finish_and_compare(folder, reference, *command, env=None):
    harness.spawn(*command, "--run_dir", folder, env=env).succeeded()
    harness.spawn(*command, "--run_dir", reference).succeeded()
    assert_same_run(folder, reference)
    assert not saving(folder)


def kills_at_random_moments(work, seed):
    chance, folder, in_a_save = random.Random(seed), work / "killed", 0
    env = {"WANDB_MODE": "offline"}
    for number, step in enumerate(sorted(chance.sample(range(STEPS - 40), KILLS))):
        job = started(folder, *FIT, env=env)
        job.wait_until(lambda step=step: logged_step(folder) >= step)
        if number % 3 == 0:
            job.wait_until(lambda: saving(folder), pause=0)
        else:
            time.sleep(chance.uniform(0, 0.15))
        job.process.kill()
        assert job.result().status == -signal.SIGKILL
        in_a_save += saving(folder)
    assert in_a_save >= 3
    finish_and_compare(folder, work / "reference", *FIT, env=env)
    assert [row["step"] for row in harness.metrics(folder)] == list(range(1, STEPS + 1))
    assert len({path.name.split("-")[-1] for path in folder.glob("wandb/offline-run-*")}) == 1
    return f"{KILLS} kills, {in_a_save} of them inside a save: the final weights are identical."


@contextmanager
def small_disk(path):
    """Yield whether `path` could be made a 32 MB filesystem, which takes root."""
    path.mkdir()
    mount = ["mount", "-t", "tmpfs", "-o", "size=32m", "tmpfs", path]
    mounted = os.geteuid() == 0 and subprocess.run(mount, capture_output=True).returncode == 0
    try:
        yield mounted
    finally:
        if mounted:
            subprocess.run(["umount", "--lazy", path], check=True)


def a_full_disk(work, seed):
    disk, step = work / "disk", random.Random(seed).randrange(10, 50)
    with small_disk(disk) as mounted:
        folder = disk / "run"
        job = started(folder, *SHORT)
        job.wait_until(lambda: logged_step(folder) >= step and not saving(folder))
        room = (folder / "checkpoints/last.ckpt").stat().st_size // 2  # for half of a checkpoint
        if mounted:
            job.process.send_signal(signal.SIGSTOP)
            (disk / "filler").write_bytes(bytes(shutil.disk_usage(disk).free - room))
            job.process.send_signal(signal.SIGCONT)
        else:
            resource.prlimit(job.process.pid, resource.RLIMIT_FSIZE, (room, room))
        result = job.result(timeout=60)
        assert result.status == 1, result.err
        assert "could not be written" in result.err
        assert "Traceback" not in result.err
        assert harness.load(folder)["global_step"] >= step - 4
        (disk / "filler").unlink(missing_ok=True)
        finish_and_compare(folder, work / "reference", *SHORT)
    how = "a filled filesystem" if mounted else "a file size limit (filling a disk takes root)"
    return f"A save failed half-way, on {how}: the run ended, and resumed exactly."


def one_rank_of_two_killed(work, seed):
    chance, folder, command = random.Random(seed), work / "ranks", [*SHORT, "--trainer.devices=2"]
    waits = []
    for rank, step in enumerate(sorted(chance.sample(range(5, 70), 2))):
        job = started(folder, *command)
        job.wait_until(lambda step=step: logged_step(folder) >= step)
        pid = job.process.pid
        pids = [pid, *map(int, Path(f"/proc/{pid}/task/{pid}/children").read_text().split())]
        os.kill(pids[rank], signal.SIGKILL)
        began = time.monotonic()
        assert job.result(timeout=40).status != 0
        waits.append(time.monotonic() - began)
    finish_and_compare(folder, work / "reference", *command)
    return f"Each rank was killed: the job ended within {max(waits):.1f} s, and resumed exactly."


TRIALS = [kills_at_random_moments, a_full_disk, one_rank_of_two_killed]

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    seed = parser.parse_args().seed
    os.environ.update(WANDB_MODE="disabled", WANDB_ERROR_REPORTING="false", CUDA_VISIBLE_DEVICES="")
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
    print(f"Seed {seed}", flush=True)
    for trial in TRIALS:
        with tempfile.TemporaryDirectory() as work:
            print(trial(Path(work), seed), flush=True)
