"""The document around a report, and the file that it goes to."""

from pathlib import Path

from leyden.io import files, ownership
from leyden.io.release import VERSION
from leyden.reports import style
from leyden.reports.markup import Html, tag

_MARK = tag("meta", name="generator", content="Leyden report")
# A page that is passed around can then neither run a script nor reach the network.
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"


def document(title: str, *body: Html) -> Html:
    """Return a whole page."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        _MARK,
        tag("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", Html(style.CSS)),
    )
    footer = tag("footer", f"Written by Leyden {VERSION}.")
    text = f"<!DOCTYPE html>\n{tag('html', head, tag('body', *body, footer), lang='en')}\n"
    return Html(text.encode(errors="replace").decode())  # a file's name need not be Unicode


def is_report(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return _MARK.encode() in file.read(256)


def write(path: Path, page: Html) -> None:
    """Write a page, over nothing but an earlier report."""
    ownership.require_replaceable(path, is_report, "a report", "--output")
    files.remove_abandoned_partials(path.resolve())
    files.write_text(path, page)
