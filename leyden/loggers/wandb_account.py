"""W&B's own settings and login, asked for without a prompt or a long wait."""

import io
import os
import ssl
import urllib.error
import urllib.request
from contextlib import redirect_stderr
from typing import Any
from urllib.parse import urlsplit


def settings() -> Any:
    """Return what W&B has read from its files and variables."""
    os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
    import wandb

    return wandb.setup().settings


def mode() -> str:
    """Return W&B's mode. Its variable beats its files, and spares a disabled run the import."""
    return os.environ.get("WANDB_MODE") or settings().mode


def why_offline(timeout: float) -> str:
    """Look before `wandb.init` does: it would prompt for a key, and keep retrying a server."""
    import wandb

    if wandb.run is not None:  # a Python caller's, during which `wandb.login` does nothing
        if wandb.run.offline or wandb.run.disabled:
            return "the W&B run that is already open is not online"
    elif not _log_in():
        return "no API key"
    address = urlsplit(settings().base_url)
    server = address._replace(netloc=address.netloc.rpartition("@")[2]).geturl()  # no account
    try:
        urllib.request.urlopen(server, timeout=timeout).close()
    except urllib.error.HTTPError:
        pass  # any answer will do
    except OSError as error:
        if not isinstance(getattr(error, "reason", None), ssl.SSLError):  # that is W&B's to judge
            return f"{server} is not answering"
    return ""


def _log_in() -> bool:
    import wandb

    session = settings()
    before = session.mode, session.silent
    # `--wandb.mode online` beats a stored mode. Unless silent, W&B asks the server for a name.
    session.mode, session.silent = "online", True
    try:
        with redirect_stderr(io.StringIO()):  # it would print the server's URL, password and all
            return wandb.login(prompt=False, verify=False)
    finally:
        session.mode, session.silent = before
