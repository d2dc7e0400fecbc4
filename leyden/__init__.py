"""Leyden: research systems on one PyTorch Lightning spine."""

import os
from collections.abc import Iterable
from typing import Any

from leyden.errors import UserError
from leyden.io.release import VERSION

__all__ = ["UserError", "__version__", "load"]
__version__ = VERSION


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
