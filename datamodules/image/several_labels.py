"""Telling cells that list several labels from classes whose names have several words."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable

_LIST = re.compile(r"[\[({].*[\])}]")
# Joins the labels that a picture has from several columns or rows. No name can hold it.
JOINED = "\0"


def labels_in(cell: str, separator: str) -> tuple[str, ...]:
    """Return the labels of a cell such as `cat;indoor` or `['cat', 'indoor']`."""
    found = []
    for part in cell.split(JOINED):
        if _LIST.fullmatch(part) and not re.search(r"[\[({]", part[1:]):
            found += [x.strip().strip("'\"") for x in part[1:-1].split(separator)]
        else:
            found += [x.strip() for x in part.split(separator)]
    return tuple(dict.fromkeys(filter(None, found)))


def separator_of(cells: Iterable[str], are_tags: bool = False) -> str | None:
    """Return what stands between a cell's labels, if the column as a whole has such lists.

    Args:
        are_tags: The column's name says that it does.
    """
    distinct = list(dict.fromkeys(cells))
    bracketed = all(map(_LIST.fullmatch, distinct))
    for separator in ";|,+/& ":
        parts = {cell: _parts(cell, separator) for cell in distinct}
        several = [cell for cell in distinct if len(parts[cell]) > 1]
        uses = Counter(part for each in parts.values() for part in each)
        if separator in ";|" or are_tags or (bracketed and separator == ","):
            found = [cell for cell in several if any(uses[part] > 1 for part in parts[cell])]
        else:  # names hold these too, so most such cells must be put together from others
            combined = _combinations(set(parts.values()))
            found = [cell for cell in several if parts[cell] in combined]
            found = found if 2 * len(found) >= len(several) else []
            found = found or _of_recurring_labels(parts, uses, separator)
        if found:
            return separator
    return None


def _of_recurring_labels(
    parts: dict[str, frozenset[str]], uses: Counter[str], separator: str
) -> list[str]:
    """Return the cells that are lists although few of their labels ever stand alone."""
    several = [cell for cell, own in parts.items() if len(own) > 1]
    found = [cell for cell in several if all(uses[part] > 1 for part in parts[cell])]
    is_typed_as_a_list = separator == "," and not any(", " in cell for cell in several)
    # Names such as `red circle` come in every combination too, but all have as many words.
    are_many = 2 * len(uses) <= len(parts) and len(set(map(len, parts.values()))) > 1
    return found if 2 * len(found) > len(several) and (is_typed_as_a_list or are_many) else []


def _parts(cell: str, separator: str) -> frozenset[str]:
    return frozenset(filter(None, (part.strip(" []{}()'\"") for part in cell.split(separator))))


def _combinations(cells: set[frozenset[str]]) -> set[frozenset[str]]:
    """Return those that add a label to another cell.

    A word is a label if it stands alone somewhere, or is added to two different cells. So `hot dog`
    beside `dog` is a name, and so is `polar bear` beside `bear` and `brown bear`.
    """
    alone = {word for cell in cells if len(cell) == 1 for word in cell}
    extended = defaultdict(list)
    for cell in cells:
        for word in cell:
            if len(cell) > 1 and cell - {word} in cells:
                extended[word].append(cell)
    labels = alone | {word for word, found in extended.items() if len(found) > 1}
    return {cell for cell in cells if cell <= labels} | {
        cell for word, found in extended.items() if word in labels for cell in found
    }
