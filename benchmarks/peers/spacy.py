"""spaCy's CNN parser, as `spacy init config --optimize efficiency` sets it up, with no tagger."""

import os
from pathlib import Path
from typing import Any

import spacy
from spacy.cli.init_config import init_config
from spacy.cli.train import train
from spacy.tokens import Doc, DocBin
from thinc.api import NumpyOps, set_current_ops

from benchmarks import treebank
from benchmarks.timing import passes_a_second
from benchmarks.treebank import Tree

# spaCy's own BLIS takes one thread, and on some CPUs has no tuned kernel. NumPy's BLAS is faster.
set_current_ops(NumpyOps(use_blis=False))


def write_model(folder: str, trees: str, passes: int | None) -> None:
    """Train with spaCy's own command, which keeps the model that is best on the dev set."""
    vocab = spacy.blank("en").vocab
    for split in ("train", "dev"):
        docs = DocBin()
        for words, heads, labels in treebank.read(trees, split):
            places = [head - 1 if head else place for place, head in enumerate(heads)]
            docs.add(Doc(vocab, words, heads=places, deps=labels))
        docs.to_disk(f"{split}.spacy")
    init_config(lang="en", pipeline=["parser"], optimize="efficiency").to_disk("config.cfg")
    settings: dict[str, Any] = {f"paths.{split}": f"{split}.spacy" for split in ("train", "dev")}
    settings |= {f"corpora.{split}.gold_preproc": True for split in ("train", "dev")}
    train("config.cfg", folder, overrides={**settings, "training.max_epochs": passes or 10})


def parse(model: str, trees: str, batch: int = 256, split: bool = False) -> dict[str, Any]:
    """Return words a second. Like Leyden, it is told where each sentence starts and ends."""
    nlp, gold = spacy.load(Path(model, "model-best")), treebank.read(trees, "test")
    processes = int(os.environ["OMP_NUM_THREADS"]) if split else 1

    def parsed() -> list[Doc]:
        docs = (
            Doc(nlp.vocab, x.words, sent_starts=[True] + [False] * (len(x.words) - 1)) for x in gold
        )
        return list(nlp.pipe(docs, batch_size=batch, n_process=processes))

    rate, docs = passes_a_second(parsed)
    return {"value": rate * sum(map(len, docs)), "score": treebank.las(gold, map(_tree, docs))}


def _tree(doc: Doc) -> Tree:
    heads = [0 if word.head == word else word.head.i + 1 for word in doc]
    return Tree([word.text for word in doc], heads, [word.dep_.lower() for word in doc])
