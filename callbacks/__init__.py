"""Callbacks that every task shares."""

if __name__ != "leyden.callbacks":
    # A second copy under another name would write class paths that no installed Leyden has.
    raise ImportError("import leyden.callbacks, not callbacks")

from leyden.callbacks.averaging import MovingAverage
from leyden.callbacks.checkpoints import Checkpoints
from leyden.callbacks.early_stopping import EarlyStop
from leyden.callbacks.exhibiting import ShowExhibits
from leyden.callbacks.history import History
from leyden.callbacks.lambdas import LambdaSchedules
from leyden.callbacks.predictions import PredictionWriter
from leyden.callbacks.progress import Progress
from leyden.callbacks.running_loss import RunningLoss
from leyden.callbacks.throughput import Throughput

__all__ = [
    "Checkpoints",
    "EarlyStop",
    "History",
    "LambdaSchedules",
    "MovingAverage",
    "PredictionWriter",
    "Progress",
    "RunningLoss",
    "ShowExhibits",
    "Throughput",
]
