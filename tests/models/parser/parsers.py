"""Small parsers and treebanks."""

import string
from pathlib import Path

import numpy as np
import torch
from hypothesis import strategies as st

from leyden.datamodules.parser import TreebankData
from leyden.datamodules.samples import treebank
from leyden.models.parser import DependencyParser
from leyden.models.parser.training_set import TrainingSet
from tests.harness import flags

_SHORT = {
    "trainer.max_steps": 12,
    "trainer.val_check_interval": 4,
    "trainer.limit_val_batches": 1,
    "trainer.log_every_n_steps": 2,
    "checkpoint.every_n_steps": 3,
    "data.eval_batch_words": 300,
}
TINY_PARSER = [
    "--config=parser.yaml",
    *flags(
        {
            **_SHORT,
            "model.hidden_dims": [16],
            "model.bilstm.dim": 8,
            "model.bilstm.hidden_dim": 8,
            "model.bilstm.head_dim": 4,
            "model.rare_dropout": 1,
            "data.batch_words": 60,
        }
    ),
]
# Both phases, noisy tags and averaging. Saves fall inside each phase, and on the boundary.
TINY_SYNTAXNET = [
    "--config=parser.yaml",
    *flags(
        {
            **_SHORT,
            "model.encoder": "none",
            "model.features": '["lower,dim=4 @ s0 s1 b0", "tag,dim=4 @ s0 b0", "label @ s0.left"]',
            "model.hidden_dims": [16],
            "model.tagger.features": '["lower,dim=4 @ -1..1", "ngrams2,dim=4 @ 0"]',
            "model.tagger.hidden_dims": [8],
            "model.tagger.steps": 6,
            "model.tagger.noisy_copies": 2,
            "model.normalisation": "global",
            "model.train_beam_size": 3,
            "model.beam_size": 2,
            "model.l2": 0.001,
            "averaging.decay": 0.9,
            "data.batch_words": 60,
        }
    ),
]
SMALL_PARSER = [
    "--config=parser.yaml",
    *flags(
        {
            "model.bilstm.dim": 24,
            "model.bilstm.hidden_dim": 32,
            "model.bilstm.head_dim": 16,
            "model.lr": 0.02,
            "data.batch_words": 200,
            "trainer.max_steps": 120,
            "trainer.val_check_interval": 60,
        }
    ),
]
SMALL_SYNTAXNET = [
    "--config=parser.yaml",
    *flags(
        {
            "model.encoder": "none",
            "model.tags": "upos_xpos",
            "model.hidden_dims": [32],
            "model.tagger.steps": "30%",
            "model.lr": 0.01,
            "data.nonprojective": "lift",
            "data.batching": "states",
            "data.batch_size": 64,
            "trainer.max_steps": 300,
            "trainer.val_check_interval": 150,
        }
    ),
]


def block(forms, heads, labels=None, tags=None, comments=()):
    """Return a sentence in CoNLL-U. Labels and tags default to ones that follow from the rest."""
    forms = forms.split() if isinstance(forms, str) else forms
    labels = labels or ["dep" if head else "root" for head in heads]
    rows = zip(forms, tags or ["X"] * len(forms), heads, labels, strict=True)
    lines = [
        f"{number}\t{form}\t_\t{tag}\t_\t_\t{head}\t{label}\t_\t_"
        for number, (form, tag, head, label) in enumerate(rows, 1)
    ]
    return "\n".join([*comments, *lines]) + "\n\n"


def write_treebank(folder, sizes=None):
    """Write a few of the sample's sentences, under a treebank's usual names."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    for split, size in (sizes or {"train": 60, "dev": 8, "test": 8}).items():
        text = "".join(treebank.generate()[split][:size])
        Path(folder, f"xx_own-ud-{split}.conllu").write_text(text, encoding="utf-8")
    return Path(folder)


def write_encoder(folder, seed=0, positions=16):
    """Write a tiny BERT with random weights, which spells words out letter by letter."""
    import transformers

    letters = list(string.ascii_lowercase + "'.,!?")
    pieces = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", "the", *letters]
    pieces += [f"##{x}" for x in letters]
    sizes = {"hidden_size": 8, "num_attention_heads": 2, "intermediate_size": 8}
    config = transformers.BertConfig(
        vocab_size=len(pieces), num_hidden_layers=3, max_position_embeddings=positions, **sizes
    )
    torch.manual_seed(seed)
    transformers.BertModel(config).save_pretrained(folder)
    vocab = {piece: number for number, piece in enumerate(pieces)}
    transformers.BertTokenizer(vocab=vocab).save_pretrained(folder)
    return Path(folder)


def untrained(folder, data=None, **settings):
    """Return a model with random weights, in evaluation mode, and its training examples."""
    data = TreebankData(root=write_treebank(folder), **(data or {}))
    torch.manual_seed(0)
    model = DependencyParser(data.vocabs, **settings).eval()
    return model, TrainingSet(data.derivations(), model.network_config, torch.device("cpu"))


@st.composite
def any_tree(draw, longest=12):
    """Draw the heads of any tree with one root, projective or not."""
    order = draw(st.permutations(range(1, draw(st.integers(1, longest)) + 1)))
    heads = dict.fromkeys(order[:1], 0)
    for placed, word in enumerate(order[1:], 1):
        heads[word] = order[draw(st.integers(0, placed - 1))]
    return [heads[word] for word in sorted(heads)]


def is_tree(heads):
    """Whether one word hangs from the root, and every word reaches it."""
    ancestors = np.arange(len(heads) + 1)
    for _ in heads:
        ancestors = np.array([0, *heads])[ancestors]
    return list(heads).count(0) == 1 and min(heads) >= 0 and not ancestors.any()


class PlainState:
    """One arc-standard state, written straight from its definition."""

    def __init__(self, length, labels):
        self.length, self.swap = length, 1 + 2 * labels
        self.stack, self.buffer, self.arcs, self.actions = [0], list(range(1, length + 1)), {}, []

    def apply(self, action):
        self.actions.append(action)
        if action == 0:
            self.stack.append(self.buffer.pop(0))
        elif action == self.swap:
            self.buffer.insert(0, self.stack.pop(-2))
        elif action % 2:
            dependent = self.stack.pop(-2)
            self.arcs[dependent] = (self.stack[-1], (action - 1) // 2)
        else:
            dependent = self.stack.pop()
            self.arcs[dependent] = (self.stack[-1], (action - 2) // 2)
