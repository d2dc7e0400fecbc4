"""Keeping some trials running until the sweep has no more for this machine."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from leyden.errors import STOP_SIGNALS, Interrupted, LeydenError
from leyden.sweeps import ranking, scores
from leyden.sweeps.attempt import Attempt
from leyden.sweeps.display import say, shown
from leyden.sweeps.folder import SweepFolder
from leyden.sweeps.ledger import Ledger
from leyden.sweeps.sweep_file import Sweep

_SECONDS_BETWEEN_LOOKS = 0.05
_SECONDS_BETWEEN_JUDGEMENTS = 0.5
_MOST_FAILURES_IN_A_ROW = 10  # in a sweep that has no other end


@dataclass
class Workers:
    """Runs each trial as a process of its own, which may start more.

    Attributes:
        home: The folder's id.
        program: The words that start a trial.
        flags: For every trial.
        environments: One for each worker.
    """

    sweep: Sweep
    folder: SweepFolder
    ledger: Ledger
    home: str
    program: list[str]
    flags: list[str]
    environments: list[dict[str, str]]
    _attempts: dict[int, Attempt] = field(default_factory=dict)
    _signals: list[int] = field(default_factory=list)
    _failures: int = 0

    def run(self) -> None:
        with self._noting_signals():
            try:
                self._work()
            finally:
                self._leave()
        if self._signals:
            name = signal.Signals(self._signals[0]).name
            raise Interrupted(f"{name} stopped the sweep.", self._signals[0])

    def cut_off(self) -> list[int]:
        """Return this folder's unfinished trials, which other workers may be running."""
        return [
            trial.number
            for trial in self.ledger.trials()
            if trial.outcome.status == "running" and trial.home == self.home
        ]

    def _work(self) -> None:
        due = 0.0
        while not self._signals:
            for worker, attempt in list(self._attempts.items()):
                if attempt.process is None and attempt.is_vacant():
                    self._begin(worker, attempt)
                elif attempt.has_ended() and not self._signals:
                    self._settle(worker, attempt)
                    due = 0.0
            if time.monotonic() > due or not self._attempts:
                self._judge()
                self._fill()
                due = time.monotonic() + _SECONDS_BETWEEN_JUDGEMENTS
            if not self._attempts:
                return
            time.sleep(_SECONDS_BETWEEN_LOOKS)

    def _fill(self) -> None:
        for worker in range(len(self.environments)):
            if worker not in self._attempts and not self._signals:
                if (attempt := self._next()) is None:
                    return
                self._attempts[worker] = attempt

    def _next(self) -> Attempt | None:
        """Claim a trial that was cut off, or else a new one."""
        with self.folder.locked():
            attempt = self._claim()
            if attempt is None and not self.ledger.is_closed():
                self.ledger.add(self.home)
                attempt = self._claim()
        return attempt

    def _claim(self) -> Attempt | None:
        own = {attempt.number for attempt in self._attempts.values()}
        for number in self.cut_off():
            if number not in own and (attempt := Attempt.claim(number, self.folder.trial(number))):
                if number in self.cut_off():  # its worker may have closed it meanwhile
                    return attempt
                attempt.release()
        return None

    def _begin(self, worker: int, attempt: Attempt) -> None:
        point, folder = self.ledger.drawn(attempt.number).point, attempt.folder
        assert point is not None
        if attempt.has_finished():  # just as its sweep was killed
            self._settle(worker, attempt)
            return
        values = self.sweep.space.flat(point).items()
        verb = "resumes" if folder.last.exists() else "starts"
        settings = " ".join(f"{name}={shown(value)}" for name, value in values)
        say(f"Trial {attempt.number} {verb}: {settings}")
        arguments = self.sweep.command.filled(
            self.sweep.space.nested(point), self.flags, folder.path
        )
        variables = self.environments[worker]
        attempt.start(
            [*self.program, *arguments, f"--run_dir={folder.path}"],
            variables | {"WANDB_NAME": f"{variables['WANDB_RUN_GROUP']}-{attempt.number}"},
        )
        ranking.write(self.folder, self.sweep, self.ledger)

    def _judge(self) -> None:
        if (hyperband := self.sweep.hyperband) is None:
            return
        histories = {attempt: self._report(attempt) for attempt in self._attempts.values()}
        trials = self.ledger.trials()
        for attempt, history in histories.items():
            others = [trial.at_bands for trial in trials if trial.number != attempt.number]
            behind = hyperband.stops(history, others, self.sweep.metric.sign)
            if (
                attempt.is_alive()
                and (behind or attempt.is_stopping)
                and not attempt.has_finished()
            ):
                attempt.stop()

    def _report(self, attempt: Attempt) -> list[float]:
        if self.sweep.hyperband is None:
            return []
        history = scores.history(attempt.folder, self.sweep.metric.name)
        self.ledger.report(attempt.number, self.sweep.hyperband.at_bands(history))
        return history

    def _settle(self, worker: int, attempt: Attempt) -> None:
        outcome = attempt.outcome(self.sweep.metric)
        self._report(attempt)
        self.ledger.close(attempt.number, outcome)
        self._attempts.pop(worker).release()
        ranking.write(self.folder, self.sweep, self.ledger)
        failed = outcome.status == "failed"
        result = f"{self.sweep.metric.name} {shown(outcome.score)}"
        result = f"{outcome.error} See {attempt.log}" if failed else result
        say(f"Trial {attempt.number} {outcome.status}: {result}")
        self._failures = self._failures + 1 if failed else 0
        if self.sweep.limit is None and self._failures >= _MOST_FAILURES_IN_A_ROW:
            raise LeydenError(
                f"{self._failures} trials in a row have failed, and the sweep has no run_cap."
            )

    def _leave(self) -> None:
        """Let running trials save. They stay open in the ledger, and so are resumed."""
        attempts = self._attempts.values()
        if self._signals and any(attempt.is_alive() for attempt in attempts):
            say("Saving the running trials. Press Ctrl-C to quit without saving.")
        while alive := [attempt for attempt in attempts if attempt.is_alive()]:
            for attempt in alive:
                attempt.stop()
                if attempt.process and signal.SIGINT in self._signals[1:]:
                    attempt.process.kill()
            time.sleep(_SECONDS_BETWEEN_LOOKS)
        for attempt in attempts:
            attempt.release()

    @contextmanager
    def _noting_signals(self) -> Iterator[None]:
        """Only take note, so that no signal falls between starting a process and keeping it."""
        numbers = STOP_SIGNALS if threading.current_thread() is threading.main_thread() else []
        before = {x: signal.signal(x, lambda got, _: self._signals.append(got)) for x in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
