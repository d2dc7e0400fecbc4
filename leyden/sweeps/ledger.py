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


class Ledger:
    """Uses the storage itself, since `Study.ask` cannot take up a trial that was cut off."""

    def __init__(self, storage: BaseStorage, name: str, sweep: Sweep, seed: int) -> None:
        try:
            storage.get_study_id_from_name(name)
        except KeyError:
            with suppress(optuna.exceptions.DuplicatedStudyError):  # another machine was quicker
                storage.create_new_study([StudyDirection[sweep.metric.goal.upper()]], name)
        self._storage, self._study = storage, storage.get_study_id_from_name(name)
        self._sweep, self._seed = sweep, seed
        self._domains = search.domains(sweep.space)

    def require_same(self, definition: dict[str, Any], where: str, remedy: str) -> None:
        """Record what the sweep is, or refuse to mix it with another."""
        saved = self._storage.get_study_user_attrs(self._study).get("leyden")
        if saved is None:
            self._storage.set_study_user_attr(self._study, "leyden", definition)
            return
        for key, value in definition.items():
            require(
                saved.get(key) == value,
                f"{where} holds a sweep that differs in its {key}: {saved.get(key)!r:.250} there, "
                f"and {value!r:.250} here. {remedy}",
            )

    def trials(self) -> list[Trial]:
        """Return the trials so far, without any that machines added at once beyond the limit."""
        frozen = self._storage.get_all_trials(self._study, deepcopy=False)
        return [self._trial(each) for each in frozen[: self._sweep.limit]]

    def is_closed(self) -> bool:
        """Whether no more trials are to be added."""
        trials = self.trials()
        scores = [each.outcome.score for each in trials if each.outcome.status == "finished"]
        reached = any(score is not None and self._sweep.metric.reached(score) for score in scores)
        return reached or len(trials) == self._sweep.limit

    def add(self, home: str) -> None:
        """Add a trial, to be run in a folder. Its number is unique, so no two repeat a point."""
        blank = optuna.create_trial(state=TrialState.RUNNING, user_attrs={"home": home})
        self._storage.create_new_trial(self._study, blank)

    def drawn(self, number: int) -> Trial:
        """Return a trial, having drawn any parameters that it lacks."""
        key = self._key(number)
        known = self._storage.get_trial(key).params
        if missing := [name for name in self._domains if name not in known]:
            point = search.propose(self._sweep, self._seed, number, self.trials())
            for name in missing:
                domain = self._domains[name]
                value = domain.to_internal_repr(point[name])
                self._storage.set_trial_param(key, name, value, domain)
        return self._trial(self._storage.get_trial(key))

    def report(self, number: int, at_bands: Mapping[int, float]) -> None:
        key = self._key(number)
        known = self._storage.get_trial(key).intermediate_values
        for band in at_bands.keys() - known.keys():
            self._storage.set_trial_intermediate_value(key, band, at_bands[band])

    def close(self, number: int, outcome: Outcome) -> None:
        key = self._key(number)
        details = {"error": outcome.error, "config": outcome.config}
        self._storage.set_trial_user_attr(key, "outcome", details)
        values = None if outcome.score is None else [outcome.score]
        self._storage.set_trial_state_values(key, _STATES[outcome.status], values)

    def _key(self, number: int) -> int:
        return self._storage.get_trial_id_from_study_id_trial_number(self._study, number)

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
