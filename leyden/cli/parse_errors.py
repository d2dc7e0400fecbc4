"""One short message in place of jsonargparse's account of every type that it tried."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from jsonargparse import ArgumentError, ArgumentParser, Namespace

from leyden.cli import usage
from leyden.config.parser_internals import import_object, keys_of, keys_without_null
from leyden.errors import UserError, suggestion

_TYPE_NAMES = {
    "int": "a whole number",
    "float": "a number",
    "str": "text",
    "bool": "true or false",
    "dict": "a mapping",
    "list": "a list",
    "tuple": "a list in brackets, like [1,2]",
    "NoneType": "null",
}


@contextmanager
def explaining_parse_errors(parser: ArgumentParser) -> Iterator[None]:
    """Raise a `UserError` that names the key at fault, and the nearest valid one."""
    try:
        yield
    except ArgumentError as error:
        raise UserError(_explain(str(error), parser)) from None


def refuse_misplaced_nulls(parser: ArgumentParser, config: Namespace, nulls: list[str]) -> None:
    """jsonargparse takes null for any setting in a config, and leaves a constructor to crash."""
    refused = keys_without_null(parser)
    for section in ("model", "data"):
        if config.get(section) and any(key.startswith(f"{section}.") for key in nulls):
            own = keys_without_null(_parser_of_class(config[section].class_path))
            refused += [f"{section}.{key}" for key in own]
    for key in nulls:
        if key in refused:
            raise UserError(f"{key} cannot be null. Give it a value, or leave it out.")


def _explain(message: str, parser: ArgumentParser) -> str:
    if "is not allowed, denied by" in message:
        return message  # `trust` words this one
    if "arguments are required: model" in message:
        return (
            "Name a config with --config, such as nmt.yaml or kg/auto.yaml. "
            f"`{usage.program()} --help` lists the recipes."
        )
    key = ".".join(re.findall(r'Parser key "([^"]+)"', message))
    classes = re.findall(r"Problem with given class_path '([^']+)':\n\s*(.*)", message)
    if unknown := _unknown_key(message):
        prefix = f"{key}." if key else ""
        valid = keys_of(_parser_of_class(classes[-1][0])) if classes else keys_of(parser)
        valid = [name for name in valid if name.endswith(f".{unknown}")] or valid  # no section
        hint = suggestion(prefix + unknown, [prefix + name for name in valid], cutoff=0.6)
        if not classes and not hint and "." not in unknown:
            hint = f" A model's or data's setting is written --model.{unknown} or --data.{unknown}."
        listing = f"--{key}.help {classes[-1][0]}" if classes else "--help"
        return f"There is no setting {prefix}{unknown}.{hint or f' {listing} lists them.'}"
    if classes and not classes[-1][1].startswith("Parser key"):
        path, reason = classes[-1]
        if reason.startswith("- Expected"):  # the error had no text, as from a bare `assert`
            reason = "importing it fails. Import it in Python to see where"
        return f"{key}: {path} cannot be used: {reason.rstrip('.')}."
    if name := re.search(r"Expected a dot import path string: (.*)", message):
        return (
            f"{key}: no class is called {name[1]}. Give its full path, as in my_plugin.{name[1]}."
        )
    if missing := re.search(r"argument (--[\w.]+).*: expected one argument", message):
        return f"An option that starts with {missing[1]} has no value after it."
    if key and (wanted := _expected(message[message.rindex('Parser key "') :])):
        return f"{key} {wanted}"
    return re.sub(r"\s+", " ", message)[:500]


def _unknown_key(message: str) -> str | None:
    if group := re.search(r"Group '(.+)' does not accept option '(.+)'", message):
        return f"{group[1]}.{group[2]}"
    found = re.search(r"Option '(.+)' is not accepted|unrecognized arguments: -*([^\s=]+)", message)
    return (found[1] or found[2]) if found else None


def _parser_of_class(class_path: str) -> ArgumentParser:
    parser = ArgumentParser()
    parser.add_class_arguments(import_object(class_path), fail_untyped=False)
    return parser


def _expected(message: str) -> str | None:
    """Word the types in the innermost part of a message."""
    given = re.search(r"Given value: (?!Nested|\{)(.*)", message)
    given = given or re.search(r"Got value: (.*)", message)
    if given is None:
        return None
    kinds: list[str] = []
    for name, choices in re.findall(
        r"Expected a (?:<class '([\w.]+)'>|typing.Literal\[(.*?)\])", message[: given.start()]
    ):
        kinds += choices.replace("'", "").split(", ") if choices else [_TYPE_NAMES.get(name, name)]
    if not kinds:
        return None
    return f"cannot be {given[1][:100]}; give {' or '.join(dict.fromkeys(kinds))}."
