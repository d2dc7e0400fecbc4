"""What the columns of a table of triples mean: by their names, or by the user's word."""

import re
from dataclasses import dataclass, replace
from typing import Literal

Columns = Literal[
    "auto", "hrt", "htr", "rht", "rth", "thr", "trh", "hrtw", "hrtl", "ht", "htw", "htl"
]
# The one relation of an edge list.
LINK = "linked_to"

_ROLE_NAMES = ("head", "relation", "tail")
_COLUMN_NAMES = (
    "h s head source src subject subj from start e1 entity1 node1",
    "r p relation rel relationship predicate pred property edge link type label",
    "t o tail target dst tgt destination object obj to end e2 entity2 node2",
)
_ROLES = {name: role for role, names in enumerate(_COLUMN_NAMES) for name in names.split()}
_LABEL_NAMES = re.compile(r"(is)?(label|truth|truthvalue|true|correct|exists|gold|class|target|y)")
_ROW_NUMBERS = re.compile(r"|id|index|unnamed0")
_EDGE_ATTRIBUTES = re.compile(
    r"w|\w*(weight|score|count)s?|value|strength|rating|confidence|prob(ability)?|similarity"
    r"|distance|cost|freq(uency)?|time(stamp)?|date|year|(note|comment|remark)s?"
)
_TRUE = "1 +1 1.0 true t yes y pos positive correct valid"
_FALSE = "0 -1 \u22121 0.0 -1.0 false f no n neg negative incorrect invalid"
_TRUTHS = dict.fromkeys(_TRUE.split(), True) | dict.fromkeys(_FALSE.split(), False)


@dataclass(frozen=True)
class Layout:
    """The place of each part of a row.

    Attributes:
        relation: None in an edge list.
        width: The number of columns, with those that go unused.
        label: The column that says whether the triple is true, if there is one.
    """

    head: int
    relation: int | None
    tail: int
    width: int
    label: int | None = None

    @classmethod
    def lettered(cls, columns: Columns) -> "Layout":
        """Return the layout that --data.columns spells."""
        letters = "hrt" if columns == "auto" else columns
        at = {letter: place for place, letter in enumerate(letters)}
        return cls(at["h"], at.get("r"), at["t"], len(letters), at.get("l"))

    @classmethod
    def named(cls, header: list[str]) -> "Layout | None":
        """Return the layout of a header, if its fields name the columns beyond doubt."""
        heads, relations, tails = (_columns_of(role, header) for role in range(3))
        if len(heads) != 1 or len(tails) != 1 or len(relations) > 1:
            return None
        layout = cls(heads[0], relations[0] if relations else None, tails[0], len(header))
        # Without a relation, a column of an unknown name may well be it.
        others = (plain(header[at]) for at in layout.unused)
        usual = (_EDGE_ATTRIBUTES, _LABEL_NAMES, _ROW_NUMBERS)
        known = all(any(names.fullmatch(word) for names in usual) for word in others)
        return layout if relations or known else None

    @property
    def roles(self) -> dict[str, int]:
        places = zip(_ROLE_NAMES, (self.head, self.relation, self.tail), strict=True)
        return {role: at for role, at in places if at is not None}

    @property
    def unused(self) -> list[int]:
        return [at for at in range(self.width) if at not in (*self.roles.values(), self.label)]

    def labelled_by(self, column: int) -> "Layout":
        relation = None if column == self.relation else self.relation
        return replace(self, relation=relation, label=column)


def role_of(field: str) -> int | None:
    """Return 0, 1 or 2 for a usual name of the head, relation or tail column, as in `head_id`."""
    word = plain(field)
    return _ROLES.get(word, _ROLES.get(re.sub(r"(id|name|label|entity|type)$", "", word)))


def truth(field: str) -> bool | None:
    """Return what a label such as `1`, `-1` or `False` says, or None if it is no label."""
    return _TRUTHS.get(field.strip().strip('"').casefold())


def label_column(layout: Layout, header: list[str], rows: list[list[str]]) -> int | None:
    """Return the column whose name and first rows both show that it marks true and false rows."""
    for at in layout.unused:
        word, values = plain(header[at]), [row[at] for row in rows if at < len(row) and row[at]]
        mostly = 2 * sum(truth(value) is not None for value in values) > len(values)
        # Two values that are not understood must be refused, and not passed over.
        if _LABEL_NAMES.fullmatch(word) and (mostly or (word == "label" and len(set(values)) == 2)):
            return at
    last = layout.relation  # in `source, target, label`, the values say which kind of label
    if last is None or last < max(layout.head, layout.tail) or plain(header[last]) != "label":
        return None
    return last if all(truth(row[last]) is not None for row in rows if last < len(row)) else None


def numbers_rows(name: str) -> bool:
    return _ROW_NUMBERS.fullmatch(plain(name)) is not None


def plain(field: str) -> str:
    return re.sub(r"[\W_]", "", field.casefold())


def _columns_of(role: int, header: list[str]) -> list[int]:
    words = {at: plain(field) for at, field in enumerate(header) if role_of(field) == role}
    # `relation` beats `type`, and `source` beats `source_type`.
    return (
        [at for at, word in words.items() if word == _ROLE_NAMES[role]]
        or [at for at, word in words.items() if word in _ROLES]
        or list(words)
    )
