"""Lightning's checkpoint plugin, on Leyden's format."""

from pathlib import Path
from typing import Any

from pytorch_lightning.plugins import CheckpointIO

from leyden.io import checkpoint as files


class AtomicCheckpointIO(CheckpointIO):
    """Lightning's own moves files across filesystems, where a kill corrupts them."""

    def save_checkpoint(
        self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None
    ) -> None:
        files.write(checkpoint, Path(path))

    def load_checkpoint(
        self, path: Any, map_location: Any = None, weights_only: bool | None = None
    ) -> dict[str, Any]:
        return files.read(Path(path))

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)
