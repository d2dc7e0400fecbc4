"""The rows of a TSV or CSV file, named by its header or else by --data.langs."""

import csv
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

from leyden.datamodules.nmt.formats.columns import Columns, Record
from leyden.datamodules.table import Row, trimmed
from leyden.errors import UserError, require
from leyden.io.text import TextReader

_FIRST_ROWS = 200
_QUOTED = re.compile(r'"[^"]*(?:""[^"]*)*"')
_NUMBER = re.compile(r"[-+]?[\d.,]*(?:\de[-+]?\d+)?")


def records(path: Path, reader: TextReader, columns: Columns, usual: str) -> Iterator[Record]:
    """Yield each row. `usual` is the separator that the file's name promises."""
    csv.field_size_limit(max(csv.field_size_limit(), reader.max_line_length))
    separator = _separator(path, reader, columns, usual)
    quoted = separator != "\t" or _is_quoted(path, reader)
    skipped = Counter[str]()
    rows = _not_blank(_rows(reader.lines(path), path, separator, quoted), skipped)
    start = list(islice(rows, _FIRST_ROWS))
    require(start, f"{path} holds only blank lines.")
    at = _header(start, columns, path)
    if at is None:
        header, names = None, _unnamed(start, columns, path)
    else:
        header = names = [name.strip() for name in trimmed(start[at][1])]
        skipped["above the header"], start = at, start[at + 1 :]
    read = {*columns.match(names, str(path)).values()}
    fewest = 1 + max((i for i, name in enumerate(names) if name in read), default=0)
    for number, fields in chain(start, rows):
        if len(fields) < fewest or len(trimmed(fields)) > len(names):
            advice = "Keep each pair on one line, with no tab inside a sentence."
            raise UserError(
                f"{path}, line {number}: expected {len(names)} fields, but found {len(fields)}. "
                + (advice if separator == "\t" else f"Quote a sentence that holds {separator!r}.")
            )
        if header and [field.strip() for field in fields[: len(header)]] == header:
            skipped["repeating the header"] += 1
        else:
            yield Record(f"line {number}", dict(zip(names, fields, strict=False)))
    if counts := " and ".join(f"{count:,} {why}" for why, count in skipped.items() if count):
        columns.notes.append(f"has rows that are skipped: {counts}")


def _rows(lines: Iterable[str], path: Path, separator: str, quoted: bool) -> Iterator[Row]:
    if not quoted:
        yield from ((number, line.split(separator)) for number, line in enumerate(lines, 1))
        return
    # The csv module would end the row at a lone CR.
    ended = (line.replace("\r", " ") + "\n" for line in lines)
    rows, number = csv.reader(ended, delimiter=separator, skipinitialspace=True, strict=True), 1
    try:
        for fields in rows:
            yield number, fields
            number = rows.line_num + 1
    except csv.Error:
        raise UserError(
            f"{path}, line {number}: a quotation mark is unclosed, or text follows it. Inside a "
            'quoted field, write "".'
        ) from None


def _not_blank(rows: Iterable[Row], skipped: Counter[str]) -> Iterator[Row]:
    for row in rows:
        if "".join(row[1]).strip():
            yield row
        else:
            skipped["blank"] += 1


def _separator(path: Path, reader: TextReader, columns: Columns, usual: str) -> str:
    """Return the one that gives a header, or else the most rows of one width."""
    lines = list(islice(reader.lines(path), _FIRST_ROWS))
    if usual == "\t" and any(usual in line for line in lines):
        return usual

    def fit(separator: str) -> tuple[bool, int]:
        rows: list[Row] = []
        with suppress(UserError):  # the sample may end inside a quoted field
            rows.extend(_not_blank(_rows(lines, path, separator, separator != "\t"), Counter()))
        widths = Counter(len(fields) for _, fields in rows if len(fields) > 1)
        return _header(rows, columns, path) is not None, max(widths.values(), default=0)

    # Sentences hold commas far more often than tabs or semicolons, so commas lose a tie.
    fits = {separator: fit(separator) for separator in "\t;|,"}
    best = max(fits, key=fits.__getitem__)
    return best if fits[best][1] else usual


def _is_quoted(path: Path, reader: TextReader) -> bool:
    """Whether a tab-separated file's quotation marks are a spreadsheet's, and not the text's."""
    widths, stray, doubled, bare = set(), False, False, False
    for line in filter(str.strip, reader.lines(path)):
        widths.add(len(fields := line.split("\t")))
        for field in fields:
            if '"' not in field:
                bare = bare or not _NUMBER.fullmatch(field)
            elif _QUOTED.fullmatch(field):
                doubled = doubled or '""' in field[1:-1]
            else:
                stray = True
    if not stray:
        return doubled or not bare
    if len(widths) > 1:  # as when quoted fields hold tabs or line breaks
        with suppress(UserError):
            rows = _not_blank(_rows(reader.lines(path), path, "\t", True), Counter())
            return len({len(fields) for _, fields in rows}) == 1
    return False


def _header(start: list[Row], columns: Columns, path: Path) -> int | None:
    """Return the place of the row that names the languages, below any title."""
    for at, (number, fields) in enumerate(() if columns.numbered else start):
        names = [name.strip() for name in fields]
        if len(columns.match(names, f"{path}, line {number}")) >= 2:
            return at
        if sum(map(bool, names)) > 1 and (at >= 4 or len(names) == len(start[-1][1])):
            break
    return None


def _unnamed(start: list[Row], columns: Columns, path: Path) -> list[str]:
    """Name the columns of a file with no header, in which those of numbers hold no language."""
    width = Counter(len(fields) for _, fields in start).most_common(1)[0][0]
    numbers = [str(i + 1) for i in range(width)]
    if columns.numbered:
        return numbers
    (number, first), langs = start[0], columns.langs
    body = [fields for _, fields in start[1:] or start if len(fields) == width]
    texts = [i for i in range(width) if any(not _NUMBER.fullmatch(x[i].strip()) for x in body)]
    cells = [cell.strip() for cell in first]
    headed = len(cells) == width > 1 and (
        any(not _NUMBER.fullmatch(cells[i]) for i in range(width) if i not in texts)
        or all(columns.is_heading(cells[i]) for i in texts)
        or len(columns.match(cells, str(path))) == 1
    )
    require(
        not (headed or columns.given),
        f"{path}, line {number}: the first row ({', '.join(cells)[:200]}) does not name the "
        f"columns {' and '.join(columns.given or langs)}. Correct --data.langs, or give "
        "--data.columns their names. If that row is data, give their numbers, as in 1,2.",
    )
    require(
        len(texts) == len(langs),
        f"{path}, line {number}: expected a column of text for each of {', '.join(langs)}, but "
        f"found {len(texts)}. Add a header with those codes, or pick the columns by number, as "
        "in --data.columns 1,2.",
    )
    found = columns.in_order([numbers[i] for i in texts], "column ")
    lang_of = {name: lang for lang, name in found.items()}
    return [lang_of.get(name, name) for name in numbers]
