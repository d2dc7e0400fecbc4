from itertools import count, islice, pairwise

import numpy as np
import pytorch_lightning as pl
import torch
from hypothesis import given
from hypothesis import strategies as st

from leyden.datamodules.parser import TreebankData
from leyden.datamodules.parser.gold_reader import GoldReader
from leyden.models.parser import DependencyParser
from leyden.models.parser.training_set import TrainingSet
from leyden.training.trainer import Trainer
from tests.models.parser.parsers import write_treebank


def literal_reader(steps, size):
    """The reader as it is specified: slots that advance and refill on each call."""
    firsts, slots, unread, passes = np.cumsum([0, *steps]), [None] * size, [], 0
    while True:
        slots = [(x[0] + 1, x[1]) if x and x[0] + 1 < x[1] else None for x in slots]
        slots = [x or (unread.pop(0) if unread else None) for x in slots]
        if not any(slots):
            passes, unread = passes + 1, list(pairwise(firsts))
            slots = [unread.pop(0) if unread else None for _ in slots]
        yield [x[0] for x in slots if x], passes


def test_the_worked_example():
    reader = GoldReader(np.array([6, 2, 2]), 2)
    assert [len(reader[call][0]) for call in range(6)] == [2, 2, 2, 2, 1, 1]
    assert [reader[call][1] for call in range(7)] == [1] * 6 + [2]


@given(st.lists(st.integers(1, 9), min_size=1, max_size=12), st.integers(1, 6))
def test_any_call_equals_the_literal_readers(steps, size):
    reader = GoldReader(np.array(steps), size)
    for call, expected in enumerate(islice(literal_reader(steps, size), 2 * sum(steps) + 1)):
        assert (list(reader[call][0]), reader[call][1]) == expected


class UntilTheSecondPass(pl.Callback):
    def __init__(self):
        self.counters, self.costs = [], []

    def on_train_batch_end(self, trainer, module, outputs, batch, index):
        self.counters.append(batch.passes)
        self.costs.append(float(outputs["loss"]))
        trainer.should_stop = batch.passes > 1


def test_a_network_takes_as_many_steps_as_the_bare_reader(tmp_path):
    data = TreebankData(
        root=write_treebank(tmp_path), batching="reader", batch_size=10, nonprojective="lift"
    )
    six, four = "b0 b1 b2 s0 s1 s2", "s0.left s0.right s1.left s1.right"
    model = DependencyParser(
        data.vocabs,
        encoder="none",
        features=[f"word,dim=8 @ {six}", f"tag,dim=8 @ {six}", f"label,dim=8 @ {four}"],
        hidden_dims=(32, 32),
        initialisation="syntaxnet",
        tagger={"steps": 5},
        optimizer="sgd,momentum=0.9",
        lr=0.1,
        warmup=0,
        lr_decay="none",
        l2=1e-4,
    )
    examples = TrainingSet(data.derivations(), model.network_config, torch.device("cpu"))
    batches, counters, seen = data.train_batches(0), [], []
    for call in count():
        rows, actions = examples.parser_rows(batches[call]), examples.gold_actions(batches[call])
        assert rows.shape == (len(actions), 6 + 4)  # words and tags share their positions
        assert 1 <= len(actions) <= 10
        assert rows[:, 6:].max() < len(model.network.parser.tables[2].weight)
        counters.append(batches[call].passes)
        if counters[-1] > 1:
            break
        seen += list(batches[call].states)
    assert sorted(seen) == list(range(2 * len(examples.words)))

    watcher = UntilTheSecondPass()
    options = {"logger": False, "enable_checkpointing": False, "enable_progress_bar": False}
    trainer = Trainer(max_epochs=3, limit_val_batches=0, callbacks=[watcher], **options)
    trainer.fit(model, datamodule=data)
    assert watcher.counters == counters
    assert trainer.global_step == len(counters)
    assert set(counters) == {1, 2}
    assert min(watcher.costs) >= 0
