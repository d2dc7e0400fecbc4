"""`--trainer.kernels`: which library multiplies a CPU's matrices in training, and how exactly."""

import os
from contextlib import ExitStack
from typing import Any, Literal, get_args

import pytorch_lightning as pl

from leyden.errors import require
from leyden.training import products
from leyden.training.internals import onednn

Kernels = Literal["auto", "plain", "onednn", "bf16"]


def chosen(asked: Kernels, in_fp32_on_a_cpu: bool) -> products.Kind:
    """Choose by what the processor can do, never by timing, so that a run repeats."""
    if asked == "auto" and in_fp32_on_a_cpu:
        asked = os.environ.get("LEYDEN_KERNELS", "auto")  # type: ignore[assignment]
        require(asked in get_args(Kernels), "LEYDEN_KERNELS must be plain, onednn or bf16.")
    if asked == "auto":
        return _fastest() if in_fp32_on_a_cpu else "plain"
    require(
        asked == "plain" or in_fp32_on_a_cpu,
        f"--trainer.kernels {asked} is for uncompiled training on a CPU, in precision 32-true.",
    )
    require(
        asked != "onednn" or onednn.has_products(),
        "This torch has no oneDNN products for this processor; use --trainer.kernels auto.",
    )
    return asked


def _fastest() -> products.Kind:
    return "bf16" if onednn.has_avx512() and products.has_bf16() else products.fastest_in_fp32()


class UseKernels(pl.Callback):
    """Applies them to training steps alone, so that a model is always scored in fp32."""

    def __init__(self, kind: products.Kind) -> None:
        self._kind, self._step = kind, ExitStack()

    def on_train_batch_start(self, *args: Any) -> None:
        self._step.enter_context(products.taken_by(self._kind))

    def on_train_batch_end(self, *args: Any) -> None:
        self._step.close()

    def on_train_epoch_end(self, *args: Any) -> None:
        self._step.close()  # a module may skip the rest of an epoch from within a batch's start

    def on_exception(self, *args: Any) -> None:
        self._step.close()
