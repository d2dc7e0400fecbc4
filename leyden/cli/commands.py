"""From a command's arguments to its work."""

import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Any

from pytorch_lightning.utilities.exceptions import MisconfigurationException

from leyden.cli import check, export, fit, known_plugins, out_of_memory, predict, process, score
from leyden.cli.parser import CLI
from leyden.cli.request import Request
from leyden.cli.starting_point import StartingPoint
from leyden.config import trust
from leyden.errors import UserError
from leyden.io import checkpoint
from leyden.nn.allocator import keep_freed_memory

WORK: dict[str, Callable[[CLI], Any]] = {
    "fit": fit.run,
    "validate": score.run,
    "test": score.run,
    "predict": predict.run,
    "check": check.run,
    "export": export.run,
}


def run(request: Request) -> Any:
    """Do a command in a process of Leyden's own, and return its result."""
    with parsed(request) as cli:
        return WORK[request.command](cli)


@contextmanager
def parsed(request: Request) -> Iterator[CLI]:
    """Parse the arguments, over the checkpoint that they name. The block does the command."""
    if str(Path.cwd()) not in sys.path:
        sys.path.insert(0, str(Path.cwd()))  # for plugins
    keep_freed_memory()
    with ExitStack() as stack:
        stack.enter_context(process.prepared())
        start = StartingPoint.of(request)
        if (saved := start.saved) is not None:
            allowed = request.allowed_imports()
            allowed += known_plugins.recall(start.run) if start.run else []
            stack.enter_context(trust.imports_limited(allowed, saved.path, "--allow_import {}"))
            stack.enter_context(checkpoint.explaining_mismatch(saved.path))
        try:
            cli = CLI(request, start)
            with out_of_memory.explained(cli.resolved):
                yield cli
        except MisconfigurationException as error:
            raise UserError(str(error)) from None
