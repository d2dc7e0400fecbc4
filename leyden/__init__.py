"""Leyden: research systems on one PyTorch Lightning spine."""

import os
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

from leyden.errors import UserError
from leyden.io.release import VERSION

if TYPE_CHECKING:
    from leyden.cli.api import Run

__all__ = ["UserError", "__version__", "fit", "load"]
__version__ = VERSION

_Config: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]


def fit(
    config: _Config | Sequence[_Config],
    settings: Mapping[str, Any] | None = None,
    *,
    run_dir: str | os.PathLike[str] | None = None,
    allow_import: Iterable[str] = (),
) -> "Run":
    """Train as the `fit` command does, and return the run.

    The run has `.folder`, `.scores`, `.verdict`, `.reason`, `.validate()`, `.test()` and `.load()`.

    Args:
        config: A recipe's name, a config's path or a mapping; or a list of these, each laid over
            the one before.
        settings: Flags, with Python values, such as `{"trainer.max_steps": 500, "model": Mine}`.
        run_dir: The run's folder. The same call with the same folder resumes.
        allow_import: Modules outside Leyden that a checkpoint may import, besides those that the
            config and the settings name.

    Raises:
        UserError: A file or setting has a mistake.
        KeyboardInterrupt: After Ctrl-C, once the run is saved.
    """
    from leyden.cli import api  # not at the top, so that `import leyden` does not wait for torch

    return api.fit(config, settings, run_dir, allow_import)


def load(path: str | os.PathLike[str], *, allow_import: Iterable[str] = (), **settings: Any) -> Any:
    """Return the model in a checkpoint, on the CPU and ready for `.predict(inputs)`.

    Args:
        path: The checkpoint file.
        allow_import: Modules outside Leyden that the checkpoint may import, such as a plugin.
        settings: Model settings that replace the saved ones, such as `beam_size=1`.
    """
    # Imported here so that `import leyden` and `leyden --help` do not wait for torch.
    from leyden.config.loading import load_model

    return load_model(path, allow_import, settings)
