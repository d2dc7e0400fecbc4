"""Writing predictions as they are made."""

import json
from collections.abc import Mapping
from typing import Any, BinaryIO

import pytorch_lightning as pl

from leyden import ranks
from leyden.errors import UserError, require
from leyden.io import tables, terminal
from leyden.io.files import spreadsheet_text
from leyden.protocols import Tabulates

_CAUSES_KEPT = 3


class PredictionTable:
    """A CSV or TSV table that grows row by row. The first answer's rows settle its columns.

    Args:
        form: Its suffix.
        name: Its option and path, for messages.
        replaced: The columns of the file that it is to replace, if there is one.
    """

    def __init__(self, form: str, name: str, replaced: list[str] | None) -> None:
        self._form, self._name, self._replaced = form, name, replaced
        self._columns: list[str] | None = None
        self._waiting: list[Mapping[str, Any]] = []

    def add(self, rows: list[Mapping[str, Any]], complete: bool) -> bytes:
        """Return what can be written. Rows wait until some are `complete`, with every column."""
        self._waiting += rows
        if self._columns is None and not complete:
            return b""
        rows, self._waiting, head = self._waiting, [], []
        keys = dict.fromkeys(key for row in rows for key in row)
        if self._columns is None:
            self._columns = sorted(keys, key=lambda key: key == "error")
            require(
                self._replaced is None or _alike(self._replaced, self._columns),
                f"{self._name} exists and is not a table of such predictions; choose another.",
            )
            head = [self._columns] if self._columns else []
        for key in keys.keys() - {*self._columns, "error"}:
            raise UserError(
                f"{self._name}: only some outputs have {key}, so they make no table. Choose a "
                "name that ends in .jsonl."
            )
        cells = ([_cell(row.get(column)) for column in self._columns] for row in rows)
        return tables.delimited(self._form, [*head, *cells])


class PredictionWriter(pl.Callback):
    """Writes a line per output, strings as they are and anything else as JSON; or a table.

    Rank r of n holds inputs r, r + n, ... of each chunk, and rank 0 puts them back in order.

    Args:
        stream: Where to write; None on the other ranks.

    Attributes:
        unanswered: How many outputs had an `error`.
        causes: The first few of those errors, each with its input's number.
    """

    def __init__(self, stream: BinaryIO | None, table: PredictionTable | None = None) -> None:
        self.stream, self.table = stream, table
        self.count = self.unanswered = 0
        self.causes: list[tuple[int, str]] = []

    def on_predict_batch_end(
        self,
        trainer: pl.Trainer,
        pl_module: pl.LightningModule,
        outputs: Any,
        batch: Any,
        batch_idx: int,
        dataloader_idx: int = 0,
    ) -> None:
        ordered = ranks.gather_in_order(
            (
                trainer.global_rank + i * trainer.world_size,
                (output, _rows(pl_module, batch[i], output) if self.table else []),
            )
            for i, output in enumerate(outputs)
        )
        for output, _ in ordered:
            self.count += 1
            if error := _error(output):
                self.unanswered += 1
                self.causes = [*self.causes, (self.count, error)][:_CAUSES_KEPT]
        if self.table is None:
            self._write("".join(_line(output) + "\n" for output, _ in ordered).encode())
        else:  # on every rank, so that all of them meet a refusal
            answered = any(rows and not _error(output) for output, rows in ordered)
            self._write(self.table.add([row for _, rows in ordered for row in rows], answered))

    def on_predict_end(self, trainer: pl.Trainer, pl_module: pl.LightningModule) -> None:
        if self.table is not None:
            self._write(self.table.add([], complete=True))

    def _write(self, data: bytes) -> None:
        if self.stream is not None:
            terminal.write(self.stream, data)
            self.stream.flush()


def _alike(written: list[str], columns: list[str]) -> bool:
    """Whether a header is of such predictions. Between its ends, a setting may add columns."""
    own = [spreadsheet_text(column) for column in columns]
    return written == own or (written[:2] == own[:2] and written[-1:] == own[-1:] == ["error"])


def _error(output: Any) -> str:
    return str(output.get("error") or "") if isinstance(output, Mapping) else ""


def _rows(module: pl.LightningModule, given: Any, output: Any) -> list[Mapping[str, Any]]:
    if isinstance(module, Tabulates):
        return list(module.prediction_rows(given, output))
    if isinstance(output, Mapping):
        return [{"input": given, "error": None, **{str(key): x for key, x in output.items()}}]
    return [{"input": given, "output": output, "error": None}]


def _cell(value: Any) -> tables.Cell:
    if isinstance(value, bool | Mapping | list | tuple):
        return json.dumps(value, ensure_ascii=False, default=str)
    return value if isinstance(value, str | int | float | None) else str(value)


def _line(output: Any) -> str:
    if isinstance(output, str):
        return output
    if _error(output) and isinstance(output.get("partial"), str):  # JSON would spoil such a file
        return output["partial"]
    text = json.dumps(output, ensure_ascii=False)
    for separator in "\x85\u2028\u2029":  # some readers end a line at these
        text = text.replace(separator, f"\\u{ord(separator):04x}")
    return text
