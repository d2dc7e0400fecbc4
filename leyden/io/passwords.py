"""Keeping passwords out of messages and files."""

import re
from collections.abc import Iterable
from typing import Any
from urllib.parse import unquote

HIDDEN = "***"
# One slash is enough, because a URL that was taken for a path has lost the other.
_AFTER_USER = re.compile(r"(\w\w:/{1,2}[^\s:/]*:)\S+(?=@)")
_IN_OPTIONS = re.compile(
    r"(?i)((?:[?&;]|%3B)\w*(?:password|passwd|pwd|secret|token)(?:=|%3D))[^\s&;]+"
)
_SECRET = re.compile(r"(?i)(\w+_)?(api_?key|password|passwd|secret|token)")
_OF_PROXY = re.compile(r"(?:\w+:/{1,2})?[^:]*:(.+)@")


def without_passwords(message: object, known: Iterable[str] = ()) -> str:
    """Hide the password of any URL in some text, and the `known` ones wherever they stand."""
    text = _IN_OPTIONS.sub(rf"\1{HIDDEN}", _AFTER_USER.sub(rf"\1{HIDDEN}", str(message)))
    for password in sorted(filter(None, known), key=len, reverse=True):
        # Not inside a word, where a short one would garble the text and so give itself away.
        text = re.sub(rf"(?<![^\W_]){re.escape(password)}(?![^\W_])", HIDDEN, text)
    return text


def without_loggers_secrets(config: dict[str, Any]) -> dict[str, Any]:
    """Return a config that can be saved and shown: its loggers have no key or password."""

    def public(value: Any) -> Any:
        if isinstance(value, dict):
            return {k: public(x) for k, x in value.items() if not _SECRET.fullmatch(str(k))}
        if isinstance(value, list):
            return list(map(public, value))
        return without_passwords(value) if isinstance(value, str) else value

    trainer = config.get("trainer") or {}
    if not trainer.get("logger"):
        return config
    return {**config, "trainer": {**trainer, "logger": public(trainer["logger"])}}


def failure_reason(error: BaseException | None, *urls: str) -> str:
    """Say in a line why a download failed. A client quotes the part of a URL that it trips on."""
    from urllib.request import getproxies

    found = (_OF_PROXY.match(url) for url in (*urls, *getproxies().values()))
    passwords = [form for each in found if each for form in (each[1], unquote(each[1]))]
    parts = [part for password in passwords for part in re.split("[:/@?#]", password)]
    reason = str(getattr(error, "reason", error)).partition("\n")[0]
    return without_passwords(reason, [*passwords, *parts])[:300]
