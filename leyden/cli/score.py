"""`validate` and `test`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from leyden.callbacks import evaluation
from leyden.cli import display, outputs
from leyden.cli.parser import CLI
from leyden.cli.recording import Recorder
from leyden.errors import require
from leyden.io import tables, terminal
from leyden.io.run_folder import to_json
from leyden.io.text import STANDARD_STREAM
from leyden.protocols import ScoresItems
from leyden.statistics.tally import Tally


def run(cli: CLI) -> dict[str, float]:
    """Score a checkpoint, print the table, write it to any `--output`, and return it."""
    assert cli.start.saved is not None
    testing = cli.request.command == "test"
    recorder = Recorder(cli, cli.start.run) if testing and cli.start.run else None
    with outputs.opened(cli) as stream:
        cli.build()
        trainer = cli.make_inference_trainer([])
        trainer.keeps_predictions = recorder is not None
        method = trainer.test if testing else trainer.validate
        path = cli.start.saved.path
        results = method(cli.model, datamodule=cli.datamodule, ckpt_path=path, verbose=False)
        require(any(results), "Nothing was scored. Check the data, and any limit on its batches.")
        scores = {name: value for result in results for name, value in result.items()}
        described = evaluation.describe(trainer, "test" if testing else "val", scores)
        items = cli.model.scored_items() if testing and isinstance(cli.model, ScoresItems) else []
        tested = [(each, Tally.of(each, scores)) for each in items if each.examples]
        for _, tally in tested:
            scores |= tally.intervals()
        if trainer.is_global_zero and stream is not None:
            terminal.write(stream, _encoded(scores, cli.config.output))
    if trainer.is_global_zero:  # last, so that a closed pipe does not cost the files
        piped = str(cli.config.output) == STANDARD_STREAM
        try:
            if recorder:
                recorder.record(scores, described, tested)
        finally:  # a folder that cannot be written to must not cost the scores
            with redirect_stdout(sys.stderr if piped else sys.stdout):
                display.scores(scores, described)
                display.verdict(described)
    return scores


def _encoded(scores: dict[str, float], output: Path) -> bytes:
    if (form := tables.form_of(output)) is None:
        return to_json(scores).encode()
    rows = display.score_rows(scores)
    columns = outputs.SCORE_COLUMNS + outputs.INTERVAL_COLUMNS * any("low" in x for x in rows)
    return tables.encode(form, columns, [[row.get(x) for x in columns] for row in rows])
