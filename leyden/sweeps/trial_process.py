"""The process of one trial: claiming it, running it, and reading how it ended."""

import ctypes
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

import filelock

from leyden.errors import UserError
from leyden.io.run_folder import RunFolder
from leyden.sweeps import scores
from leyden.sweeps.sweep_file import Metric
from leyden.sweeps.trial import Outcome

_PR_SET_PDEATHSIG = 1
_SECONDS_TO_SAVE = 300
# Whatever killed a trial may be about to kill the sweep. Then the trial was cut off, not failed.
_FAILURE_GRACE_SECONDS = 2


class TrialProcess:
    """Holds a lock on a trial. The system frees it if the sweep dies, so another can go on."""

    def __init__(self, number: int, folder: RunFolder, claim: filelock.BaseFileLock) -> None:
        self.number, self.folder, self._claim = number, folder, claim
        self.log = folder.path / "output.log"
        self.process: subprocess.Popen[bytes] | None = None
        self._log_start = 0
        self._stopped_at: float | None = None
        self._ended_at: float | None = None

    @classmethod
    def claim(cls, number: int, folder: RunFolder) -> "TrialProcess | None":
        """Return None if another worker has the trial."""
        folder.path.mkdir(parents=True, exist_ok=True)
        claim = _try_lock(folder.path / ".claim")
        return cls(number, folder, claim) if claim else None

    def release(self) -> None:
        self._claim.release()

    def is_vacant(self) -> bool:
        """Whether no `fit` is in the folder. That of a sweep just killed may still be saving."""
        lock = _try_lock(self.folder.lock)
        if lock:
            lock.release()
        return lock is not None

    def has_finished(self) -> bool:
        return self.folder.read_summary().get("status") == "finished"

    def start(self, command: list[str], variables: dict[str, str]) -> None:
        with self.log.open("ab") as log:
            self._log_start = log.tell()
            try:
                self.process = subprocess.Popen(
                    command,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                    env=variables,
                    preexec_fn=_ending_with_parent(),
                )
            except (FileNotFoundError, PermissionError) as error:
                raise UserError(
                    f"The sweep's command, {command[0]}, cannot be started: {error.strerror}."
                ) from None

    def stop(self) -> None:
        """Ask the trial to save and end; called again much later, kill it."""
        if self.process is None:
            return
        if self._stopped_at is None:
            self._stopped_at = time.monotonic()
            self.process.terminate()
        elif time.monotonic() - self._stopped_at > _SECONDS_TO_SAVE:
            self.process.kill()

    @property
    def is_stopping(self) -> bool:
        return self._stopped_at is not None

    def is_alive(self) -> bool:
        return self.process is not None and self.process.poll() is None

    def has_ended(self) -> bool:
        if self.process is None or self.is_alive():
            return False
        self._ended_at = self._ended_at or time.monotonic()
        in_doubt = not 0 <= self.process.returncode <= 128 and not self.is_stopping
        return not in_doubt or time.monotonic() - self._ended_at > _FAILURE_GRACE_SECONDS

    def outcome(self, metric: Metric) -> Outcome:
        score = scores.score(self.folder, metric)
        if self.has_finished():
            if score is None:
                return Outcome("failed", error=f"It logged no finite {metric.name}.")
            summary = self.folder.read_summary()
            judged = {key: summary.get(key) for key in ("verdict", "reason")}
            return Outcome("finished", score, config=self._config(metric, score), **judged)
        if self.is_stopping:
            return Outcome("stopped", score)
        return Outcome("failed", error=self._error())

    def _config(self, metric: Metric, score: float) -> str:
        threads = self.folder.read_summary().get("hardware", {}).get("threads")
        heading = f"# Trial {self.number}, which scored {metric.name} {score:.6g}"
        heading += f" with OMP_NUM_THREADS={threads}" if threads else ""
        return f"{heading}.\n{self.folder.config.read_text('utf-8')}"

    def _error(self) -> str:
        assert self.process is not None
        status = self.process.returncode
        if status < 0:
            hint = ", as happens when memory runs out" if status == -9 else ""
            return f"Killed by signal {-status}{hint}."
        if status == 0:
            return "The command ended, but left no finished run in its --run_dir."
        with self.log.open("rb") as log:
            log.seek(max(self._log_start, log.seek(0, 2) - 20_000))
            lines = log.read().decode(errors="replace").strip().splitlines()
        own = [line.removeprefix("Error: ") for line in lines if line.startswith("Error: ")]
        return (own or lines or [f"It ended with status {status}."])[-1].strip()[:500]


def _try_lock(path: Path) -> filelock.BaseFileLock | None:
    lock = filelock.FileLock(path, timeout=0)
    try:
        lock.acquire()
    except filelock.Timeout:
        return None
    return lock


def _ending_with_parent() -> Callable[[], object] | None:
    """Have Linux tell a trial to save and end if its sweep is killed."""
    if sys.platform != "linux":
        return None
    prctl = ctypes.CDLL(None).prctl
    return lambda: prctl(_PR_SET_PDEATHSIG, int(signal.SIGTERM))
