"""A forked job must behave as a fresh process does, or the tests that use one prove less."""

import json
import os
import signal
import sys
from pathlib import Path

import pytest

from leyden.testing.forking import Forked
from tests.harness import Job, spawn

pytestmark = [pytest.mark.slow, pytest.mark.skipif(sys.platform != "linux", reason="forks")]

REPORT = """
import atexit, json, os, sys
from pytorch_lightning.utilities import rank_zero_only
import torch

atexit.register(print, "at exit", file=sys.stderr)
seen = [sys.argv, os.getcwd(), sys.stdin.read(), os.environ["OWN"], os.getsid(0) == os.getpid()]
seen += [sys.path[:2], __spec__ and __spec__.name, rank_zero_only.rank, torch.get_num_threads()]
print(json.dumps(seen))
sys.exit(3)
"""


def script(code):
    Path("script.py").write_text(code)
    return [sys.executable, "script.py"]


@pytest.mark.parametrize("form", [["script.py"], ["-m", "script"]], ids=["script", "module"])
def test_a_fork_sees_what_a_fresh_process_does(form, tmp_path):
    script(REPORT)
    env = {"OWN": "mine", "LOCAL_RANK": 1, "PYTHONPATH": tmp_path / "more"}
    options = {"program": [sys.executable, *form], "env": env, "stdin": "é" * 100_000}
    forked, fresh = Job("a b", **options), Job("a b", **options, fresh=True)
    assert [isinstance(job.process, Forked) for job in (forked, fresh)] == [True, False]
    assert forked.result() == fresh.result()
    assert (forked.result().status, forked.result().err) == (3, "at exit\n")


@pytest.mark.skipif("PYTHONHASHSEED" in os.environ, reason="the order of sets is fixed")
def test_forks_differ_in_their_order_of_sets_and_their_unseeded_numbers():
    drawn = "[hash('a'), numpy.random.rand(), torch.rand(1, dtype=float).item()]"
    program = script(f"import numpy, torch; print({drawn})")
    jobs = [Job(program=program) for _ in range(4)]
    hashes, *numbers = zip(*(json.loads(job.result().succeeded().out) for job in jobs), strict=True)
    assert len(set(hashes[:3])) == 3
    assert [len(set(each)) for each in numbers] == [4, 4]


def test_a_variable_that_libraries_read_as_they_load_reaches_them():
    program = script("from huggingface_hub import constants; print(constants.HF_HUB_OFFLINE)")
    assert spawn(program=program, env={"HF_HUB_OFFLINE": 1}).out == "True\n"


def test_a_job_that_hangs_is_killed_with_its_children():
    job = Job(program=script("import os, time; os.fork(); open('up', 'w'); time.sleep(600)"))
    job.wait_until(Path("up").exists)
    assert os.getpgid(job.process.pid) != os.getpgid(0)
    with pytest.raises(AssertionError, match="hung"):
        job.result(timeout=0.1)
    assert job.result(timeout=30).status == -signal.SIGKILL
