import pytest
import pytorch_lightning as pl
import torch

from benchmarks import gpu
from benchmarks.host import Host
from benchmarks.ours import arithmetic, fitting, framework
from benchmarks.ours.bare import BareLoop
from leyden.seeding import derive_seed, seed_generators
from tests import harness
from tests.harness import run
from tests.models.parser.parsers import TINY_PARSER

ONE_WAY = {"data.directions": "from_first", "averaging.decay": "null"}
TASKS = {
    "nmt": [*harness.TINY_NMT, *harness.flags(ONE_WAY)],
    "kg": harness.TINY_KG,
    "image": ["--config=image.yaml", "--model.widths=[8,8]", "--data.batch_size=8"],
    "parser": TINY_PARSER,
}


class Shadow(pl.Callback):
    """Gives the bare loop each step's random numbers, and then compares the weights."""

    def on_train_start(self, trainer, module):
        self.bare = BareLoop(trainer)
        fetch = self.bare.batches

        class Seeded:
            def __getitem__(self, number):
                seed_generators(derive_seed(0, "batch", number))
                batch = fetch[number]
                seed_generators(derive_seed(0, "noise", 0, number))
                return batch

        self.bare.batches = Seeded()

    def on_train_end(self, trainer, module):
        for _ in range(trainer.global_step):
            self.bare.step()
        torch.testing.assert_close(self.bare.network.state_dict(), module.network.state_dict())


@pytest.mark.slow
@pytest.mark.parametrize("task", TASKS)
def test_the_bare_loop_trains_the_same_weights_as_fit(task):
    short = harness.flags({**fitting.length(4), **fitting.UNSCORED})
    run("fit", *TASKS[task], *short, f"--trainer.callbacks+={__name__}.Shadow").succeeded()


def as_flags(arguments):
    return dict(each[2:].split("=", 1) for each in arguments)


def test_the_stopwatch_counts_the_steps_after_the_warm_up():
    found = fitting.speed(as_flags(harness.TINY_KG), warm_up=2, steps=3)
    assert found["rates"]["queries"] == pytest.approx(32 * found["rates"]["steps"])
    assert 0 < found["preparing"] < found["seconds"] - 3 / found["rates"]["steps"]


@pytest.mark.slow
def test_turns_give_each_side_a_rate_for_each_run():
    found = framework.compare(as_flags(TINY_PARSER), runs=2, steps=5)
    assert len(found["ours"]) == len(found["bare"]) == 2
    assert 0 < max(found["bare"]) * found["flops"] < found["peak"]


def test_operations_are_counted_inside_fused_layers():
    lstm, inputs = torch.nn.LSTM(8, 16), torch.ones(5, 3, 8)
    assert arithmetic.operations(lambda: lstm(inputs), 2) == 2 * 15 * (4 * 16) * (8 + 16)
    attend, heads = torch.nn.functional.scaled_dot_product_attention, torch.ones(2, 3, 5, 8)
    assert arithmetic.operations(lambda: attend(heads, heads, heads), 1) == 2 * 2 * 6 * 5 * 5 * 8


@pytest.mark.slow
def test_the_gpu_benchmark_measures_a_recipe_in_a_fresh_process(tmp_path):
    small = {"data.dataset": "sample", "data.batch_words": 50, "model.bilstm.hidden_dim": 16}
    recipe, rate, *_ = gpu.measure(Host(tmp_path, 1), "parser/ewt-gpu.yaml", 1, 2, small)
    assert recipe == "parser/ewt-gpu.yaml" and float(rate.split()[0].replace(",", "")) > 0
