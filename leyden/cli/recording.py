"""Recording a test in its run's folder."""

import logging
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from leyden.cli import report
from leyden.cli.parser import CLI
from leyden.config.setting_names import RUNTIME_SETTINGS, flatten
from leyden.errors import LeydenError, require
from leyden.io import files, recorded_test
from leyden.io.run_folder import RunFolder
from leyden.protocols import HasChecksums
from leyden.reports.runs import Run
from leyden.statistics.items import Items
from leyden.statistics.tally import Tally

log = logging.getLogger(__name__)
_CHANGE_SCORES = ("model.", "data.", "trainer.limit_test_batches", "trainer.precision")


class Recorder:
    """Made before the checkpoint is loaded, since the run may be training meanwhile."""

    def __init__(self, cli: CLI, folder: RunFolder) -> None:
        self._cli, self._folder = cli, folder
        self._step, self._checkpoint = Run.read(folder.path).step, files.sha256(folder.best)

    def record(
        self,
        scores: dict[str, float],
        described: Mapping[str, Any],
        tested: Sequence[tuple[Items, Tally]],
    ) -> None:
        """Write the record, and the run's report again."""
        saved = self._cli.start.saved
        require(
            saved and saved.is_current(),
            f"{self._folder.best} changed during the test. Test the run once it has finished.",
        )
        outcome = recorded_test.Outcome(
            self._step,
            self._checkpoint,
            {tally.unit: tally.checksum for _, tally in tested} or self._of_files(),
            self._changed_settings(),
            scores,
            described.get("protocol", {}),
            described.get("verdict", ""),
            described.get("reason", ""),
        )
        recorded_test.write(self._folder, outcome, tested)
        report.write_for(self._folder)
        log.info("Recorded in %s.", self._folder.test_record)

    def _of_files(self) -> dict[str, str]:
        data = self._cli.datamodule
        with suppress(LeydenError, OSError):  # a checkpoint is tested without its training data too
            if isinstance(data, HasChecksums):
                return {role: x for role, x in data.checksums().items() if role.startswith("test")}
        return {}

    def _changed_settings(self) -> dict[str, Any]:
        cli = self._cli
        assert cli.start.saved is not None
        before, now = (dict(flatten(x)) for x in (cli.start.saved.record["config"], cli.resolved()))
        typed = {key for key, _ in cli.request.settings if key.startswith(_CHANGE_SCORES)}
        return {
            key: now.get(key)
            for key in sorted(typed.difference(RUNTIME_SETTINGS))
            if key.startswith("trainer.") or now.get(key) != before.get(key)
        }
