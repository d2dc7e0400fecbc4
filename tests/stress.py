"""Abuse real runs, and check that each ends exactly as an undisturbed one does.

Run it with `make stress`, or `python -m tests.stress --kills N --seed N`. It needs Linux.
"""

import argparse
import os
import random
import resource
import shutil
import signal
import subprocess
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

from tests import harness
from tests.harness import FAULTS, Job, assert_same_run
from tests.models.parser.parsers import TINY_PARSER

TASKS = {
    "nmt": harness.TINY_NMT,
    "kg": harness.TINY_KG,
    "image": harness.TINY_IMAGE,
    "parser": TINY_PARSER,
}
STEPS = 120
_SCHEDULE = {
    "trainer.max_steps": STEPS,
    "trainer.val_check_interval": 25,
    "trainer.log_every_n_steps": 1,
    "checkpoint.every_n_steps": 4,
}
SHORT = [
    "fit",
    *harness.SMALL_NMT,
    *harness.flags(
        {**_SCHEDULE, "model.dropout": 0.1, "model.beam_size": 1, "trainer.max_steps": 100}
    ),
]
# Stops a job just short of its end, so that it cannot finish before it is killed.
_HELD = {"FAULT": f"SIGSTOP:{STEPS}:0"}
_ONE_START_AT_A_TIME = threading.Lock()


def start(*command, **options):
    with _ONE_START_AT_A_TIME:  # threads share the fork servers
        return Job(*command, **options)


def logged_step(folder):
    path = folder / "metrics.csv"
    return path.read_bytes().count(b"\n") - 1 if path.exists() else 0


def saving(folder):
    return any((folder / "checkpoints").glob(".*.partial"))


def modified(path):
    return path.stat().st_mtime_ns if path.exists() else None


def started(folder, *command, **options):
    """Start an attempt, and return it once it has taken the folder and rewound its metrics."""
    before = modified(folder / "metrics.csv")
    job = start(*command, "--run_dir", folder, **options)
    job.wait_until(lambda: modified(folder / "metrics.csv") != before)
    return job


def finish_and_compare(folder, reference, *command):
    for each in (folder, reference):
        start(*command, "--run_dir", each).result().succeeded()
    assert_same_run(folder, reference)
    assert not saving(folder)


def family(pid):
    """Return a process and its descendants, whom a scheduler signals whatever their session."""
    children = []
    for listed in Path(f"/proc/{pid}/task").glob("*/children"):
        with suppress(OSError):  # that thread has ended
            children += map(int, listed.read_text().split())
    return [pid, *(each for child in children for each in family(child))]


