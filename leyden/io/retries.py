"""Trying a download again, if waiting may mend it."""

import http.client
import logging
import ssl
from collections.abc import Callable
from typing import TypeVar
from urllib.error import HTTPError, URLError

import tenacity

from leyden.io.passwords import failure_reason

log = logging.getLogger(__name__)
T = TypeVar("T")
ATTEMPTS, FIRST_WAIT_SECONDS = 5, 1.0
_BUSY = (408, 429, 500, 502, 503, 504)
_CUT_OFF = (ConnectionResetError, ssl.SSLEOFError)


class Garbled(OSError):
    """What arrived is not the published file."""


def retried(download: Callable[[], T]) -> T:
    """Call `download` until it succeeds, waiting twice as long each time, or raise its error."""
    return tenacity.Retrying(
        retry=_may_pass,
        stop=tenacity.stop_after_attempt(ATTEMPTS),
        wait=tenacity.wait_exponential(FIRST_WAIT_SECONDS),
        before_sleep=_announce,
        reraise=True,
    )(download)


def _may_pass(state: tenacity.RetryCallState) -> bool:
    error = state.outcome.exception() if state.outcome else None
    if isinstance(error, HTTPError):
        return error.code in _BUSY
    if isinstance(error, URLError):  # a machine that is offline should hear so at once
        return state.attempt_number > 1 or isinstance(error.reason, _CUT_OFF)
    if isinstance(error, RuntimeError):  # torch's hub has no class for a file that is cut short
        return str(error).startswith("invalid hash value")
    broken = (Garbled, ConnectionError, TimeoutError, ssl.SSLError)
    return isinstance(error, (*broken, http.client.IncompleteRead, http.client.BadStatusLine))


def _announce(state: tenacity.RetryCallState) -> None:
    assert state.outcome is not None
    reason = failure_reason(state.outcome.exception())
    log.warning("The download failed (%s). Trying again in %g s.", reason, state.upcoming_sleep)
