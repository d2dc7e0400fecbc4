"""Each task's data at some multiple of a size, and the cost of fitting and predicting on it."""

import time
from pathlib import Path
from typing import Any

from benchmarks.ours import fitting
from leyden.datamodules.nmt import TranslationData

_WARM_UP, _STEPS = 5, 20


def write(name: str, data: str, times: int, folder: str) -> None:
    """Write `data`, a root for training, and `input`, something to predict on."""
    root = Path(folder, "data")
    root.mkdir()
    inputs = _WRITERS[name](Path(data), root, times)
    Path(folder, "input").write_text("\n".join(inputs) + "\n", encoding="utf-8")


def fit(recipe: str, folder: str) -> dict[str, Any]:
    found = fitting.speed({"config": recipe, "data.root": Path(folder, "data")}, _WARM_UP, _STEPS)
    Path("run/checkpoints/last.ckpt").rename(Path(folder, "model.ckpt"))
    return found


def predict(model: str, folder: str) -> dict[str, Any]:
    """Time the `predict` command, from reading the checkpoint to the last output."""
    began = time.perf_counter()
    fitting.command(
        "predict", {"ckpt_path": model, "input": Path(folder, "input"), "output": "out"}
    )
    return {"seconds": time.perf_counter() - began}


def _lines(path: Path) -> list[str]:
    return path.read_text("utf-8").splitlines()


def _text(data: Path, root: Path, times: int) -> list[str]:
    """Multi30k's pairs, repeated."""
    corpus = TranslationData(dataset="multi30k", directions="from_first")
    for lang, text in corpus.sources.train.items():
        (root / f"train.{lang}").write_text("\n".join([*text.file.lines()] * times), "utf-8")
    return _lines(data / "val.en")[:200] * times


def _triples(data: Path, root: Path, times: int) -> list[str]:
    """Copies of FB15k-237, each with entities of its own."""
    facts = [line.split("\t") for line in _lines(data / "train.txt")]
    copies = [f"{h}#{n}\t{r}\t{t}#{n}\n" for n in range(times) for h, r, t in facts]
    (root / "train.txt").write_text("".join(copies), "utf-8")
    return [f"{head}#0\t{relation}\t?" for head, relation, _ in facts[: 2000 * times]]


def _pictures(data: Path, root: Path, times: int) -> list[str]:
    """Tenths of CIFAR-10."""
    paths = [x for n, x in enumerate(sorted(data.glob("train/*/*"))) if n % 10 < times]
    rows = [f"{path},{path.parent.name}\n" for path in paths]
    (root / "train.csv").write_text("".join(["path,label\n", *rows]), "utf-8")
    return [str(path) for path in paths[::5]]


def _trees(data: Path, root: Path, times: int) -> list[str]:
    """EWT's trees, repeated."""
    (root / "train.conllu").write_text((data / "train.conllu").read_text("utf-8") * times, "utf-8")
    return _lines(data / "dev.conllu") * times


_WRITERS = {"multi30k": _text, "fb15k-237": _triples, "cifar10": _pictures, "ewt": _trees}
