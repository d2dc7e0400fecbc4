"""Settings that a recipe works out from the data, by the rule that its `sizing` names."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple, TypeVar

Value = TypeVar("Value")
# Either one ends a run, so giving one is a decision about both.
LENGTHS = ("trainer.max_steps", "trainer.max_epochs")


class Choice(NamedTuple):
    """One setting, named as its flag is, and why a rule gave it this value."""

    setting: str
    value: Any
    reason: str
    of_these_files: bool = False

    def stored(self) -> dict[str, Any]:
        """Return it as a checkpoint holds it, which `Choices.choose` takes back."""
        return {k: x for k, x in self._asdict().items() if x or k != "of_these_files"}


class Choices:
    """What a sizing rule is given beside the datamodule, to make its choices with.

    Args:
        settings: Every setting's value before the rule has run, under names such as `model.dim`.
        given: The names of those that a config, a flag or a checkpoint has set.
    """

    def __init__(self, settings: Mapping[str, Any], given: Iterable[str]) -> None:
        self._settings, self._given = dict(settings), set(given)
        self.made: list[Choice] = []

    def choose(
        self, setting: str, value: Value, reason: str, of_these_files: bool = False
    ) -> Value:
        """Set a value, unless the user has. Return the one that holds, for later choices to use.

        Args:
            setting: Its name as a flag, such as `model.dim` or `trainer.max_steps`.
            value: A plain number, string, boolean or list, or None.
            reason: What in the data calls for it, as in `for 4,790 pairs`.
            of_these_files: `--init_from` does not carry it over to other data.
        """
        if self.is_given(setting):
            return self._settings.get(setting, value)
        if setting in LENGTHS and self.has_length():
            return value
        # A rule's arithmetic tends to leave NumPy's numbers, which no config could hold.
        plain = json.loads(json.dumps(value, default=lambda number: number.tolist()))
        self._settings[setting] = plain
        self.made = [
            *(x for x in self.made if x.setting != setting),
            Choice(setting, plain, reason, of_these_files),
        ]
        return value

    def has_length(self) -> bool:
        """Whether the user has limited the run's steps or epochs."""
        return any(self._settings.get(x) not in (None, -1) for x in self._given & {*LENGTHS})

    def is_given(self, setting: str) -> bool:
        """Whether the user has set it, a part of it, or the group that it is in to null."""
        name = f"{setting}."
        return any(name.startswith(f"{x}.") or x.startswith(name) for x in self._given if "." in x)

    def __getitem__(self, setting: str) -> Any:
        """Return any setting's value so far."""
        return self._settings[setting]
