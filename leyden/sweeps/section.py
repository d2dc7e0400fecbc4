"""One mapping of a sweep file, read with messages that name the key at fault."""

import sys
from collections.abc import Collection
from typing import Any

from leyden.errors import UserError, require, suggestion


class Section:
    """A mapping, and the dotted way to it, which is empty at the top of the file."""

    def __init__(self, contents: Any, name: str = "") -> None:
        require(isinstance(contents, dict), f"{name} should hold `key: value` settings.")
        self.contents: dict[Any, Any] = contents
        self.name = name

    def __contains__(self, key: str) -> bool:
        return self.contents.get(key) is not None

    def path(self, key: str) -> str:
        return f"{self.name}.{key}" if self.name else str(key)

    def allow(self, *keys: str) -> None:
        """Refuse any other key, since ignoring it would run another sweep than the one meant."""
        for key in self.contents:
            hint = suggestion(str(key), keys, cutoff=0.8) or f" Use {', '.join(keys)}."
            require(key in keys, f"{self.path(key)} is not supported.{hint}")

    def section(self, key: str) -> "Section":
        return Section(self._get(key, None), self.path(key))

    def number(self, key: str, default: float | None = None, above: float | None = None) -> Any:
        value = self._get(key, default)
        self._require(is_finite_number(value), key, "a number")
        self._require(above is None or value > above, key, f"a number above {above}")
        return value

    def count(self, key: str) -> int:
        value = self._get(key, None)
        self._require(type(value) is int and value > 0, key, "a whole number above 0")
        return int(value)

    def boolean(self, key: str, default: bool) -> bool:
        value = self._get(key, default)
        self._require(isinstance(value, bool), key, "true or false")
        return bool(value)

    def text(self, key: str) -> str:
        value = self._get(key, None)
        self._require(isinstance(value, str | int | float) and str(value).strip(), key, "text")
        return str(value)

    def choice(self, key: str, choices: Collection[str], default: str | None = None) -> str:
        value = self._get(key, default)
        self._require(isinstance(value, str) and value in choices, key, " or ".join(choices))
        return str(value)

    def items(self, key: str) -> list[Any]:
        value = self._get(key, None)
        self._require(isinstance(value, list) and value, key, "a list, like [1, 2]")
        return list(value)

    def _get(self, key: str, default: Any) -> Any:
        require(key in self or default is not None, f"{self.path(key)} is missing; add it.")
        return self.contents[key] if key in self else default

    def _require(self, condition: object, key: str, wanted: str) -> None:
        if not condition:
            raise UserError(
                f"{self.path(key)} cannot be {self.contents[key]!r:.80}; give {wanted}."
            )


def is_finite_number(value: Any) -> bool:
    """Whether a value is a finite number, and not a boolean."""
    return type(value) in (int, float) and abs(value) <= sys.float_info.max
