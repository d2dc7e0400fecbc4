"""A checkpoint is never validated on what it learnt, though its data has grown."""

import pytest

from tests import harness
from tests.harness import run
from tests.models.parser.parsers import TINY_PARSER, write_treebank

SHORT = ["--trainer.max_steps=1", "--trainer.limit_val_batches=0", "--data.val_fraction=0.25"]


def corpus(size):
    harness.write_corpus("own", {"train": size})


def pictures(size):
    harness.write_pictures("own", size // 6)


def treebank(size):
    write_treebank("own", {"train": size // 2})


@pytest.mark.parametrize(
    ("task", "write"),
    [(harness.TINY_NMT, corpus), (harness.TINY_IMAGE, pictures), (TINY_PARSER, treebank)],
    ids=["nmt", "image", "parser"],
)
def test_fine_tuning_holds_out_the_same_examples(task, write):
    def held_out(folder, *flags):
        run("fit", *flags, "--run_dir", folder).succeeded()
        return harness.load(folder)["leyden"]["held_out"]["train"]

    write(42)
    first = held_out("first", *task, *SHORT, "--data.root=own")
    write(54)
    tune = "--init_from=first/checkpoints/last.ckpt"
    assert len(first) > 2 and held_out("grown", tune) == first
    assert held_out("redrawn", tune, "--data.split_seed=1") != first
