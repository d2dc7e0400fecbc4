"""A whole process that answers one line, and one that only imports Leyden's two libraries."""

import subprocess
import sys
import time
from pathlib import Path


def predict(model: str) -> dict[str, float]:
    return _seconds("-m", "leyden", "predict", f"--ckpt_path={Path(model, 'model.ckpt')}")


def imports() -> dict[str, float]:
    return _seconds("-c", "import torch, pytorch_lightning")


def _seconds(*arguments: str) -> dict[str, float]:
    began = time.perf_counter()
    subprocess.run([sys.executable, *arguments], input=b"A dog runs.\n", check=True)
    return {"value": time.perf_counter() - began}
