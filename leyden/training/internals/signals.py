"""Lightning's signal handlers, replaced by ones that only take note."""

from typing import Any

from pytorch_lightning.trainer.connectors.signal_connector import _SignalConnector

from leyden.training.signals import Signals


class SignalConnector(_SignalConnector):
    """Lightning's own handlers talk to the other ranks, which hangs in the middle of a step."""

    def __init__(self, trainer: Any, signals: Signals) -> None:
        super().__init__(trainer)
        self._signals = signals

    def register_signal_handlers(self) -> None:
        self._original_handlers = self._signals.listen(self._register_signal)
