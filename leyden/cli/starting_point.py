"""Which checkpoint a command starts from, and which of its settings carry over."""

import copy
import logging
import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

from leyden.cli import recovery
from leyden.cli.request import Request
from leyden.config.setting_names import flatten
from leyden.errors import UserError, require
from leyden.io import checkpoint, inheritance
from leyden.io.migrations import PINNED
from leyden.io.run_folder import RunFolder
from leyden.io.text import require_file

log = logging.getLogger(__name__)

_COMMAND_OPTIONS = ("run_dir", "ckpt_path", "init_from", "allow_import", "config")
_TRAINING_DATA = ("data.root", "data.train_file", "data.mono_file")


@dataclass(frozen=True)
class CheckpointInfo:
    """What a checkpoint says of itself, without its weights."""

    path: Path
    record: dict[str, Any]
    step: int
    modified: int
    is_slim: bool = False

    @classmethod
    def read(cls, path: Path) -> "CheckpointInfo":
        require_file(path)
        modified = path.stat().st_mtime_ns
        contents = checkpoint.read(path)
        step, is_slim = contents.get("global_step", 0), "optimizer_states" not in contents
        return cls(path, contents[checkpoint.RECORD], step, modified, is_slim)

    @classmethod
    def borrow(cls, path: Path) -> "CheckpointInfo":
        """Read one from outside the run's folder, whose record may fix no destination."""
        saved = cls.read(_checkpoint_file(path))
        record = dict(saved.record)
        known = {key for key, _ in flatten(record["config"]) if inheritance.carries_over(key)}
        record[PINNED] = {key: x for key, x in record.get(PINNED, {}).items() if key in known}
        record["choices"] = [
            choice
            for choice in record.get("choices", ())
            if all(key in known for key, _ in flatten({choice["setting"]: choice["value"]}))
        ]
        return replace(saved, record=record)

    def is_current(self) -> bool:
        """Whether the file is still the one that was read."""
        return self.path.stat().st_mtime_ns == self.modified


@dataclass(frozen=True)
class StartingPoint:
    """A checkpoint, if there is one, and the settings that configs and flags are laid over.

    Attributes:
        resumes: The checkpoint is the state of this very run, not only weights.
        in_place: It is the `last.ckpt` of the folder that the user named, so every setting in it
            is the user's own. Any other checkpoint may be a stranger's.
        run: The run whose best checkpoint it is, if the user named that and not the file.
    """

    saved: CheckpointInfo | None
    settings: dict[str, Any]
    resumes: bool = False
    in_place: bool = False
    run: RunFolder | None = None

    def pinned(self, request: Request) -> dict[str, Any]:
        """Return the stored values that a repeated command keeps, though defaults have changed."""
        if self.saved is None or not self.resumes:
            return {}
        stored = dict(flatten(self.saved.record["config"]))
        return {
            key: stored[key]
            for key, typed in self.saved.record.get(PINNED, {}).items()
            if str(request.get(key)) in ("None", str(typed)) and key in stored
        }

    @classmethod
    def of(cls, request: Request) -> "StartingPoint":
        named = request.path("ckpt_path")
        if request.command in ("fit", "check"):
            return cls._for_training(request, named)
        run = None
        if named is None and (run_dir := request.path("run_dir")) and not request.only_prints:
            run = RunFolder(run_dir)
            named = _best_of(run)
        if named is None:
            require(
                request.only_prints,
                f"{request.command} needs --ckpt_path, such as runs/NAME/checkpoints/best.ckpt, or "
                "a run's folder as --run_dir.",
            )
            return cls(None, {})
        saved = CheckpointInfo.borrow(named)
        config = inheritance.for_new_run(saved.record["config"])
        wanted = {
            key: x for key, x in config.items() if key in ("model", "data", "seed_everything")
        }
        settings = _not_replaced(wanted, saved, request, of_old_data=["data.encoding"])
        if request.command == "predict":  # the input is not one of the training files
            settings.get("data", {}).get("init_args", {}).pop("encoding", None)
        return cls(saved, settings, run=run)

    @classmethod
    def _for_training(cls, request: Request, named: Path | None) -> "StartingPoint":
        start, run_dir = request.path("init_from"), request.path("run_dir")
        require(not (named and start), "--ckpt_path resumes and --init_from fine-tunes; give one.")
        folder = RunFolder(run_dir) if run_dir and request.command == "fit" else None
        if folder is not None:
            recovery.require_no_lost_run(folder)
        if folder is not None and (own := folder.last).exists():
            try:
                saved = CheckpointInfo.read(own)
            except UserError as error:
                raise recovery.without_last(folder, str(error)) from None
            if named and named.resolve() != own.resolve():
                require(
                    saved.record.get("resumed_from") == str(named.resolve()),
                    f"{run_dir} holds a run that did not start from {named}. Leave out "
                    "--ckpt_path to resume it, or choose another --run_dir.",
                )
            # A recipe states every setting again, so that leaving one out counts as a change.
            restated = request.configs and not (start or named)
            config = {} if restated else copy.deepcopy(saved.record["config"])
            settings = {
                k: x for k, x in config.items() if k not in _COMMAND_OPTIONS and x is not None
            }
            if settings.get("wandb", {}).get("log_exhibits") is True:  # once the default
                del settings["wandb"]["log_exhibits"]
            return cls(saved, _not_replaced(settings, saved, request), resumes=True, in_place=True)
        if named:
            saved = CheckpointInfo.borrow(named)
            require(
                not saved.is_slim,
                f"{named} holds weights alone, so it cannot resume. Fine-tune it with --init_from.",
            )
            settings, left_out = inheritance.for_resuming(saved.record["config"])
            if left_out:
                log.warning(
                    "A checkpoint may not say where to write, so these of its trainer's parts are "
                    "left out unless you give them: %s.",
                    ", ".join(left_out),
                )
            return cls(saved, _not_replaced(settings, saved, request), resumes=True)
        if start:
            saved = CheckpointInfo.borrow(start)
            settings = inheritance.for_new_run(saved.record["config"])
            of_old_data = ["data.encoding", *(x for x in saved.record[PINNED] if _is_data(x))]
            chosen = saved.record["choices"]
            of_old_data += [x["setting"] for x in chosen if x.get("of_these_files")]
            return cls(saved, _not_replaced(settings, saved, request, of_old_data))
        return cls(None, {})


