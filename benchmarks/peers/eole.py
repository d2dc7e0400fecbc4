"""eole trains a Transformer of the recipe's size, on text that is already cut into subwords."""

import json
import time
from pathlib import Path
from typing import Any

from eole.bin.run.train import train as run
from eole.config.run import TrainConfig
from eole.trainer import Trainer


def train(text: str, warm_up: int, steps: int, **changes: Any) -> dict[str, Any]:
    """Return the target tokens a second, by eole's own count, after some steps to warm up."""
    marks: list[tuple[float, int]] = []
    parameters: list[int] = []
    step = Trainer._train_step

    def timed(self: Any, batches: Any, divisor: int, total: Any, *args: Any, **kwargs: Any) -> None:
        step(self, batches, divisor, total, *args, **kwargs)
        marks.append((time.perf_counter(), total.n_tokens))
        if not parameters:
            parameters.append(sum(each.numel() for each in self.model.parameters()))

    Trainer._train_step = timed
    run(TrainConfig(**_settings(Path(text), warm_up + steps, changes)))
    (began, before), (ended, after) = marks[warm_up - 1], marks[-1]
    return {"value": (after - before) / (ended - began), "parameters": parameters[0]}


def _settings(text: Path, steps: int, changes: dict[str, Any]) -> dict[str, Any]:
    recipe = json.loads((text / "recipe.json").read_text())
    model, data = (recipe[section]["init_args"] for section in ("model", "data"))
    pieces = (text / "pieces").read_text("utf-8").splitlines()
    Path("vocabulary").write_text("".join(f"{x}\t1\n" for x in pieces[4:]), encoding="utf-8")
    pairs = {"path_src": str(text / "train.en"), "path_tgt": str(text / "train.fr")}
    return {
        "seed": 1,
        "data": {"corpus": pairs},
        "src_vocab": "vocabulary",
        "share_vocab": True,
        "report_every": steps,
        "model": {
            "architecture": "transformer",
            "hidden_size": model["dim"],
            "heads": model["heads"],
            "transformer_ff": model["feedforward_dim"],
            "encoder": {"layers": model["encoder_layers"]},
            "decoder": {"layers": model["decoder_layers"]},
            "embeddings": {
                "word_vec_size": model["dim"],
                "position_encoding_type": "SinusoidalConcat",
            },
            "share_embeddings": True,
            "share_decoder_embeddings": True,
        },
        "training": {
            "model_path": "model",
            "train_steps": steps,
            "compute_dtype": "fp32",
            "self_attn_backend": "pytorch",
            "batch_type": "tokens",
            "batch_size": data["batch_tokens"],
            "normalization": "tokens",
            "num_workers": 0,  # a worker would only take a core from the matrix products
            "optim": "adamw",
            "learning_rate": 0.001,
            "param_init_method": "xavier_uniform",
            "max_grad_norm": recipe["trainer"]["gradient_clip_val"],
            "dropout": [model["dropout"]],
            "attention_dropout": [0.0],
            "label_smoothing": 0.1,
            "log_attention_entropy": False,
            **changes,
        },
    }
