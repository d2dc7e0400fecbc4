"""The columns of CoNLL-U Plus, which a file names in its `# global.columns` comment."""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

from leyden.errors import require

NAMES = ("ID", "FORM", "LEMMA", "UPOS", "XPOS", "FEATS", "HEAD", "DEPREL", "DEPS", "MISC")
HEADER = re.compile(r"#\s*global\.columns\s*=(.*)", re.IGNORECASE)
_EARLIER_NAMES = {"UPOSTAG": "UPOS", "XPOSTAG": "XPOS"}


@dataclass(frozen=True)
class Columns:
    """Turns a file's rows into standard ones, which end with any extra columns, and back.

    Attributes:
        names: As the file spells and orders them.
        places: Each one's place in a standard row.
    """

    names: tuple[str, ...]
    places: tuple[int, ...]

    @classmethod
    def named(cls, names: Sequence[str], where: str) -> "Columns":
        meant = [_EARLIER_NAMES.get(name.upper(), name.upper()) for name in names]
        require("FORM" in meant, f"{where}: global.columns has no FORM, the column of the words.")
        order = {name: place for place, name in enumerate(dict.fromkeys([*NAMES, *meant]))}
        require(len(set(meant)) == len(meant), f"{where}: global.columns names a column twice.")
        return cls(tuple(names), tuple(order[name] for name in meant))

    @property
    def header(self) -> str:
        return f"# global.columns = {' '.join(self.names)}"

    @property
    def extra(self) -> list[str]:
        """The names of the columns that follow the standard ten."""
        return [x for x, place in zip(self.names, self.places, strict=True) if place >= len(NAMES)]

    def including(self, places: Iterable[int]) -> "Columns":
        """Return these columns, followed by any of some standard ones that they lack."""
        added = tuple(place for place in places if place not in self.places)
        return Columns(self.names + tuple(NAMES[x] for x in added), self.places + added)

    def is_comment(self, line: str) -> bool:
        """Where a row does not start with its ID, it may start with a word such as `#`."""
        if line[0] != "#" or self.places[0] == 0:
            return line[0] == "#"
        if len(self.names) == 1:
            return line.startswith("# ") or bool(HEADER.match(line))
        return line.count("\t") != len(self.names) - 1 or bool(HEADER.match(line))

    def to_standard(self, values: Sequence[str], number: int) -> str:
        """Return a standard row. Its ID is `number`, unless the file gives one."""
        row = [str(number), *"_" * max(len(NAMES) - 1, *self.places)]
        for place, value in zip(self.places, values, strict=True):
            row[place] = value
        return "\t".join(row)

    def from_standard(self, line: str) -> str:
        row = line.split("\t")
        return "\t".join(row[place] for place in self.places)


STANDARD = Columns(NAMES, tuple(range(len(NAMES))))
