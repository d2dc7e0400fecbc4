"""Opening Optuna's storage: a journal in the sweep's folder, or a database."""

import re
from pathlib import Path

import filelock
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileSymlinkLock

from leyden.errors import UserError


def journal(path: Path) -> BaseStorage:
    return JournalStorage(JournalFileBackend(str(path), _JournalLock(path)))


def database(url: str) -> BaseStorage:
    try:
        return RDBStorage(url)
    except Exception as error:  # each driver has errors of its own
        reason = str(error.__cause__ or error).partition("\n")[0].replace(url, redacted(url))
        raise UserError(
            f"--storage {redacted(url)} cannot be opened ({reason}). Give a database's URL, "
            "such as sqlite:///sweeps.db, and install any driver that it needs."
        ) from None


def redacted(url: str) -> str:
    """Return a URL without its password, or the options that may hold one."""
    return re.sub(r"(://[^:/@]*):.*@", r"\1:***@", url).partition("?")[0]


class _JournalLock(JournalFileSymlinkLock):
    """A lock that the system frees. Optuna's stays for 30 seconds after its holder is killed."""

    def __init__(self, journal: Path) -> None:
        self._journal = journal
        self._lock = filelock.FileLock(journal.with_name(f".{journal.name}.lock"))

    def acquire(self) -> bool:
        self._lock.acquire()
        # A line torn by a full disk would join the next one, and spoil the journal for good.
        with self._journal.open("r+b") as file:
            file.seek(max(0, file.seek(0, 2) - 1))
            if file.read() not in (b"", b"\n"):
                file.seek(0)
                file.truncate(file.read().rfind(b"\n") + 1)
        return True

    def release(self) -> None:
        self._lock.release()
