"""Text that is safe to show: names and messages come from the user's files."""

import re
from typing import BinaryIO

from leyden.io.passwords import without_passwords

# The surrogates stand for bytes of a file's name that are not UTF-8.
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def printable(message: str) -> str:
    """Spell out the characters that a terminal would obey, and hide any URL's password."""
    return _spelt_out(without_passwords(message))


def write(stream: BinaryIO, output: bytes) -> None:
    """Write a command's UTF-8 output: exactly, unless a terminal would obey some of it."""
    stream.write(_spelt_out(output.decode()).encode() if stream.isatty() else output)


def _spelt_out(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)
