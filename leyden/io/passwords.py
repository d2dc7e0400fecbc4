"""Keeping the passwords of URLs out of messages."""

import re
from collections.abc import Iterable
from urllib.parse import unquote

HIDDEN = "***"
# One slash is enough, because a URL that was taken for a path has lost the other.
_AFTER_USER = re.compile(r"(\w\w:/{1,2}[^\s:/]*:)\S+(?=@)")
_IN_OPTIONS = re.compile(
    r"(?i)((?:[?&;]|%3B)\w*(?:password|passwd|pwd|secret|token)(?:=|%3D))[^\s&;]+"
)
_OF_PROXY = re.compile(r"(?:\w+:/{1,2})?[^:]*:(.+)@")


def without_passwords(message: object, known: Iterable[str] = ()) -> str:
    """Hide the password of any URL in some text, and the `known` ones wherever they stand."""
    text = _IN_OPTIONS.sub(rf"\1{HIDDEN}", _AFTER_USER.sub(rf"\1{HIDDEN}", str(message)))
    for password in sorted(filter(None, known), key=len, reverse=True):
        # Not inside a word, where a short one would garble the text and so give itself away.
        text = re.sub(rf"(?<![^\W_]){re.escape(password)}(?![^\W_])", HIDDEN, text)
    return text


def failure_reason(error: BaseException | None, *urls: str) -> str:
    """Say in a line why a download failed. A client quotes the part of a URL that it trips on."""
    from urllib.request import getproxies

    found = (_OF_PROXY.match(url) for url in (*urls, *getproxies().values()))
    passwords = [form for each in found if each for form in (each[1], unquote(each[1]))]
    parts = [part for password in passwords for part in re.split("[:/@?#]", password)]
    reason = str(getattr(error, "reason", error)).partition("\n")[0]
    return without_passwords(reason, [*passwords, *parts])[:300]
