"""The record of a sweep's trials, which all of its workers share as an Optuna study."""

from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import optuna
from optuna.storages import BaseStorage
from optuna.study import StudyDirection
from optuna.trial import FrozenTrial, TrialState

from leyden.errors import require
from leyden.sweeps import search
from leyden.sweeps.sweep_file import Sweep
from leyden.sweeps.trial import Outcome, Status, Trial

_STATES: dict[Status, TrialState] = {
    "finished": TrialState.COMPLETE,
    "stopped": TrialState.PRUNED,
    "running": TrialState.RUNNING,
    "failed": TrialState.FAIL,
}


class Study:
    """Uses the storage itself, since Optuna's `Study.ask` cannot resume an unfinished trial."""

    def __init__(self, storage: BaseStorage, name: str, sweep: Sweep, seed: int) -> None:
        try:
            storage.get_study_id_from_name(name)
        except KeyError:
            with suppress(optuna.exceptions.DuplicatedStudyError):  # another machine was quicker
                storage.create_new_study([StudyDirection[sweep.metric.goal.upper()]], name)
        self._storage, self._study_id = storage, storage.get_study_id_from_name(name)
        self._sweep, self._seed = sweep, seed
        self._domains = search.domains(sweep.space)

    def require_same(self, definition: dict[str, Any], where: str, remedy: str) -> None:
        """Record what the sweep is, or refuse to mix it with another."""
        saved = self._storage.get_study_user_attrs(self._study_id).get("leyden")
        if saved is None:
            self._storage.set_study_user_attr(self._study_id, "leyden", definition)
            return
        for key, value in definition.items():
            require(
                saved.get(key) == value,
                f"{where} holds a sweep that differs in its {key}: {saved.get(key)!r:.250} there, "
                f"and {value!r:.250} here. {remedy}",
            )

    def trials(self) -> list[Trial]:
        """Return the trials so far, without any that machines added at once beyond the limit."""
        frozen = self._storage.get_all_trials(self._study_id, deepcopy=False)
        return [self._trial(each) for each in frozen[: self._sweep.limit]]

    def is_complete(self) -> bool:
        """Whether no more trials are to be added."""
        trials = self.trials()
        scores = [each.outcome.score for each in trials if each.outcome.status == "finished"]
        reached = any(score is not None and self._sweep.metric.reached(score) for score in scores)
        return reached or len(trials) == self._sweep.limit

    def add(self, folder_id: str) -> None:
        """Add a trial, to be run in a folder. Its number is unique, so no two repeat a point."""
        blank = optuna.create_trial(state=TrialState.RUNNING, user_attrs={"home": folder_id})
        self._storage.create_new_trial(self._study_id, blank)

    def draw_parameters(self, number: int) -> Trial:
        """Return a trial, having drawn any parameters that it lacks."""
        trial_id = self._trial_id(number)
        known = self._storage.get_trial(trial_id).params
        if missing := [name for name in self._domains if name not in known]:
            point = search.propose(self._sweep, self._seed, number, self.trials())
            for name in missing:
                domain = self._domains[name]
                value = domain.to_internal_repr(point[name])
                self._storage.set_trial_param(trial_id, name, value, domain)
        return self._trial(self._storage.get_trial(trial_id))

    def report(self, number: int, at_bands: Mapping[int, float]) -> None:
        trial_id = self._trial_id(number)
        known = self._storage.get_trial(trial_id).intermediate_values
        for band in at_bands.keys() - known.keys():
            self._storage.set_trial_intermediate_value(trial_id, band, at_bands[band])

    def close(self, number: int, outcome: Outcome) -> None:
        trial_id = self._trial_id(number)
        details = {key: getattr(outcome, key) for key in ("error", "config", "verdict", "reason")}
        self._storage.set_trial_user_attr(trial_id, "outcome", details)
        values = None if outcome.score is None else [outcome.score]
        self._storage.set_trial_state_values(trial_id, _STATES[outcome.status], values)

    def _trial_id(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study_id, number)

    def _trial(self, frozen: FrozenTrial) -> Trial:
        status = next(status for status, state in _STATES.items() if state == frozen.state)
        details = frozen.user_attrs.get("outcome", {}) if status != "running" else {}
        return Trial(
            frozen.number,
            frozen.user_attrs["home"],
            frozen.params if len(frozen.params) == len(self._domains) else None,
            Outcome(status, frozen.value, **details),
            frozen.intermediate_values,
        )
