"""A logger's failure is a warning, and never the end of a run."""

import logging
from collections.abc import Callable, Iterable
from typing import Any

from pytorch_lightning.loggers import Logger

from leyden.errors import Interrupted
from leyden.io.passwords import without_passwords

log = logging.getLogger(__name__)

_METHODS = (
    *("log_metrics", "log_hyperparams", "log_graph"),
    *("save", "sync", "after_save_checkpoint", "finalize"),
)


def forgive(loggers: Iterable[Logger]) -> None:
    """Guard the methods that Lightning and callbacks call.

    They are replaced on the object, because users' code looks for its own logger by its class.
    """
    for logger in loggers:
        reported: list[bool] = []
        for name in _METHODS:
            method = getattr(logger, name, None)
            if method is not None and not isinstance(method, _Forgiven):
                setattr(logger, name, _Forgiven(method, type(logger).__name__, reported))


class _Forgiven:
    """Every call is still tried, since a server may come back. Only the first failure is told."""

    def __init__(self, method: Callable[..., Any], logger: str, reported: list[bool]) -> None:
        self._method, self._logger, self._reported = method, logger, reported

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        try:
            return self._method(*args, **kwargs)
        except Interrupted:
            raise
        except Exception as error:
            if not self._reported:
                self._reported.append(True)
                log.warning(
                    "%s failed, so its record may have gaps. Checkpoints are not affected. %s: %s",
                    self._logger,
                    type(error).__name__,
                    without_passwords(error),
                )
            return None
