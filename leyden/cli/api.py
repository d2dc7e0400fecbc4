"""`leyden.fit` and the run that it returns: the commands, called from Python."""

import os
import signal
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leyden import ranks
from leyden.cli import calling, failures, process, python_values
from leyden.cli.request import Request
from leyden.config.loading import load_model
from leyden.errors import Interrupted, LeydenError
from leyden.io.run_folder import RunFolder
from leyden.ranks import launchers


@dataclass(frozen=True)
class Run:
    """A finished run.

    Attributes:
        folder: The run folder.
        scores: Those of the best validation, such as `val/mrr` and `val/baseline/mrr`.
        verdict: `ok`, or `failed` if the model learnt nothing useful. None for a run that
            finished before Leyden gave verdicts.
        reason: Why it failed, or why it could not be judged.
    """

    folder: Path
    scores: dict[str, float]
    verdict: str | None
    reason: str | None
    _allowed_imports: list[str] = field(repr=False, compare=False)

    def validate(self, settings: Mapping[str, Any] | None = None) -> dict[str, float]:
        """Score the best checkpoint on the validation data. Settings are as for `fit`."""
        return self._score("validate", settings)

    def test(self, settings: Mapping[str, Any] | None = None) -> dict[str, float]:
        """Score the best checkpoint on the test data, with intervals.

        Settings are as for `fit`. Without any, the scores are recorded in the run.
        """
        return self._score("test", settings)

    def load(self, **settings: Any) -> Any:
        """Return the best checkpoint's model, as `leyden.load` does."""
        with process.restored():  # building a model draws random numbers
            return load_model(RunFolder(self.folder).best, self._allowed_imports, settings)

    def _score(self, command: str, settings: Mapping[str, Any] | None) -> dict[str, float]:
        own: dict[str, Any] = {"ckpt_path": RunFolder(self.folder).best}
        own = own if settings else {"run_dir": self.folder}
        own["allow_import"] = self._allowed_imports
        if not launchers.started():
            own["trainer.devices"] = 1
        scores, _ = _call(command, python_values.flags(own) + python_values.flags(settings))
        return scores


def fit(
    config: Any,
    settings: Mapping[str, Any] | None,
    run_dir: str | os.PathLike[str] | None,
    allow_import: Iterable[str],
) -> Run:
    """See `leyden.fit`."""
    own: dict[str, Any] = {} if run_dir is None else {"run_dir": Path(run_dir)}
    if allowed := [allow_import] if isinstance(allow_import, str) else list(allow_import):
        own["allow_import"] = allowed
    arguments = python_values.config_arguments(config)
    arguments += python_values.flags(settings) + python_values.flags(own)
    path, allowed = _call("fit", arguments)
    folder = RunFolder(Path(ranks.broadcast(path) if launchers.started() else path).absolute())
    summary = folder.read_summary()
    scores = summary.get("best", {}).get("scores", {})
    return Run(folder.path, scores, summary.get("verdict"), summary.get("reason"), allowed)


@failures.as_messages()
def _call(command: str, arguments: list[str]) -> tuple[Any, list[str]]:
    """Return a command's result and the modules that it may import. Raise where it would exit."""
    try:
        request = Request.read(command, arguments)
        return calling.call(request), request.allowed_imports()
    except Interrupted as error:
        if error.exit_status == 128 + signal.SIGINT:  # which `except Exception` must not swallow
            raise KeyboardInterrupt(str(error)) from None
        raise
    except SystemExit as error:
        if isinstance(error.__context__, KeyboardInterrupt):  # Lightning's answer to one
            raise error.__context__ from None
        raise LeydenError(f"{command} was ended by sys.exit({error.code!r}).") from error
