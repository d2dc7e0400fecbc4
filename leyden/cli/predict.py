"""`predict`: raw input to output, a chunk at a time."""

import logging
import sys
import textwrap
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import pytorch_lightning as pl

from leyden import ranks
from leyden.callbacks.predictions import PredictionTable, PredictionWriter
from leyden.cli import outputs
from leyden.cli.interactive import Prompt
from leyden.cli.parser import CLI
from leyden.errors import UserError, require
from leyden.io import ownership, tables
from leyden.io.text import STANDARD_STREAM, TextReader
from leyden.protocols import Predicts, ReadsInputs

log = logging.getLogger(__name__)
_LONGEST_CAUSE = 240


def run(cli: CLI) -> None:
    """Write one output per input, in order, in memory that does not grow with the input."""
    assert cli.start.saved is not None
    require(cli.config.chunk_size >= 1, "--chunk_size must be at least 1.")
    source = str(cli.config.input.expanduser())
    table = _table(cli.config.output.expanduser())
    with outputs.opened(cli) as stream:
        cli.build()
        require(
            isinstance(cli.model, Predicts),
            f"{type(cli.model).__name__} has no predict(inputs) method, which this command needs.",
        )
        reads = isinstance(cli.datamodule, ReadsInputs)
        read = cli.datamodule.read_inputs if reads else TextReader().lines
        typed = source == STANDARD_STREAM and sys.stdin.isatty()
        if not pl.utilities.model_helpers.is_overridden("predict_step", cli.model):
            cli.model.predict_step = lambda batch, *_: cli.model.predict(batch) if batch else []
        writer = PredictionWriter(stream, table)
        to_terminal = stream is not None and stream.isatty()  # a bar would draw over the output
        quiet = {"enable_progress_bar": False} if to_terminal or typed else {}
        trainer = cli.make_inference_trainer([writer], **quiet)
        chunks: Iterable[list[Any]]
        if typed and trainer.world_size == 1:
            chunks = Prompt(cli.model, read)
        else:
            if typed:
                log.info("Reading standard input; end it with Ctrl-D.")
            chunks = _Chunks(read(source), cli.config.chunk_size, trainer)
        trainer.predict(cli.model, chunks, return_predictions=False, ckpt_path=cli.start.saved.path)
    if str(cli.config.output) != STANDARD_STREAM:
        log.info("Wrote %s outputs to %s.", f"{writer.count:,}", cli.config.output)
    # Only rank 0 fails, and only now: a launcher ends all the ranks as soon as one has failed.
    if writer.unanswered and trainer.is_global_zero and not isinstance(chunks, Prompt):
        raise UserError(_unanswered(writer))


def _table(output: Path) -> PredictionTable | None:
    form = tables.form_of(output)
    require(
        form not in tables.TYPESET,
        f"--output {output}: {form} is for tables of scores. For a table of predictions, end the "
        "name in .csv or .tsv.",
    )
    if form is None:
        return None
    replaced = tables.columns_in(output) if ownership.holds_something(output) else None
    return PredictionTable(form, f"--output {output}", replaced)


def _unanswered(writer: PredictionWriter) -> str:
    lines = [f"{writer.unanswered:,} of {writer.count:,} inputs could not be answered."]
    lines[0] += " The others were." if writer.unanswered < writer.count else ""
    for number, cause in writer.causes:
        parts = textwrap.wrap(cause, _LONGEST_CAUSE) or [""]
        lines.append(f"  Input {number:,}: {parts[0]}{' ...' * (len(parts) > 1)}")
    if others := writer.unanswered - len(writer.causes):
        lines.append(f"  And {others:,} more, each with its error in the output.")
    return "\n".join(lines)


class _Chunks:
    """Rank 0 reads, since a pipe can be read only once, and deals each chunk to the ranks."""

    def __init__(self, inputs: Iterator[Any], size: int, trainer: pl.Trainer) -> None:
        self.inputs, self.size, self.trainer = inputs, size, trainer

    def __iter__(self) -> Iterator[list[Any]]:
        while chunk := ranks.broadcast(self._read()):
            if isinstance(chunk, UserError):
                raise chunk
            yield chunk[self.trainer.global_rank :: self.trainer.world_size]

    def _read(self) -> list[Any] | UserError:
        if not self.trainer.is_global_zero:
            return []
        try:
            return list(islice(self.inputs, self.size * self.trainer.world_size))
        except UserError as error:
            return error  # so that every rank stops
