"""Which modules the settings in a checkpoint may import."""

import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from jsonargparse import set_parsing_settings

from leyden.config.parser_internals import restoring_parsing_settings
from leyden.errors import UserError, require

# Leyden, and those of its dependencies whose classes a config can sensibly name.
TRUSTED = ("leyden", "torch", "pytorch_lightning", "lightning_fabric", "torchmetrics")
# No run's settings name these, and they can start programs.
_START_PROGRAMS = (
    "leyden.fit",
    "leyden.cli.api",
    "leyden.cli.calling",
    "leyden.cli.child_process",
    "leyden.cli.experiments",
    "leyden.cli.sweep",
    "leyden.sweeps",
    "leyden.testing",
)
# Its settings name a folder to download to.
_DOWNLOADS = "pytorch_lightning.demos.mnist_datamodule"
_NEVER = (*_START_PROGRAMS, _DOWNLOADS)
_PROBES = "leyden.testing.probes"  # callbacks that the contract's runs have


@contextmanager
def imports_limited(allowed: Iterable[str], source: Path, remedy: str) -> Iterator[None]:
    """Let jsonargparse import only from trusted and allowed modules, while the block runs.

    Args:
        allowed: Modules that the user trusts, with everything under them.
        source: The checkpoint, for the message.
        remedy: How to allow a module, with `{}` for its name.
    """
    allowed = list(allowed)
    for module in allowed:
        valid = all(part.isidentifier() for part in module.split("."))
        require(valid, f"{remedy.format(module)}: name a module, such as my_plugin, not a file.")
    try:
        with restoring_parsing_settings():
            set_parsing_settings(
                import_path_denylist=["*", *_NEVER],
                import_path_allowlist=[*TRUSTED, _PROBES, *allowed],
            )
            yield
    except Exception as error:
        denied = re.search(r"Importing '([\w.]+)' is not allowed", str(error))
        if denied is None:
            raise
        require(
            not denied[1].startswith(_NEVER),
            f"{source} names {denied[1]}, which no run uses.",
        )
        raise UserError(
            f"{source} names {denied[1]}, which is not part of Leyden, so it was not imported. "
            f"If you trust it, add {remedy.format(denied[1].partition('.')[0])}."
        ) from None
