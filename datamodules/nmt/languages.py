"""Language codes, and the directions between them."""

import re
from collections.abc import Sequence
from itertools import permutations
from typing import TypeVar

from leyden.errors import require, suggestion
from leyden.tasks.nmt.batches import Direction

T = TypeVar("T")


def parse_langs(langs: Sequence[str] | str) -> list[str]:
    """Return the codes in a list, or in a string such as `en,fr`."""
    codes = _listed(langs)
    require(
        len(set(codes)) == len(codes) >= 2,
        f"--data.langs needs two or more different codes, such as [en,fr], not {langs}.",
    )
    for code in codes:
        require(
            re.fullmatch(r"\w[\w.@-]*", code),
            f"--data.langs: {code!r} is not a language code; use letters, digits, - and _.",
        )
    return codes


def parse_directions(directions: Sequence[str] | str, langs: Sequence[str]) -> list[Direction]:
    """Return `all` directions, those `from_first` language, or those named as in `en-fr`."""
    every = [Direction(*pair) for pair in permutations(langs, 2)]
    # Names are matched whole, since a code such as pt-BR holds a hyphen of its own.
    named = {str(direction): direction for direction in every}
    require(len(named) == len(every), "--data.langs: two directions share a name; rename a code.")
    if directions == "all":
        return every
    if directions == "from_first":
        return every[: len(langs) - 1]
    names = list(dict.fromkeys(_listed(directions)))
    for name in names or [""]:
        require(
            name in named,
            f"--data.directions: {name!r} is not all, from_first or one of {', '.join(named)}."
            + suggestion(name, ["all", "from_first", *named]),
        )
    return [named[name] for name in names]


def parse_columns(columns: Sequence[str | int] | str | None, langs: Sequence[str]) -> list[str]:
    """Return a name or a number for each language, or nothing. A name may hold spaces."""
    listed = columns.split(",") if isinstance(columns, str) else columns or ()
    names = [str(name).strip() for name in listed]
    require(
        not names or len(set(names)) == len(names) == len(langs),
        f"--data.columns needs a different column for each of {', '.join(langs)}, not {columns}.",
    )
    return names


def choose(
    names: Sequence[str] | str | None, every: Sequence[T], meant_by_all: Sequence[T], option: str
) -> list[T]:
    """Return `all`, `none` or those named, among languages, directions or routes."""
    if names is None or names in ("all", "none"):
        return list(meant_by_all) if names == "all" else []
    named = {str(each): each for each in every}
    for name in _listed(names):
        require(
            name in named,
            f"{option}: {name!r} is not all, none or one of {', '.join(list(named)[:12])}."
            + suggestion(name, ["all", "none", *named]),
        )
    return [named[name] for name in dict.fromkeys(_listed(names))]


def _listed(names: Sequence[str] | str) -> list[str]:
    return names.replace(",", " ").split() if isinstance(names, str) else list(names)
