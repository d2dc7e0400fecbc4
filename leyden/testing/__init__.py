"""The checks that Leyden's own tasks pass, as pytest classes for yours. See docs/plugins.md."""

import pytest

# Before the modules are imported, so that their failures show the values compared.
pytest.register_assert_rewrite(
    *(
        f"{__name__}.{name}"
        for name in ("bench", "commands", "distributed", "runs", "single_process")
    )
)

from leyden.testing.commands import Result, run  # noqa: E402
from leyden.testing.distributed import DistributedContract  # noqa: E402
from leyden.testing.runs import assert_same_run  # noqa: E402
from leyden.testing.single_process import SingleProcessContract  # noqa: E402
from leyden.testing.task import Task  # noqa: E402

__all__ = [
    "Contract",
    "DistributedContract",
    "Result",
    "SingleProcessContract",
    "Task",
    "assert_same_run",
    "run",
]


class Contract(DistributedContract, SingleProcessContract):
    """Every check. Subclass it as `Test...`, and set `tasks`."""
