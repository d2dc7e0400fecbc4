"""`summary.json`: how a run went, and what it ran on."""

import contextlib
import platform
import sys
from datetime import datetime
from importlib import metadata
from typing import Any

import torch

from leyden.callbacks import Throughput
from leyden.io.release import FORMAT_VERSION, VERSION
from leyden.io.run_folder import RunFolder
from leyden.loggers.wandb_run import WandbRun
from leyden.training.trainer import Trainer

_LIBRARIES = ("torch", "pytorch-lightning", "numpy", "sentencepiece", "sacrebleu", "wandb")
_UNJUDGED = {"verdict": "ok", "reason": "Unchecked: no score was compared with a baseline."}


class Summary:
    """Written when an attempt starts and when it ends, on top of what earlier attempts wrote."""

    def __init__(
        self, folder: RunFolder, checksums: dict[str, str], earlier: dict[str, Any]
    ) -> None:
        self._folder = folder
        self._throughput: Throughput | None = None
        self._contents: dict[str, Any] = {
            "status": None,
            "step": 0,
            "best": {},
            "times": {"started": _now()},
            **earlier,
            "format_version": FORMAT_VERSION,
            "versions": {
                "leyden": VERSION,
                "python": platform.python_version(),
                **{name: metadata.version(name) for name in _LIBRARIES},
            },
            "checksums": checksums,
        }

    def watch(
        self, raised: dict[str, Any], step: int, throughput: Throughput, tracked: WandbRun | None
    ) -> None:
        """Note what this attempt adds to the run."""
        self._throughput = throughput
        extensions = self._contents.get("extensions", [])
        for key, (old, new) in raised.items():
            if (entry := {"step": step, "setting": key, "from": old, "to": new}) not in extensions:
                self._contents["extensions"] = extensions = [*extensions, entry]
        if tracked is not None:
            self._contents["wandb"] = {"id": tracked.id, "where": tracked.location()}

    def write(self, status: str, trainer: Trainer, best: dict[str, Any], step: int) -> None:
        """Record the run's status, with `step` as the one in `last.ckpt`."""
        device = trainer.strategy.root_device
        self._contents |= {"status": status, "step": step, "best": best or self._contents["best"]}
        for key in ("verdict", "reason", "choices"):
            self._contents.pop(key, None)
        if status == "finished":
            judged = self._contents["best"] if "verdict" in self._contents["best"] else _UNJUDGED
            self._contents |= {key: judged[key] for key in ("verdict", "reason") if key in judged}
        if choices := trainer.run_record.get("choices"):
            self._contents["choices"] = choices
        self._contents["hardware"] = {
            "device": torch.cuda.get_device_name(device) if device.type == "cuda" else device.type,
            "processes": trainer.num_nodes * trainer.num_devices,
            "threads": torch.get_num_threads(),
            "precision": trainer.precision,
            "processor": torch.cpu.get_capabilities().get("cpu_name"),
            "kernels": trainer.kernels,
            "peak_memory_mb": _peak_memory_mb(),
        }
        self._folder.write_summary(self._contents)

    def close(self, status: str, trainer: Trainer, best: dict[str, Any], step: int) -> None:
        """Record the end of this attempt."""
        assert self._throughput is not None
        seconds = {f"{name}_seconds": round(x, 1) for name, x in self._throughput.seconds.items()}
        self._contents["times"] |= {"ended": _now(), **seconds}
        failed = status != "finished"
        # On a full disk, the error that ended the run is the one to report.
        with contextlib.suppress(*[OSError] * failed):
            self.write(status, trainer, best, step)


def _now() -> str:
    return datetime.now().astimezone().isoformat(timespec="seconds")


def _peak_memory_mb() -> int | None:
    if sys.platform == "win32":
        return None
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak >> (20 if sys.platform == "darwin" else 10)
