"""Tables in the form that a file's suffix names: CSV, TSV, LaTeX or Markdown."""

import csv
import io
import math
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from leyden.io.files import spreadsheet_text

Cell = str | float | None
DELIMITERS = {".csv": ",", ".tsv": "\t"}
TYPESET = (".tex", ".md")

_LINE_BREAK = re.compile(r"\r\n|[\n\r\v\f\x85\u2028\u2029]")
_CONTROL = re.compile(r"[\x00-\x08\x0e-\x1f\x7f]")
# pdfLaTeX stops at these letters, by which settings are often named.
_GREEK = (
    "alpha beta gamma delta epsilon zeta eta theta iota kappa mu nu xi pi rho sigma tau "
    "upsilon phi chi psi omega"
)
# Shrinks a wide table where graphicx is loaded, and is harmless where it is not.
_FIT = (
    r"\providecommand{\resizebox}[3]{#3}%",
    r"\resizebox{\ifdim\width>\linewidth\linewidth\else\width\fi}{!}{%",
)
_LATEX = str.maketrans(
    {
        **{x: f"\\{x}" for x in "&%$#_{}"},
        **{x: f"{{{x}}}" for x in "[*"},  # at a row's start, these would belong to the `\\` before
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "|": r"\textbar{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "±": r"$\pm$",
        "\N{EN DASH}": "--",
        **{unicodedata.lookup(f"GREEK SMALL LETTER {x}"): f"$\\{x}$" for x in _GREEK.split()},
        "\N{GREEK SMALL LETTER LAMDA}": r"$\lambda$",
    }
)
# An underscore between two letters or digits is never emphasis.
_MARKDOWN = re.compile(r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])")
_WHOLE_TABLE = {
    ".tex": r"(?:\\begin\{table\}\n\\centering\n\\caption\{.*\}\n(?:\\.*resizebox.*\n){2})?"
    r"\\begin\{tabular\}\{[lr]+\}\n\\toprule\n(.*) \\\\\n\\midrule\n(?:.* \\\\\n)*"
    r"\\bottomrule\n\\end\{tabular\}\n(?:\}\n\\end\{table\}\n)?",
    ".md": r"\| (.*) \|\n\|(?: ---:? \|)+\n(?:\| .* \|\n)*(?:\nTable: .*\n)?",
}
_BETWEEN_CELLS = {".tex": " & ", ".md": " | "}
_LARGEST_READ = 1 << 22


def form_of(path: Path) -> str | None:
    """Return the suffix in lower case, if it is a table's."""
    suffix = path.suffix.lower()
    return suffix if suffix in (*DELIMITERS, *TYPESET) else None


def encode(
    form: str,
    columns: Sequence[str],
    rows: Sequence[Sequence[Cell]],
    caption: str = "",
    labels: int | None = None,
) -> bytes:
    """Return a whole table. LaTeX and Markdown round numbers as the command line does.

    Args:
        caption: For those two forms. In LaTeX it makes the table a float.
        labels: How many columns align to the left; by default, any that hold text.
    """
    if form in DELIMITERS:
        return delimited(form, [columns, *rows])
    textual = {at for row in rows for at, cell in enumerate(row) if isinstance(cell, str)}
    right = [at not in textual if labels is None else at >= labels for at in range(len(columns))]
    head, *body = (
        _BETWEEN_CELLS[form].join(_typeset(form, cell) for cell in row) for row in [columns, *rows]
    )
    if form == ".md":
        rule = " | ".join("---:" if x else "---" for x in right)
        lines = [f"| {line} |" for line in (head, rule, *body)]
        lines += ["", f"Table: {_typeset(form, caption)}"] if caption else []
    else:
        lines = [r"\begin{tabular}{" + "".join("lr"[x] for x in right) + "}", r"\toprule"]
        lines += [rf"{head} \\", r"\midrule", *(rf"{line} \\" for line in body)]
        lines += [r"\bottomrule", r"\end{tabular}"]
        if caption:
            above = [r"\begin{table}", r"\centering", rf"\caption{{{_typeset(form, caption)}}}"]
            lines = [*above, *_FIT, *lines, "}", r"\end{table}"]
    return "".join(f"{line}\n" for line in lines).encode(errors="backslashreplace")


def delimited(form: str, rows: Iterable[Sequence[Cell]]) -> bytes:
    """Return rows of CSV or TSV, with numbers in full, and no text that a spreadsheet would run."""
    lines = []
    for row in rows:
        line = io.StringIO()
        # Only the characters of the writer's line end, CRLF, are sure to be quoted in a cell.
        csv.writer(line, delimiter=DELIMITERS[form]).writerow(
            spreadsheet_text(cell) if isinstance(cell, str) else _finite(cell) for cell in row
        )
        lines.append(line.getvalue().removesuffix("\r\n") + "\n")
    return "".join(lines).encode(errors="backslashreplace")


def tab_separated(name: str) -> str:
    """Return a name as a TSV cell that no spreadsheet will run.

    Programs split these files at tabs, so only a name that a TSV reader would mistake is quoted.
    """
    cell = spreadsheet_text(name)
    return '"{}"'.format(cell.replace('"', '""')) if re.search(r'^"|[\t\r\n]', cell) else cell


def columns_in(path: Path) -> list[str]:
    """Return a file's columns as they are written there, if it holds such a table and no more."""
    if (form := form_of(path)) is None or not path.is_file():
        return []
    with path.open(encoding="utf-8", errors="replace", newline="") as file:
        text = file.read(_LARGEST_READ)
    if form in TYPESET:
        found = re.fullmatch(_WHOLE_TABLE[form], text)
        return found[1].split(_BETWEEN_CELLS[form]) if found else []
    try:
        return next(csv.reader(io.StringIO(text, newline=""), delimiter=DELIMITERS[form]), [])
    except csv.Error:
        return []


def _finite(number: float | None) -> float | None:
    return number if number is not None and math.isfinite(number) else None


def _typeset(form: str, cell: Cell) -> str:
    if isinstance(cell, str):  # TeX stops at a control character
        cell = _CONTROL.sub(lambda found: ascii(found[0])[1:-1], cell)
    if isinstance(cell, str) and form == ".md":
        return _LINE_BREAK.sub("<br>", _MARKDOWN.sub(r"\\\g<0>", cell))
    if isinstance(cell, str):
        parts = re.split("(?<=-)(?=-)", _LINE_BREAK.sub(" ", cell))  # or `--` would be a dash
        return "{}".join(part.translate(_LATEX) for part in parts)
    if (number := _finite(cell)) is None:
        return ""
    if isinstance(number, int):
        return str(number)
    if 0 < abs(number) < 1e-3:
        return f"{number:.3g}"
    return f"{number:.2f}" if abs(number) >= 10 else f"{number:.4f}"
