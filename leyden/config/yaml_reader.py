"""YAML without its traps: `no` is a word, `1e-3` and `1e5` are numbers, keys are unique.

A key with nothing after it, like a group whose lines are all commented out, sets nothing.
"""

import os
import re
from pathlib import Path
from typing import Any

import jsonargparse
import yaml

from leyden.errors import UserError
from leyden.io.text import TextReader

PARSER_MODE = "leyden"
_LIMITS = {"LEYDEN_MAX_YAML_DEPTH": 50, "LEYDEN_MAX_YAML_VALUES": 100_000}
_SCALARS = {
    "bool": r"true|True|TRUE|false|False|FALSE",
    "null": r"~|null|Null|NULL|",
    "merge": r"<<",
    "int": r"[-+]?(0|[1-9][0-9_]*)([eE]\+?[0-9]{1,2})?",
    "float": r"[-+]?((\d+\.\d*|\.\d+)([eE][-+]?\d+)?|\d+[eE][-+]?\d+|\.inf)|\.nan",
}


class _Refused(yaml.YAMLError):
    """Valid YAML that a config must not be."""


class _Loader(yaml.SafeLoader):
    yaml_implicit_resolvers: dict[Any, Any] = {}  # noqa: RUF012

    def __init__(self, stream: str) -> None:
        super().__init__(stream)
        self._depth = 0
        self._sizes: dict[yaml.Node, int] = {}
        self._blank: set[yaml.Node] = set()

    def compose_node(self, parent: Any, index: Any) -> Any:
        self._depth += 1
        self._within("LEYDEN_MAX_YAML_DEPTH", self._depth, "levels of nesting")
        alias = self.check_event(yaml.AliasEvent)
        node = super().compose_node(parent, index)
        self._depth -= 1
        if alias and node not in self._sizes:
            raise _Refused(f"line {self.line + 1}: an alias refers to the value that holds it")
        if not alias:
            self._drop_blanks(node)
            self._measure(node)
        return node

    def _drop_blanks(self, node: Any) -> None:
        """Take out the entries that have no value. A group of nothing else has none either."""
        written = node.value
        if isinstance(node, yaml.MappingNode):
            node.value = [pair for pair in written if not self._is_unset(node, pair[1])]
        elif isinstance(node, yaml.SequenceNode):
            node.value = [item for item in written if item not in self._blank]
        if not node.value and (written or node.tag == "tag:yaml.org,2002:null"):
            self._blank.add(node)

    def _is_unset(self, mapping: Any, value: Any) -> bool:
        if value not in self._blank:
            return False
        # In `{drop:0.1}` the whole is a key with no colon, a slip that must not pass in silence.
        mark = value.start_mark
        in_braces = mapping.flow_style and isinstance(value, yaml.ScalarNode)
        return not in_braces or mark.buffer[mark.pointer - 1] == ":"

    def _measure(self, node: Any) -> None:
        """Count values as they are once aliases are expanded, and refuse duplicate keys."""
        children = node.value if isinstance(node, yaml.SequenceNode) else []
        if isinstance(node, yaml.MappingNode):
            children = [part for pair in node.value for part in pair]
            seen: dict[str, int] = {}
            for key, _ in node.value:
                line = key.start_mark.line + 1
                if isinstance(key, yaml.ScalarNode) and key.value != "<<":
                    if key.value in seen:
                        raise _Refused(
                            f"line {line}: the key {key.value} is already set on line "
                            f"{seen[key.value]}; keep one of them"
                        )
                    seen[key.value] = line
        self._sizes[node] = 1 + sum(self._sizes[child] for child in children)
        self._within("LEYDEN_MAX_YAML_VALUES", self._sizes[node], "values")

    def _within(self, variable: str, amount: int, what: str) -> None:
        limit = int(os.environ.get(variable, _LIMITS[variable]))
        if amount > limit:
            raise _Refused(
                f"line {self.line + 1}: over the limit of {limit:,} {what}; set the environment "
                f"variable {variable} to raise it"
            )


def _integer(loader: _Loader, node: Any) -> int:
    digits, _, exponent = node.value.replace("_", "").lower().partition("e")
    return int(digits) * 10 ** int(exponent or 0)


for _tag, _pattern in _SCALARS.items():
    _Loader.add_implicit_resolver(f"tag:yaml.org,2002:{_tag}", re.compile(f"^({_pattern})$"), None)
_Loader.add_constructor("tag:yaml.org,2002:int", _integer)


class _Dumper(yaml.SafeDumper):
    """Quotes whatever this reader or a YAML 1.1 one would take for something else."""

    def ignore_aliases(self, data: Any) -> bool:
        return True


for _tag in ("int", "float"):
    _Dumper.add_implicit_resolver(
        f"tag:yaml.org,2002:{_tag}", re.compile(f"^({_SCALARS[_tag]})$"), None
    )


def parse(text: str) -> Any:
    """Return the value of a YAML document, or of one command-line argument."""
    value = yaml.load(text, _Loader)
    # `en:` or `{x}` as an argument is text, though YAML sees a mapping with no values.
    bare = isinstance(value, dict) and all(item is None for item in value.values())
    return text if bare and not re.search(r'\n|: |":|^\s*\{\s*\}\s*$', text) else value


def dump(value: Any, inline: bool = False) -> str:
    """Return YAML that `parse` reads back as `value`."""
    return yaml.dump(
        value, Dumper=_Dumper, sort_keys=False, allow_unicode=True, default_flow_style=inline
    )


def read_mapping(path: Path) -> dict[str, Any]:
    """Return the settings in a file."""
    try:
        lines = list(TextReader(options=None).lines(path))
        value = parse("\n".join(lines) + "\n")
    except _Refused as error:
        raise UserError(f"{path}, {error}.") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        odd = re.search(r"[^\S ]", "".join(lines[max(0, line - 2) : line]))
        hint = " Use plain spaces, not tabs or no-break spaces." if odd else ""
        if lines[line - 1 : line] and lines[line - 1].startswith("```"):
            hint = " Take out the lines of backticks around it."
        raise UserError(f"{path}, line {line}: not valid YAML ({error.problem}).{hint}") from None
    except (yaml.YAMLError, ValueError) as error:
        raise UserError(f"{path} is not valid YAML ({str(error).splitlines()[0]}).") from None
    if value is None:  # only comments
        return {}
    if not isinstance(value, dict):
        raise UserError(f"{path} should hold `key: value` settings, as the packaged recipes do.")
    return value


jsonargparse.set_loader(PARSER_MODE, parse, exceptions=(yaml.YAMLError,))
jsonargparse.set_dumper(PARSER_MODE, dump)
