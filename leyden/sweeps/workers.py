"""Keeping some trials running until the sweep has no more for this machine."""

import signal
import time
from dataclasses import dataclass, field

from leyden import stop_signals
from leyden.errors import Interrupted, LeydenError
from leyden.io import streams
from leyden.sweeps import ranking, scores
from leyden.sweeps.display import say, shown
from leyden.sweeps.folder import SweepFolder
from leyden.sweeps.study import Study
from leyden.sweeps.sweep_file import Sweep
from leyden.sweeps.trial_process import TrialProcess

_POLL_SECONDS = 0.05
_HYPERBAND_POLL_SECONDS = 0.5
_MAX_FAILURES_IN_A_ROW = 10  # in a sweep that has no other end


@dataclass
class Workers:
    """Runs each trial as a process of its own, which may start more.

    Attributes:
        folder_id: Marks the trials that belong to this folder.
        program: The words that start a trial.
        flags: For every trial.
        environments: One for each worker.
    """

    sweep: Sweep
    folder: SweepFolder
    study: Study
    folder_id: str
    program: list[str]
    flags: list[str]
    environments: list[dict[str, str]]
    _jobs: dict[int, TrialProcess] = field(default_factory=dict)
    _signals: list[int] = field(default_factory=list)
    _failures: int = 0

    def run(self) -> None:
        with stop_signals.handled(stop_signals.to_catch(), self._note):
            try:
                self._work()
            finally:
                self._shut_down()
        if self._signals:
            name = signal.Signals(self._signals[0]).name
            raise Interrupted(f"{name} stopped the sweep.", self._signals[0])

    def unfinished(self) -> list[int]:
        """Return this folder's unfinished trials, which other workers may be running."""
        return [
            trial.number
            for trial in self.study.trials()
            if trial.outcome.status == "running" and trial.folder_id == self.folder_id
        ]

    def _work(self) -> None:
        due = 0.0
        while not self._signals:
            for worker, job in list(self._jobs.items()):
                if job.process is None and job.is_vacant():
                    self._begin(worker, job)
                elif job.has_ended() and not self._signals:
                    self._record_outcome(worker, job)
                    due = 0.0
            if time.monotonic() > due or not self._jobs:
                self._apply_hyperband()
                self._fill_idle_workers()
                due = time.monotonic() + _HYPERBAND_POLL_SECONDS
            if not self._jobs:
                return
            time.sleep(_POLL_SECONDS)

    def _fill_idle_workers(self) -> None:
        for worker in range(len(self.environments)):
            if worker not in self._jobs and not self._signals:
                if (job := self._next()) is None:
                    return
                self._jobs[worker] = job

    def _next(self) -> TrialProcess | None:
        """Claim a trial that was cut off, or else a new one."""
        with self.folder.locked():
            job = self._claim()
            if job is None and not self.study.is_complete():
                self.study.add(self.folder_id)
                job = self._claim()
        return job

    def _claim(self) -> TrialProcess | None:
        own = {job.number for job in self._jobs.values()}
        for number in self.unfinished():
            if number not in own and (job := TrialProcess.claim(number, self.folder.trial(number))):
                if number in self.unfinished():  # its worker may have closed it meanwhile
                    return job
                job.release()
        return None

    def _begin(self, worker: int, job: TrialProcess) -> None:
        point, folder = self.study.draw_parameters(job.number).point, job.folder
        assert point is not None
        if job.has_finished():  # just as its sweep was killed
            self._record_outcome(worker, job)
            return
        values = self.sweep.space.flat(point).items()
        verb = "resumes" if folder.last.exists() else "starts"
        settings = " ".join(f"{name}={shown(value)}" for name, value in values)
        say(f"Trial {job.number} {verb}: {settings}")
        arguments = self.sweep.command.filled(
            self.sweep.space.nested(point), self.flags, folder.path
        )
        variables = self.environments[worker]
        job.start(
            [*self.program, *arguments, f"--run_dir={folder.path}"],
            variables | {"WANDB_NAME": f"{variables['WANDB_RUN_GROUP']}-{job.number}"},
        )
        ranking.write(self.folder, self.sweep, self.study)

    def _apply_hyperband(self) -> None:
        if (hyperband := self.sweep.hyperband) is None:
            return
        histories = {job: self._report(job) for job in self._jobs.values()}
        trials = self.study.trials()
        for job, history in histories.items():
            others = [trial.at_bands for trial in trials if trial.number != job.number]
            behind = hyperband.stops(history, others, self.sweep.metric.sign)
            if job.is_alive() and (behind or job.is_stopping) and not job.has_finished():
                job.stop()

    def _report(self, job: TrialProcess) -> list[float]:
        if self.sweep.hyperband is None:
            return []
        history = scores.history(job.folder, self.sweep.metric.name)
        self.study.report(job.number, self.sweep.hyperband.at_bands(history))
        return history

    def _record_outcome(self, worker: int, job: TrialProcess) -> None:
        outcome = job.outcome(self.sweep.metric)
        self._report(job)
        self.study.close(job.number, outcome)
        self._jobs.pop(worker).release()
        ranking.write(self.folder, self.sweep, self.study)
        failed = outcome.status == "failed"
        result = f"{self.sweep.metric.name} {shown(outcome.score)}"
        result = f"{outcome.error} See {job.log}" if failed else result
        say(f"Trial {job.number} {outcome.status}: {result}")
        self._failures = self._failures + 1 if failed else 0
        if self.sweep.limit is None and self._failures >= _MAX_FAILURES_IN_A_ROW:
            raise LeydenError(
                f"{self._failures} trials in a row have failed, and the sweep has no run_cap."
            )

    def _shut_down(self) -> None:
        """Let running trials save. They stay open in the study, and so are resumed."""
        jobs = self._jobs.values()
        if self._signals and any(job.is_alive() for job in jobs):
            say("Saving the running trials. Press Ctrl-C to quit without saving.")
        while alive := [job for job in jobs if job.is_alive()]:
            for job in alive:
                job.stop()
                if job.process and signal.SIGINT in self._signals[1:]:
                    job.process.kill()
            time.sleep(_POLL_SECONDS)
        for job in jobs:
            job.release()

    def _note(self, number: int, frame: object) -> None:
        """Only take note, so that no signal falls between starting a process and keeping it."""
        self._signals.append(number)
        streams.discard_if_stalled()
