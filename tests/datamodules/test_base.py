import sys
from itertools import islice

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.base import DataModule, EvaluationSet, Share
from leyden.datamodules.stream import BatchNumbers, ShuffledRows
from tests import harness


@given(st.integers(1, 12), st.integers(1, 5))
def test_ranks_score_each_batch_once_in_equal_numbers_of_steps(count, ranks):
    shares = [Share(EvaluationSet(range(count), None), rank, ranks) for rank in range(ranks)]
    assert len({len(list(share)) for share in shares} | {len(shares[0])}) == 1
    assert sorted(b for share in shares for b in share if b is not None) == list(range(count))


def test_batch_numbers_start_from_the_step_reached_when_they_are_read():
    steps = [0]
    numbers = iter(BatchNumbers(lambda: steps[0], rank=1, world_size=3))
    steps[0] = 10
    assert list(islice(numbers, 3)) == [31, 34, 37]


def test_rows_are_seen_once_an_epoch_in_a_new_order():
    rows = ShuffledRows(np.arange(10), batch_size=4, seed=0)
    first, second = (np.concatenate([rows[n][0] for n in range(e, e + 3)]).tolist() for e in (0, 3))
    assert sorted(first) == sorted(second) == list(range(10))
    assert first != second
    assert rows[0][0].tolist() == first[:4]


def test_the_held_out_part_follows_its_own_seed_and_limits(monkeypatch):
    held = DataModule().held_out(1000).tolist()
    monkeypatch.setenv("PL_GLOBAL_SEED", "5")
    assert DataModule().held_out(1000).tolist() == held
    assert DataModule(split_seed=1).held_out(1000).tolist() != held
    assert [len(DataModule().held_out(n)) for n in (2, 1000, 10**6)] == [1, 50, 2000]


@pytest.mark.slow
def test_a_program_ends_though_its_loaders_workers_ignore_sigterm():
    code = (
        "from tests.plugins import Points\n"
        "kept = iter(Points(num_workers=1).train_dataloader())\n"
        "next(kept)\n"
        "print('done')"
    )
    job = harness.Job(program=[sys.executable, "-c", code], env={"PYTHONPATH": harness.CHECKOUT})
    assert job.result(timeout=90).succeeded().out == "done\n"
