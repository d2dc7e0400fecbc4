"""Runs each measurement in a fresh process, under the same threads and allocator settings.

This process never imports torch, because a child's peak memory starts at its parent's.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from benchmarks import environment

CHECKOUT = Path(__file__).parents[1]
Result = dict[str, Any]
# glibc otherwise gives big tensors back to the system, which slows some peers several times.
_ALLOCATOR = {
    "MALLOC_MMAP_MAX_": "0",
    "MALLOC_TRIM_THRESHOLD_": str(2**36),
    "MALLOC_TOP_PAD_": str(2**26),
}


class Failed(Exception):
    """A measurement could not be made."""


@dataclass(frozen=True)
class Host:
    """Where functions run.

    Attributes:
        folder: Keeps prepared data and trained models from one benchmark to the next.
        threads: What each side may use.
        gpus: Whether CUDA devices are left in sight.
        peer_passes: Cuts the parsing peers' training short, which lowers their scores.
    """

    folder: Path
    threads: int
    gpus: bool = False
    peer_passes: int | None = None

    def run(self, function: str, /, **arguments: Any) -> Result:
        """Call `ours.module:function` or `peers.module:function`, in an empty working folder.

        Leyden's cache is empty too, so that it gains nothing from earlier runs.
        """
        is_peer = function.startswith("peers.")
        try:
            python = environment.python_of_peers() if is_peer else Path(sys.executable)
        except subprocess.CalledProcessError:
            raise Failed("The peers could not be installed; pip's message is above.") from None
        self.folder.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(prefix="scratch-", dir=self.folder) as scratch:
            result = Path(scratch, "result.json")
            settings = {
                **os.environ,
                **_ALLOCATOR,
                **{f"{x}_NUM_THREADS": str(self.threads) for x in ("OMP", "MKL", "OPENBLAS")},
                "PYTHONPATH": str(CHECKOUT),
                "LEYDEN_CACHE": str(Path(scratch, "cache")),
                "PYSTOW_HOME": str(Path(scratch, "cache")),
                **({} if self.gpus else {"CUDA_VISIBLE_DEVICES": ""}),
                "WANDB_MODE": "offline",
                "WANDB_ERROR_REPORTING": "false",
            }
            if "LEYDEN_DATA" in settings:
                settings["LEYDEN_DATA"] = str(Path(settings["LEYDEN_DATA"]).expanduser().absolute())
            call = [f"benchmarks.{function}", json.dumps(arguments, default=str), str(result)]
            done = subprocess.run(
                [python, "-m", "benchmarks.worker", *call],
                cwd=scratch,
                env=settings,
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
                errors="replace",
            )
            if done.returncode:
                raise Failed("\n".join([f"{function} failed:", *done.stdout.splitlines()[-12:]]))
            return json.loads(result.read_text())

    def made(self, name: str, function: str, /, **arguments: Any) -> Path:
        """Return a folder that a function fills, unless an earlier benchmark has left it."""
        whole, partial = self.folder / name, self.folder / f"{name}.partial"
        if not whole.exists():
            print(f"Making {whole}", file=sys.stderr)
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            self.run(function, folder=partial, **arguments)
            partial.rename(whole)
        return whole

    def made_together(self, *orders: tuple[str, str, dict[str, Any]]) -> list[Path]:
        """As `made`, for several at once, which share the threads."""
        host = replace(self, threads=max(1, self.threads // len(orders)))
        with ThreadPoolExecutor(len(orders)) as pool:
            return list(pool.map(lambda x: host.made(x[0], x[1], **x[2]), orders))


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--threads", type=count, default=2, help="Settings were chosen for 2.")
    kept = "Keeps prepared data and trained models. Delete it to have them made again."
    parser.add_argument("--folder", type=Path, default=Path("runs/bench"), help=kept)


def chosen(given: argparse.Namespace, gpus: bool = False) -> Host:
    return Host(given.folder.absolute(), given.threads, gpus)


def count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError("give a whole number, at least 1.")
    return int(text)
