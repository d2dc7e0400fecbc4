"""`validate` and `test`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path

from leyden.callbacks import evaluation
from leyden.cli import display, outputs
from leyden.cli.parser import CLI
from leyden.errors import require
from leyden.io import tables, terminal
from leyden.io.run_folder import to_json
from leyden.io.text import STANDARD_STREAM


def run(cli: CLI) -> dict[str, float]:
    """Score a checkpoint, print the table, write it to any `--output`, and return it."""
    assert cli.start.saved is not None
    with outputs.opened(cli) as stream:
        cli.build()
        trainer = cli.make_inference_trainer([])
        testing = cli.request.command == "test"
        method = trainer.test if testing else trainer.validate
        path = cli.start.saved.path
        results = method(cli.model, datamodule=cli.datamodule, ckpt_path=path, verbose=False)
        require(any(results), "Nothing was scored. Check the data, and any limit on its batches.")
        scores = {name: value for result in results for name, value in result.items()}
        described = evaluation.describe(trainer, "test" if testing else "val", scores)
        if trainer.is_global_zero and stream is not None:
            terminal.write(stream, _encoded(scores, cli.config.output))
    if trainer.is_global_zero:  # last, so that a closed pipe does not cost the file
        piped = str(cli.config.output) == STANDARD_STREAM
        with redirect_stdout(sys.stderr if piped else sys.stdout):
            display.scores(scores, described)
            display.verdict(described)
    return scores


def _encoded(scores: dict[str, float], output: Path) -> bytes:
    if (form := tables.form_of(output)) is None:
        return to_json(scores).encode()
    columns = outputs.SCORE_COLUMNS
    rows = [[row.get(column) for column in columns] for row in display.score_rows(scores)]
    return tables.encode(form, columns, rows)
