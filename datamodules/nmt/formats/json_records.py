"""The records of a JSON document, or of JSON Lines under either name."""

import json
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice
from pathlib import Path
from typing import Any

from leyden.datamodules.nmt.formats.columns import Columns, Record
from leyden.errors import UserError, require
from leyden.io.text import TextReader


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(found := dict(pairs)) < len(pairs):
        raise KeyError(Counter(key for key, _ in pairs).most_common(1)[0][0])
    return found


# A number stays as it was written, and pandas writes NaN for a missing sentence.
_DECODER = json.JSONDecoder(
    object_pairs_hook=_object, parse_int=str, parse_float=str, parse_constant=lambda _: None
)


def records(path: Path, reader: TextReader, columns: Columns) -> Iterator[Record]:
    lines = ((number, x) for number, x in enumerate(reader.lines(path), 1) if x.strip())
    start = list(islice(lines, 2))
    require(start, f"{path} holds only blank lines.")
    values: Iterator[tuple[str, Any]]
    if len(start) == 2 and _is_whole(start[0][1]):
        values = ((f"line {n}", _decode(line, path, n)) for n, line in chain(start, lines))
    else:
        document = _decode("\n".join(reader.lines(path)), path, 1)
        values = ((f"record {n}", x) for n, x in enumerate(_items(document, path), 1))
    for place, value in values:
        if isinstance(value, list) and columns.numbered:
            value = {str(number): each for number, each in enumerate(value, 1)}
        elif isinstance(value, list) and len(value) == len(columns.langs):
            columns.in_order([str(i + 1) for i in range(len(value))], "item ")
            value = dict(zip(columns.langs, value, strict=True))
        if not isinstance(value, dict):
            example = json.dumps(dict.fromkeys(columns.langs, "..."))
            raise UserError(f"{path}, {place}: expected an object such as {example}.")
        yield Record(place, _fields(value, columns))


def _is_whole(line: str) -> bool:
    try:
        _DECODER.decode(line)
    except (ValueError, KeyError, RecursionError):
        return False
    return True


def _decode(text: str, path: Path, first_line: int) -> Any:
    try:
        return _DECODER.decode(text)
    except json.JSONDecodeError as error:
        line = first_line + error.lineno - 1
        raise UserError(f"{path}, line {line}: not valid JSON. {error.msg}.") from None
    except KeyError as error:
        where = path if "\n" in text else f"{path}, line {first_line}"
        raise UserError(f"{where}: an object has the key {error} twice.") from None
    except RecursionError:
        raise UserError(f"{path}, line {first_line}: the JSON is nested too deeply.") from None


def _items(document: Any, path: Path) -> list[Any]:
    """Return the records of a list, of an object that wraps one, or of an object of columns."""
    if not isinstance(document, dict):
        return document if isinstance(document, list) else [document]
    lists = {key: value for key, value in document.items() if isinstance(value, list)}
    nested = [key for key, x in lists.items() if x and isinstance(x[0], dict | list)]
    if nested:
        require(
            len(nested) == 1,
            f"{path}: {' and '.join(nested)} each hold records. Give each split a file of its own.",
        )
        names, rows = lists.get("columns"), lists[nested[0]]
        if names and all(isinstance(row, list) and len(row) == len(names) for row in rows):
            return [dict(zip(map(str, names), row, strict=True)) for row in rows]
        return rows
    if len(lists) > 1:
        counts = " but ".join(f"{key} has {len(x):,} items" for key, x in lists.items())
        require(len({len(x) for x in lists.values()}) == 1, f"{path}: {counts}.")
        return [dict(zip(lists, row, strict=True)) for row in zip(*lists.values(), strict=True)]
    if "translation" in document or not all(isinstance(x, dict) for x in document.values()):
        return [document]
    inner = dict.fromkeys(key for value in document.values() for key in value)
    if all(map(str.isdecimal, inner)):  # pandas' default: each column maps row numbers to values
        return [{name: column.get(row) for name, column in document.items()} for row in inner]
    return list(document.values())


def _fields(value: dict[str, Any], columns: Columns) -> dict[str, Any]:
    """Lift the values of nested objects, such as `translation`, to the top."""
    if isinstance(value.get("translation"), dict) and not columns.given:
        value = value["translation"]
    fields = {key: each for key, each in value.items() if not isinstance(each, dict)}
    for outer, inner in value.items():
        for key, each in inner.items() if isinstance(inner, dict) else ():
            plain = key not in fields and key not in ("text", "sentence", "lang", "language")
            fields[key if plain else f"{outer}.{key}"] = each
    return fields