def _best_of(run: RunFolder) -> Path:
    if not run.best.exists():
        require(run.path.is_dir(), f"--run_dir {run.path} is not a folder; name a run's.")
        inside = next(iter(sorted(run.path.glob("*/checkpoints/best.ckpt"))), None)
        other = f" Name one run, such as {inside.parents[1]}." if inside else ""
        raise UserError(f"There is no {run.best}.{other}")
    return run.best


def _checkpoint_file(path: Path) -> Path:
    if path.is_dir():
        inside = next(iter(sorted(path.glob("**/best.ckpt")) or path.glob("*.ckpt")), None)
        raise UserError(f"{path} is a folder; name a file, such as {inside or 'best.ckpt'}.")
    return path


def _is_data(setting: str) -> bool:
    return setting.startswith("data.")


def _not_replaced(
    settings: dict[str, Any],
    saved: CheckpointInfo,
    request: Request,
    of_old_data: Sequence[str] = (),
) -> dict[str, Any]:
    """Take out of a checkpoint's settings those that the request replaces as a whole.

    Args:
        of_old_data: The settings, besides paths, that do not apply to files in another place.
    """
    stored = dict(flatten(saved.record["config"]))
    named = [key for key, _ in request.settings if key.startswith(_TRAINING_DATA)]
    # New data replaces all of the old, or a fine-tuned model would be chosen on the old corpus.
    if named := [key for key in named if request.get(key) is not None]:
        paths = {key: os.path.expanduser(str(request.get(key))) for key in named}  # noqa: PTH111
        same = all(
            Path(x).resolve() == Path(str(stored.get(key))).resolve() for key, x in paths.items()
        )
        old_paths = filter(_is_data, saved.record.get("path_settings", ()))
        for key in (*old_paths, *(() if same else of_old_data)):
            section, name, *_ = key.split(".")
            settings.get(section, {}).get("init_args", {}).pop(name, None)
    if any(key.startswith("trainer.callbacks") for key, _ in request.settings):
        settings.get("trainer", {}).pop("callbacks", None)  # or `callbacks+` would double them
    return settings
