"""Finding the best of the weights that a resumed run still has."""

import logging
import math
import shutil
from pathlib import Path
from typing import Any

from leyden.callbacks.monitor import MonitoringCallback
from leyden.io import checkpoint, files, ownership
from leyden.io.run_folder import RunFolder

log = logging.getLogger(__name__)
Evaluation = dict[str, Any]


def verified(folder: RunFolder, recorded: Evaluation, saver: MonitoringCallback) -> Evaluation:
    """Return what `best.ckpt` scored, once it holds the best weights that are in the folder.

    Args:
        recorded: The best evaluation according to the checkpoint that is being resumed.
    """
    if not recorded or not folder.last.exists():  # a new folder needs a best checkpoint of its own
        return recorded if folder.best.exists() else {}
    held = _evaluation(folder.best, saver)
    if held is not None and held["step"] == recorded["step"]:
        return recorded
    if held is not None and held["step"] > recorded["step"]:
        return held  # the run was killed between saving it and saving last.ckpt

    others = [folder.last, *reversed(folder.periodic_checkpoints())]
    found = {folder.best: held} | {path: _evaluation(path, saver) for path in others}
    whole = {path: each for path, each in found.items() if each is not None}
    if not whole:
        return {}
    source = max(whole, key=lambda path: whole[path]["step"])  # if none has been scored
    for path, each in sorted(whole.items(), key=lambda pair: pair[1]["step"]):
        if saver.improves(each.get("score", math.nan), whole[source].get("score")):
            source = path
    if source != folder.best:
        if held is None and ownership.holds_something(folder.best):
            ownership.back_up(folder.best, move=True)
        with source.open("rb") as weights, files.atomic_write(folder.best) as copy:
            shutil.copyfileobj(weights, copy)
    log.warning(
        "The %s of step %d is missing or damaged. It now holds step %d, the best that is left.",
        folder.best,
        recorded["step"],
        whole[source]["step"],
    )
    return whole[source]


def _evaluation(path: Path, saver: MonitoringCallback) -> Evaluation | None:
    """Return how a file's own weights scored, or None if it is not a whole checkpoint."""
    contents = checkpoint.read_if_whole(path)
    state = contents and contents.get("callbacks", {}).get(saver.state_key)
    if not contents or not state:
        return None
    step, best, latest = contents["global_step"], state["best"], state["latest"]
    if best.get("step") == step:
        return best
    if latest.get("step") != step:
        return {"step": step, "scores": {}}
    score = latest["scores"].get(saver.monitor, math.nan)
    return latest if math.isnan(score) else {"monitor": saver.monitor, "score": score, **latest}
