"""Feature templates, such as `lower,dim=64,min_count=2 @ b0..3 s0 s0.left`."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from leyden.errors import require, suggestion
from leyden.models.parser import positions
from leyden.models.parser.attributes import OF_FORMS, OF_TAGS, SIZED, Attribute
from leyden.models.parser.positions import Locator, Position
from leyden.tasks.parser.transitions import HISTORY, Array, States

CONTEXT, LABEL, ACTION = "context", "label", "action"
_DEFAULT_DIM = 32


@dataclass(frozen=True)
class Template:
    """One embedding table, read at several positions. An action's position is its age."""

    attribute: Attribute
    dim: int
    positions: tuple[Position, ...]

    @property
    def of_state(self) -> bool:
        """Whether its values come from the actions so far, and not from the sentence."""
        return self.attribute.name in (LABEL, ACTION)


def attribute_of(
    text: str, names: Sequence[str], option: str, keys: Sequence[str] = ()
) -> tuple[Attribute, dict[str, int]]:
    """Parse `name,key=number,...`, and return any of `keys` beside the attribute."""
    name, *pairs = (part.strip() for part in text.split(","))
    counted = name in OF_FORMS or name in OF_TAGS or SIZED.fullmatch(name)
    require(
        name in names or SIZED.fullmatch(name),
        f"{option}: {name!r} is not one of {', '.join(names)}, prefixN, suffixN or ngramsN."
        + suggestion(name, names),
    )
    allowed = [*(("min_count", "max_size") if counted else ()), *(keys if name != CONTEXT else ())]
    numbers = {}
    for pair in pairs:
        key, _, number = (part.strip() for part in pair.partition("="))
        require(key in allowed, f"{option}: {name} has no {key!r}." + suggestion(key, allowed))
        require(
            number.isascii() and number.isdigit() and 0 < len(number.lstrip("0")) < 10,
            f"{option}: {key} needs a whole number, at least 1.",
        )
        numbers[key] = int(number)
    return Attribute(name, numbers.pop("min_count", 1), numbers.pop("max_size", None)), numbers


def of_parser(text: str, option: str, context_dim: int) -> Template:
    names = [*OF_FORMS, *OF_TAGS, LABEL, ACTION, *([CONTEXT] if context_dim else [])]
    require(
        context_dim or not text.startswith(CONTEXT),
        f"{option}: context needs --model.encoder bilstm.",
    )
    return _parsed(text, names, option, context_dim)


def of_tagger(text: str, option: str) -> Template:
    template = _parsed(text, [*OF_FORMS, "tag", ACTION], option, 0)
    require(
        not any(map(positions.needs_a_stack, template.positions)),
        f"{option}: a tagger has no stack or arcs, so its positions are offsets such as -4..3.",
    )
    if template.attribute.name == "tag":  # the tags so far are the labels that its actions gave
        require(template.attribute == Attribute("tag"), f"{option}: tag takes only dim.")
        return Template(Attribute(LABEL), template.dim, template.positions)
    return template


def _parsed(text: str, names: Sequence[str], option: str, context_dim: int) -> Template:
    what, _, where = text.partition("@")
    require(where.split(), f"{option}: {text!r} needs positions, as in 'lower,dim=64 @ b0 b1'.")
    attribute, numbers = attribute_of(what, names, option, ["dim"])
    found = tuple(each for word in where.split() for each in positions.parse(word, option))
    if attribute.name == ACTION:
        ages = [("b0", str(-age)) for age in range(1, HISTORY + 1)]
        require(set(found) <= set(ages), f"{option}: action's positions are -1 to -{HISTORY}.")
    dim = context_dim if attribute.name == CONTEXT else numbers.get("dim", _DEFAULT_DIM)
    return Template(attribute, dim, found)


class Features:
    """Turns each state into a row of numbers: first words' positions, then labels and actions.

    Attributes:
        columns: For each template, where the row has its values.
        located: How many columns hold positions. Templates that read the same word share one.
    """

    def __init__(self, templates: Sequence[Template]) -> None:
        self.templates = list(templates)
        keys = [
            [(each.attribute.name if each.of_state else "", at) for at in each.positions]
            for each in templates
        ]
        distinct = dict.fromkeys(key for some in keys for key in some)
        self._keys = sorted(distinct, key=lambda key: key[0] != "")
        self.columns = [[self._keys.index(key) for key in some] for some in keys]
        self.located = sum(kind == "" for kind, _ in self._keys)

    def __len__(self) -> int:
        return len(self._keys)

    def rows(self, states: States) -> Array:
        """A label's or an action's id is 2 more than its number; 0 is none, and 1 the root's."""
        rows, at = np.empty((len(states), len(self)), dtype=np.int32), Locator(states)
        for column, (kind, position) in enumerate(self._keys):
            if kind == ACTION:
                action = states.history[:, -int(position[1]) - 1]
                rows[:, column] = np.where(action < 0, 0, action + 2)
            elif kind == LABEL:
                label = states.labels[at.rows, at[position]]
                rows[:, column] = np.where(label < 0, at[position] == 0, label + 2)
            else:
                rows[:, column] = at[position]
        return rows

    def renumbered(self, rows: Array, first_words: Array) -> Array:
        """Renumber positions among all words, given the number of each row's sentence's first.

        Nowhere becomes 0 and the root 1, so the words start at 2.
        """
        rows = rows.astype(np.int64)
        words = rows[:, : self.located]
        words += 1 + (words > 0) * first_words[:, None]
        return rows
