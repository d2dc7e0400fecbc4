"""Tagging and parsing EWT's test sentences, from lists of words to CoNLL-U."""

import shutil
from pathlib import Path
from typing import Any

import leyden
from benchmarks import treebank
from benchmarks.timing import passes_a_second
from leyden.datamodules.folders import data_folder
from leyden.datamodules.parser import TreebankData


def write_treebank(folder: str) -> None:
    TreebankData(dataset="ewt").check()  # fetches what is missing
    for split in ("train", "dev", "test"):
        name = f"{split}.conllu"
        shutil.copyfile(data_folder() / "ud-english-ewt" / f"en_ewt-ud-{name}", Path(folder, name))


def parse(model: str, trees: str) -> dict[str, Any]:
    parser, gold = leyden.load(Path(model, "model.ckpt")), treebank.read(trees, "test")
    sentences = [tree.words for tree in gold]
    rate, blocks = passes_a_second(lambda: parser.predict(sentences))
    score = treebank.las(gold, map(treebank.tree, blocks))
    return {"value": rate * sum(map(len, sentences)), "score": score}
