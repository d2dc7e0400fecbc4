"""`ranking.json` and `best.yaml`."""

from collections.abc import Iterable
from typing import Any, get_args

from leyden.io import files
from leyden.io.run_folder import to_json
from leyden.sweeps.folder import SweepFolder
from leyden.sweeps.study import Study
from leyden.sweeps.sweep_file import Metric, Sweep
from leyden.sweeps.trial import Status, Trial


def ranked(trials: Iterable[Trial], metric: Metric) -> list[Trial]:
    """Finished trials come first, since only they can be repeated. A tie goes to the earlier."""

    def place(trial: Trial) -> tuple[int, bool, float, int]:
        score = trial.outcome.score
        group = get_args(Status).index(trial.outcome.status)
        return group, score is None, metric.sign * (score or 0), trial.number

    return sorted(trials, key=place)


def write(folder: SweepFolder, sweep: Sweep, study: Study) -> list[dict[str, Any]]:
    """Bring both files up to date, and return the ranking's rows."""
    with folder.locked():  # or a worker could write an older ranking over a newer
        trials = ranked(study.trials(), sweep.metric)
        rows = [_row(trial, folder, sweep) for trial in trials]
        if trials and (config := trials[0].outcome.config):
            files.write_text(folder.best, config)
        contents = {"metric": sweep.metric.name, "goal": sweep.metric.goal, "trials": rows}
        files.write_text(folder.ranking, to_json(contents))
    return rows


def _row(trial: Trial, folder: SweepFolder, sweep: Sweep) -> dict[str, Any]:
    row = {
        "number": trial.number,
        "folder": folder.trial(trial.number).path.relative_to(folder.path).as_posix(),
        "status": trial.outcome.status,
        "score": trial.outcome.score,
        "parameters": sweep.space.flat(trial.point) if trial.point else {},
    }
    optional = {key: getattr(trial.outcome, key) for key in ("error", "verdict", "reason")}
    return row | {key: text for key, text in optional.items() if text}
