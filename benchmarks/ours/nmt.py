"""Training and decoding with the Multi30k recipe."""

import json
from pathlib import Path
from typing import Any

import sacrebleu

import leyden
from benchmarks.ours import fitting
from benchmarks.timing import passes_a_second
from leyden import configs
from leyden.config import yaml_reader
from leyden.datamodules.nmt import TranslationData

RECIPE = "nmt/multi30k.yaml"


def write_text(folder: str) -> None:
    """Write the training pairs as our subwords, the validation lines, and the recipe."""
    recipe = yaml_reader.parse((Path(configs.__file__).parent / RECIPE).read_text())
    data = TranslationData(**recipe["data"]["init_args"])
    names, (bitext,) = data.subwords.names(), data.bitexts
    texts = {f"val.{lang}": lines for lang, lines in data.texts("val").items()}
    for lang, corpus in zip(bitext.direction, bitext.corpora, strict=True):
        rows = (corpus[line] for line in bitext.lines.tolist())
        texts[f"train.{lang}"] = [" ".join(names[x] for x in ids) for ids in rows]
    texts["pieces"] = names
    for name, lines in texts.items():
        Path(folder, name).write_text("\n".join(lines) + "\n", encoding="utf-8")
    Path(folder, "recipe.json").write_text(json.dumps(recipe))


def train(warm_up: int, steps: int) -> dict[str, Any]:
    """Both sides take AdamW, as the peer has no Muon, and neither averages its weights."""
    flags = {"config": RECIPE, "model.optimizer": "adamw", "averaging.decay": "null"}
    flags["model.activation_dropout"] = "0.1"  # which the peer cannot turn off by itself
    found = fitting.speed({**flags, "model.lr": 0.001}, warm_up, steps)
    return found | {"value": found["rates"]["tokens"]}


def write_model(folder: str, steps: int) -> None:
    """Write a model that is trained enough for outputs of the right length, and its export."""
    fitting.train(folder, {"config": RECIPE, "model.output_sample": 4000, **fitting.length(steps)})
    where = {"ckpt_path": Path(folder, "model.ckpt"), "output": Path(folder, "export")}
    fitting.command("export", {**where, "format": "ctranslate2"})


def decode(model: str, text: str, beam_size: int) -> dict[str, Any]:
    """The peer has no margin. The row fails if it costs over 0.2 BLEU against the peer."""
    translator = leyden.load(Path(model, "model.ckpt"), beam_size=beam_size, beam_margin=1.0)
    lines, references = (
        Path(text, x).read_text("utf-8").splitlines() for x in ("val.en", "val.fr")
    )
    rate, outputs = passes_a_second(lambda: translator.predict(lines))
    return {"value": rate * len(lines), "score": sacrebleu.corpus_bleu(outputs, [references]).score}
