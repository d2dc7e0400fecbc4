"""Whether a command continues the run in a checkpoint."""

import logging
import math
from contextlib import suppress
from typing import Any

from leyden.cli.parser import CLI
from leyden.cli.starting_point import CheckpointInfo
from leyden.config import yaml_reader
from leyden.config.setting_names import RUNTIME_SETTINGS, WITHOUT_EFFECT, flatten
from leyden.config.sizing import LENGTHS
from leyden.errors import UserError, require
from leyden.io import inheritance
from leyden.io.experiment_folder import ExperimentFolder
from leyden.io.passwords import without_loggers_secrets
from leyden.io.run_folder import RunFolder

log = logging.getLogger(__name__)

_MAY_CHANGE = (*RUNTIME_SETTINGS, "trainer.max_time")


def extensions(cli: CLI, saved: CheckpointInfo) -> dict[str, tuple[Any, Any]]:
    """Return the limits that have been raised, old and new, and refuse any other change."""
    configs = cli.completed(saved.record["config"]), cli.resolved()
    before, now = (dict(flatten(without_loggers_secrets(each))) for each in configs)
    free = [*_MAY_CHANGE, *(["init_from"] if now.get("init_from") is None else [])]
    if saved.record.get("checksums"):  # data may move, since its contents are compared
        free += [
            key
            for key in saved.record.get("path_settings", ())
            if key in cli.path_settings and key.startswith("data.")
        ]
    changes = {
        key: (before.get(key), now.get(key))
        for key in {**before, **now}
        if before.get(key) != now.get(key)
    }
    if not cli.start.in_place:  # what a checkpoint may not bring is the user's to choose anew
        free += [key for key in changes if not inheritance.carries_over(key)]
    raised = {k: pair for k, pair in changes.items() if k in LENGTHS and _grows(*pair)}
    refused = [
        f"  {key}: {_shown(old)} -> {_shown(new)}"
        for key, (old, new) in changes.items()
        if key not in raised and not any(f"{key}.".startswith(f"{name}.") for name in free)
    ]
    if refused:
        raise UserError(
            "\n".join(
                [
                    f"{saved.path} was trained with other settings:",
                    *refused,
                    "To resume, undo these or give --run_dir alone. For a new run, choose another "
                    f"--run_dir; to start it from these weights, use --init_from {saved.path}.",
                ]
            )
        )
    return raised | {key: changes[key] for key in ("trainer.max_time",) if key in changes}


def warn_if_unlike_other_seeds(cli: CLI, folder: RunFolder) -> None:
    """Say before a new seed trains that it will not count with the rest of its experiment."""
    experiment = ExperimentFolder.around(folder)
    others = [experiment.run(seed) for seed in experiment.seeds()] if experiment else []
    other = next(
        (x for x in others if x.path.name != folder.path.name and x.config.is_file()), None
    )
    if other is None:
        return
    before: dict[str, Any] = {}
    with suppress(UserError):  # it is read as plain values, so nothing that it names is imported
        before = dict(flatten(yaml_reader.read_mapping(other.config)))
    changes = [
        f"{key}: {_shown(before[key])} -> {_shown(value)}"
        for key, value in flatten(without_loggers_secrets(cli.resolved()))
        if not key.startswith(("seed_everything", *WITHOUT_EFFECT))
        and before.get(key, value) != value
    ]
    if changes:
        log.warning("This seed will not count with %s: %s.", other.path, "; ".join(changes))


def require_same_data(saved: CheckpointInfo, checksums: dict[str, str]) -> None:
    """Refuse files that have changed. Test files may, since training never reads them."""
    before = saved.record.get("checksums", {})
    changed = [
        role
        for role in {**before, **checksums}
        if before.get(role) != checksums.get(role) and not role.startswith("test")
    ]
    require(
        not changed,
        f"The data has changed since {saved.path} was written: {', '.join(changed)}. Restore it "
        f"to resume, or fine-tune in another --run_dir with --init_from {saved.path}.",
    )


def announce(saved: CheckpointInfo, raised: dict[str, tuple[Any, Any]], replicas: int) -> None:
    """Say what is being resumed, and in what way it will differ from an unbroken run."""
    log.info("Resuming from step %d of %s.", saved.step, saved.path)
    for key in LENGTHS:
        if key in raised:
            log.info(
                "Extending %s from %s to %s. From here on, schedules stretch to the new length.",
                key,
                *map(_shown, raised[key]),
            )
    before = saved.record.get("replicas", saved.record.get("world_size", replicas))
    if before != replicas:
        log.warning(
            "The run had %d processes and now has %d, counting a pipeline as one, so its batches "
            "will differ from here on.",
            before,
            replicas,
        )


def _grows(old: int | None, new: int | None) -> bool:
    old_limit, new_limit = (math.inf if n is None or n < 0 else n for n in (old, new))
    return new_limit > old_limit


def _shown(value: Any) -> str:
    return "null" if value is None else str(value)
