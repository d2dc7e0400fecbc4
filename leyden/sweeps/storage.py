"""Opening Optuna's storage: a journal in the sweep's folder, or a database."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, quote_plus

import filelock
from optuna.exceptions import StorageInternalError
from optuna.storages import BaseStorage, JournalStorage, RDBStorage
from optuna.storages.journal import JournalFileBackend, JournalFileSymlinkLock
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError, SQLAlchemyError

from leyden.errors import LeydenError, UserError, require
from leyden.io.passwords import without_passwords

_ADVICE = (
    "Give a database's URL, such as sqlite:///sweeps.db, and install any driver that it needs."
)
_SECRET_OPTION = re.compile("pass|pwd|secret|token|key|credential|connect$|dsn", re.IGNORECASE)


def journal(path: Path) -> BaseStorage:
    return JournalStorage(JournalFileBackend(str(path), _JournalLock(path)))


def database(url: str) -> BaseStorage:
    parsed = _parsed(url)
    try:
        # Quoted afresh, since Optuna would take braces in a password for a template's.
        return RDBStorage(parsed.render_as_string(hide_password=False))
    except Exception as error:  # each driver has errors of its own
        raise UserError(
            f"--storage {redacted(url)} cannot be opened ({_reason(error, parsed)}). {_ADVICE}"
        ) from None


@contextmanager
def explained(url: str | None) -> Iterator[None]:
    """Turn a database's failure into one message. A traceback could quote its password."""
    try:
        yield
    except (SQLAlchemyError, StorageInternalError) as error:
        if url is None:
            raise
        raise LeydenError(
            f"--storage {redacted(url)} has failed ({_reason(error, _parsed(url))}). Once it "
            "works again, repeat the command with the sweep's --run_dir."
        ) from None


def redacted(url: str) -> str:
    """Return a URL without its password, or the options that may hold one."""
    return _parsed(url).set(query={}).render_as_string(hide_password=True)


def _parsed(url: str) -> URL:
    """What cannot be parsed is never quoted, since nobody can tell which part is the password."""
    try:
        parsed = make_url(url)
    except (ArgumentError, ValueError):
        raise UserError(f"--storage is not a URL. {_ADVICE}") from None
    # SQLAlchemy ends a password at its first @, and would show the rest as the host.
    after_user = url.partition("://")[2].partition(":")[2]
    cut_short = parsed.password is not None and after_user.count("@") > 1
    in_options = re.search(r"\?\w+=", f"{parsed.username}:{parsed.password}")
    require(
        not (cut_short or in_options),
        "--storage has an @ in its password or its options. Write that one as %40.",
    )
    return parsed


def _reason(error: BaseException, url: URL) -> str:
    secret = [url.password or ""]
    for key, values in url.normalized_query.items():
        secret += values if _SECRET_OPTION.search(key) else ()
    secret += [x for each in secret for x in re.findall(r"(?i)pwd=\{?([^;}]+)", each)]  # ODBC's
    forms = [form for x in secret for form in (x, quote(x, safe=" +"), quote_plus(x))]
    return without_passwords(str(error.__cause__ or error), forms).partition("\n")[0]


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
