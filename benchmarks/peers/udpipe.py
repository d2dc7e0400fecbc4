"""UDPipe 1's tagger and parser, with their default networks and no lemmas or features."""

import os
from concurrent.futures import ProcessPoolExecutor
from functools import cache
from itertools import chain, repeat
from pathlib import Path
from typing import Any

from ufal import udpipe

from benchmarks import treebank
from benchmarks.timing import passes_a_second

_BATCH = 64  # sentences that a process takes at a time
# Leyden's recipe predicts neither, so the peer is spared them too.
_TAGS_ALONE = "use_lemma=0;provide_lemma=0;use_feats=0;provide_feats=0"


def write_model(folder: str, trees: str, passes: int | None) -> None:
    """Train for some passes, or as long as UDPipe does, keeping what is best on the dev set."""
    length = "" if passes is None else f"iterations={passes}"
    train, dev = (_read(Path(trees, f"{split}.conllu")) for split in ("train", "dev"))
    error = udpipe.ProcessingError()
    model = udpipe.Trainer.train(
        "morphodita_parsito", train, dev, "none", f"{_TAGS_ALONE};{length}", length, error
    )
    if error.occurred():
        raise RuntimeError(error.message)
    Path(folder, "model.udpipe").write_bytes(model)


def parse(model: str, trees: str) -> dict[str, Any]:
    """Return words a second, from lists of words to CoNLL-U, with a process for each thread."""
    gold = treebank.read(trees, "test")
    sentences = [tree.words for tree in gold]
    batches = [sentences[start : start + _BATCH] for start in range(0, len(sentences), _BATCH)]
    with ProcessPoolExecutor(int(os.environ["OMP_NUM_THREADS"])) as pool:
        rate, blocks = passes_a_second(lambda: [*chain(*pool.map(_parsed, repeat(model), batches))])
    score = treebank.las(gold, map(treebank.tree, blocks))
    return {"value": rate * sum(map(len, sentences)), "score": score}


def _read(path: Path) -> udpipe.Sentences:
    reader, sentences = udpipe.InputFormat.newConlluInputFormat(), udpipe.Sentences()
    reader.setText(path.read_text("utf-8"))
    while reader.nextSentence(sentence := udpipe.Sentence()):
        sentences.push_back(sentence)
    return sentences


@cache
def _loaded(folder: str) -> udpipe.Model:
    return udpipe.Model.load(str(Path(folder, "model.udpipe")))


def _parsed(folder: str, sentences: list[list[str]]) -> list[str]:
    model, writer, blocks = _loaded(folder), udpipe.OutputFormat.newConlluOutputFormat(), []
    for words in sentences:
        sentence = udpipe.Sentence()
        for word in words:
            sentence.addWord(word)
        model.tag(sentence, model.DEFAULT)
        # A beam of 1 is its fastest setting, and Leyden's recipe is greedy too.
        model.parse(sentence, "beam_search=1")
        blocks.append(writer.writeSentence(sentence))
    return blocks
