"""What a researcher changes by subclassing: the network, and the loss terms."""

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from torch import nn

from leyden.datamodules.parser import TreebankData
from leyden.models.parser import DependencyParser
from leyden.training.trainer import Trainer
from tests.models.parser.parsers import untrained, write_treebank

QUIET = dict.fromkeys(("logger", "enable_checkpointing", "enable_progress_bar"), False)
SMALL = {"bilstm": {"dim": 8, "hidden_dim": 8}, "hidden_dims": (8,), "warmup": 0}


class Changed(DependencyParser):
    """Swaps the encoder's norm, and learns to spot each sentence's root with weights of its own."""

    def __init__(self, vocabs, lambda_root=0.5, **kwargs):
        super().__init__(vocabs, **kwargs)
        self.root_scorer = nn.Linear(2 * self.hparams["bilstm"]["hidden_dim"], 1)
        self.add_loss(self.root_loss, lambda_root)

    def build_network(self):
        network = super().build_network()
        network.encoder.norm = nn.PReLU()
        return network

    def root_loss(self, batch, outputs):
        is_root = self.training_set.gold_heads(batch) == 0
        logits = self.root_scorer(outputs.words.context)[:, 0]
        return F.binary_cross_entropy_with_logits(logits, is_root.float())


@pytest.mark.parametrize("normalisation", ["local", "global"])
def test_a_swapped_part_and_an_added_terms_weights_are_trained(tmp_path, normalisation):
    data = TreebankData(root=write_treebank(tmp_path), batch_words=40)
    model = Changed(data.vocabs, normalisation=normalisation, **SMALL)
    before = {name: x.clone() for name, x in model.state_dict().items()}
    steps = []
    model.on_train_batch_end = lambda outputs, *_: steps.append(outputs)
    Trainer(max_steps=2, limit_val_batches=0, **QUIET).fit(model, datamodule=data)
    for name in ("root_scorer.weight", "network.encoder.norm.weight"):
        assert not torch.equal(model.state_dict()[name], before[name])
    losses = steps[-1]["losses"]
    expected = losses["arcs"] + losses["tags"] + 0.5 * losses["root"]
    torch.testing.assert_close(steps[-1]["loss"], expected)
    assert isinstance(model.network_with(model.network.state_dict()).encoder.norm, nn.PReLU)


def test_the_compiled_parts_copy_nothing_from_the_host(tmp_path, monkeypatch):
    """On a GPU such a copy pins memory, which torch.compile cannot trace."""
    model, examples = untrained(tmp_path, encoder="none")
    words, numbers = examples.tagged(model.network, None), np.arange(3)
    states = (examples.tagger_states, examples.parser_states)
    rows = [torch.tensor(each.rows_of_states(numbers)) for each in states]
    for name in ("tensor", "from_numpy", "as_tensor"):
        monkeypatch.delattr(torch, name)
    scores = [part(words, x) for part, x in zip(model.compiled_parts(), rows, strict=True)]
    assert [len(each) for each in scores] == [3, 3]
