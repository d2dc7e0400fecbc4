"""A run folder that has lost files, or whose files are damaged."""

import logging
import shutil
from collections.abc import Mapping
from typing import Any

from leyden.config import yaml_reader
from leyden.errors import UserError, require
from leyden.io import checkpoint, files, ownership
from leyden.io.run_folder import RunFolder, holds_exhibits

log = logging.getLogger(__name__)


def without_last(folder: RunFolder, problem: str) -> UserError:
    """Return the refusal for a run whose `last.ckpt` is gone or unreadable, with a way on."""
    steps = {
        path: contents["global_step"]
        for path in folder.kept_checkpoints()
        if (contents := checkpoint.read_if_whole(path)) and "optimizer_states" in contents
    }
    if not steps:
        return UserError(f"{problem} For a new run, choose another --run_dir.")
    newest = max(steps, key=steps.__getitem__)
    return UserError(
        f"{problem} To go on from step {steps[newest]}, copy {newest} to {folder.last} and repeat "
        "the command. For a new run, choose another --run_dir."
    )


def require_no_lost_run(folder: RunFolder) -> None:
    """Refuse a folder whose run had a `last.ckpt` and has none now."""
    if folder.read_summary().get("step") and not folder.last.exists():
        raise without_last(folder, f"{folder.path} holds a run, but there is no {folder.last}.")


def prepare_to_start(folder: RunFolder) -> None:
    """Start from step 0 only over an attempt that never saved, and keep any weights that it has."""
    require_no_lost_run(folder)
    records = [x for x in (folder.config, folder.metrics, folder.summary) if x.exists()]
    weights = folder.kept_checkpoints()
    for path in () if folder.read_summary() else (*records, *weights):
        if weights:
            raise without_last(folder, f"{path} exists, but there is no {folder.last}.")
        require(
            not ownership.holds_something(path),
            f"{path} exists and is not a run's. Move it, or choose another --run_dir.",
        )
    if weights:
        kept = [ownership.back_up(path, move=True) for path in weights]
        kept += map(ownership.back_up, records)
        log.warning(
            "There is no %s, so the run starts again. The earlier attempt is kept as %s.",
            folder.last,
            ", ".join(map(str, kept)),
        )
    _detach_links(folder)


def prepare_to_resume(folder: RunFolder) -> None:
    """Keep a copy of each damaged record, since it is about to be written anew."""
    _detach_links(folder)
    for path, whole in (
        (folder.summary, bool(folder.read_summary())),
        (folder.config, _has_config(folder)),
    ):
        if not whole:
            kept = ownership.holds_something(path) and f" It is kept as {ownership.back_up(path)}."
            log.warning("%s is missing or damaged, and is written anew.%s", path, kept or "")
    ownership.make_way(folder.exhibits, holds_exhibits)
    if not ownership.holds_something(folder.metrics):
        log.warning("%s is missing or blank, so it starts from this step.", folder.metrics)


def is_whole(folder: RunFolder, summary: Mapping[str, Any]) -> bool:
    """Whether a finished run still has its config, and the best checkpoint that it names."""
    best, contents = summary.get("best"), checkpoint.read_if_whole(folder.best)
    return (
        isinstance(best, dict)
        and contents is not None
        and contents.get("global_step") == best.get("step")
        and _has_config(folder)
    )


def _has_config(folder: RunFolder) -> bool:
    try:
        return "model" in yaml_reader.read_mapping(folder.config)
    except UserError:
        return False


def _detach_links(folder: RunFolder) -> None:
    """Turn links into copies, or the run would write through them over another's files."""
    for path in (*folder.records(), folder.last, *folder.kept_checkpoints()):
        if path.is_symlink() and path.is_file():
            with path.open("rb") as source, files.atomic_write(path, follow_link=False) as copy:
                shutil.copyfileobj(source, copy)