class Abuse:
    """The trials of one task. They share a cache, and the undisturbed run that they must equal."""

    def __init__(self, task, work, seed):
        self.work, self.chance = work, random.Random(f"{task} {seed}")
        self.command = ["fit", *TASKS[task], *FAULTS, *harness.flags(_SCHEDULE)]
        self.env = {"LEYDEN_CACHE": work / "cache"}
        self.run(work / "reference").succeeded()

    def run(self, folder, *flags, env=None, **options):
        env = self.env | (env or {})
        return start(*self.command, *flags, "--run_dir", folder, env=env, **options).result()

    def started(self, folder, *flags, env, **options):
        return started(folder, *self.command, *flags, env=self.env | env, **options)

    def finish(self, folder, **options):
        self.run(folder, **options).succeeded()
        assert_same_run(folder, self.work / "reference")
        assert not saving(folder)
        assert [row["step"] for row in harness.metrics(folder)] == list(range(1, STEPS + 1))

    def kills(self, count):
        """Kill at a random step, inside a save, or while the job is starting, in turn."""
        folder, env = self.work / "killed", {"WANDB_MODE": "offline", **_HELD}
        in_a_save, start_up = 0, 0.0
        for number, step in enumerate(sorted(self.chance.choices(range(STEPS - 20), k=count))):
            if number % 5 == 4:
                job = start(*self.command, "--run_dir", folder, env=self.env | env)
                time.sleep(self.chance.uniform(0, start_up))
            else:
                began = time.monotonic()
                job = self.started(folder, env=env)
                start_up = time.monotonic() - began
                job.wait_until(lambda step=step: logged_step(folder) > step)
                if number % 2:
                    time.sleep(self.chance.uniform(0, 0.05))
                else:
                    job.wait_until(
                        lambda: saving(folder) or logged_step(folder) == STEPS - 1, pause=0.0005
                    )
            job.process.kill()
            assert job.result().status == -signal.SIGKILL
            in_a_save += number % 5 != 4 and saving(folder)
        assert in_a_save or count < 10
        self.finish(folder, env={"WANDB_MODE": "offline"})
        assert len({path.name.split("-")[3] for path in folder.glob("wandb/offline-run-*")}) == 1
        return f"{count} kills, {in_a_save} of them inside a save"

    def signals_and_lost_displays(self):
        folder = self.work / "signalled"
        steps = iter(sorted(self.chance.sample(range(2, STEPS - 30), 3)))

        def interrupt(number, *flags, ends=None, env=None):
            step = next(steps)
            env = {"FAULT": f"SIGSTOP:{step}:0", **(env or {})}  # which holds it for the signal
            job = self.started(folder, *flags, env=env, display=ends and ends[1])
            status = Path(f"/proc/{job.process.pid}/status")
            job.wait_until(lambda: "(stopped)" in status.read_text())
            for end in ends or ():
                os.close(end)
            for pid in family(job.process.pid):
                os.kill(pid, number)
            job.process.send_signal(signal.SIGCONT)
            result = job.result(timeout=60)
            assert result.status == 128 + number, result.err
            assert "Traceback" not in result.err, result.err
            assert harness.load(folder)["global_step"] == step
            assert harness.summary(folder)["status"] == "interrupted"

        interrupt(signal.SIGINT, ends=os.pipe())
        interrupt(signal.SIGHUP, ends=os.openpty())
        interrupt(signal.SIGTERM, "--data.num_workers=1", env={"WANDB_MODE": "offline"})
        reader, writer = os.pipe()
        os.close(reader)
        self.finish(folder, display=writer)
        os.close(writer)
        return (
            "Ctrl-C that closes a pipe, SIGHUP from a closed terminal, SIGTERM to every process "
            "with a loader's worker and W&B's helper, then a closed pipe alone"
        )

    def damaged_cache(self):
        folder, cache, counts = self.work / "damaged", self.env["LEYDEN_CACHE"], []
        # Prepared data is found by its source's contents, so damage to a sample could hide its own.
        for of_sample in (False, True):
            files = [x for x in sorted(cache.rglob("*")) if x.is_file() and x.stat().st_size]
            files = [x for x in files if x.is_relative_to(cache / "samples") == of_sample]
            counts.append(len(files))
            for path in files:
                self._damage(path)
            if of_sample:
                self.finish(folder)
            elif files:
                crashed = self.run(folder, env={"FAULT": f"crash:{STEPS // 2}:0"})
                assert "Crashed on purpose" in crashed.err, crashed.err
        prepared = f"{counts[0]} of prepared data" if counts[0] else "it caches no prepared data"
        return f"damaged cache files ({prepared}; {counts[1]} of its generated sample)"

    def _damage(self, path):
        whole = path.read_bytes()
        cut = self.chance.randrange(len(whole))
        path.write_bytes(whole[:cut] + bytes(len(whole) - cut) * self.chance.randrange(2))


def abuse(task, work, seed, kills):
    """Yield a line for each of a task's trials, once it has passed."""
    trials = Abuse(task, work, seed)
    for trial in (
        lambda: trials.kills(kills),
        trials.signals_and_lost_displays,
        trials.damaged_cache,
    ):
        yield f"{task}: {trial()}: the final weights are identical."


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
        os.kill(family(job.process.pid)[rank], signal.SIGKILL)
        began = time.monotonic()
        assert job.result(timeout=40).status != 0
        waits.append(time.monotonic() - began)
    finish_and_compare(folder, work / "reference", *command)
    return f"Each rank was killed: the job ended within {max(waits):.1f} s, and resumed exactly."


TRIALS = [one_rank_of_two_killed, a_full_disk]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seed", type=int, default=random.randrange(10**6))
    parser.add_argument("--kills", type=int, default=100, help="In all, shared among the tasks.")
    parser.add_argument("--tasks", nargs="+", choices=TASKS, help="Run only these tasks' trials.")
    options = parser.parse_args()
    seed, tasks = options.seed, options.tasks or list(TASKS)
    os.environ.update(WANDB_MODE="disabled", WANDB_ERROR_REPORTING="false", CUDA_VISIBLE_DEVICES="")
    os.environ.update(GLOO_SOCKET_IFNAME="lo", OMP_NUM_THREADS="1")
    print(f"Seed {seed}", flush=True)

    def run(trial):
        with tempfile.TemporaryDirectory() as work:
            if trial in tasks:
                kills = len(range(tasks.index(trial), options.kills, len(tasks)))
                lines = abuse(trial, Path(work), seed, kills)
            else:
                lines = [trial(Path(work), seed)]
            for line in lines:
                print(f"{line}\n", end="", flush=True)

    began = time.monotonic()
    with ThreadPoolExecutor(2) as pool:
        list(pool.map(run, [*tasks, *([] if options.tasks else TRIALS)]))
    print(f"All passed, with {options.kills} random kills, in {time.monotonic() - began:.0f} s.")


if __name__ == "__main__":
    main()
