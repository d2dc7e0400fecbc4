"""What every task promises. A task joins with an entry in TASKS."""

import pytest

from leyden.testing import DistributedContract, SingleProcessContract, Task
from tests import harness
from tests.models.parser import parsers

LINES = ["A dog sings.", "He waits."]
QUERIES = ["person-3\tlives_in\t?", "?\tworks_for\tcompany-7"]


def pictures(folder):
    return sorted(map(str, harness.write_pictures(folder, 1).glob("*/*")))


TASKS = {
    "nmt": Task(
        tiny=harness.TINY_NMT,
        small=harness.SMALL_NMT,
        metric="val/bleu",
        floor=40,
        inputs=LINES,
        shards=True,
    ),
    "unsupervised nmt": Task(
        tiny=harness.TINY_UNSUPERVISED,
        small=harness.SMALL_UNSUPERVISED,
        metric="val/bleu",
        floor=10,
        inputs=LINES,
        shards=True,
        most_ranks=2,
    ),
    "kg": Task(
        tiny=harness.TINY_KG,
        small=harness.SMALL_KG,
        metric="val/mrr",
        floor=0.3,
        inputs=QUERIES,
        shards=True,
        most_ranks=2,
    ),
    "kg paths": Task(
        tiny=harness.TINY_PATHS,
        small=harness.SMALL_PATHS,
        metric="val/mrr/paths",
        floor=0.3,
        inputs=[QUERIES[1], "person-3\tlives_in\tcity-1"],
        shards=True,
        most_ranks=2,
    ),
    "image": Task(
        tiny=harness.TINY_IMAGE,
        small=harness.SMALL_IMAGE,
        metric="val/top1",
        floor=0.8,
        inputs=pictures,
        shards=True,
    ),
    "parser": Task(
        tiny=parsers.TINY_PARSER,
        small=parsers.SMALL_PARSER,
        metric="val/las",
        floor=0.85,
        inputs=LINES,
        shards=True,
    ),
    "syntaxnet": Task(
        tiny=parsers.TINY_SYNTAXNET,
        small=parsers.SMALL_SYNTAXNET,
        metric="val/las",
        floor=0.85,
        inputs=LINES,
        shards=True,
        most_ranks=2,
    ),
}


class TestInOneProcess(SingleProcessContract):
    tasks = TASKS


@pytest.mark.slow
class TestOnSeveralRanks(DistributedContract):
    tasks = TASKS
