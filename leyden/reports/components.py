"""Small parts that the pages of one run and of several have in common."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from leyden.reports.markup import Html, joined, tag


def header(title: str, *about: str) -> Html:
    line = [part for each in about if each for part in (" · ", each)][1:]
    return tag("header", tag("h1", title), tag("p", *line, class_="faint"))


def status(word: str) -> Html:
    return tag(
        "span", word, class_=f"status {word}" if word in ("finished", "ok", "failed") else "status"
    )


def tiles(*entries: tuple[str, str, str]) -> Html:
    """Return headline figures, each as what it is, its value and a remark."""
    cards = (
        tag("div", tag("small", what), tag("b", value), tag("small", remark), class_="card")
        for what, value, remark in entries
    )
    return tag("div", *cards, class_="tiles")


def problems(messages: Iterable[str]) -> Html:
    return joined(tag("p", message, class_="card problem") for message in messages)


def failure(title: str, *reasons: str) -> Html:
    """Return a banner for a model that has learnt nothing useful."""
    lines = (tag("p", reason) for reason in reasons)
    return tag("div", tag("b", title), *lines, class_="card verdict", role="alert")


def definitions(values: Mapping[str, Any]) -> Html:
    pairs = [part for key, x in values.items() for part in (tag("dt", key), tag("dd", setting(x)))]
    return tag("dl", *pairs, class_="card") if pairs else Html()


def setting(value: Any) -> str:
    """Return a value as a config would spell it."""
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)
