"""What the name of a folder, a table or a cell says about its split."""

import re

SPLIT_NAMES = {
    **dict.fromkeys(("train", "training"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}
# `eval` is whichever of val and test is missing.
_WORDS = SPLIT_NAMES | {
    "trainval": "train",
    "holdout": "test",
    "eval": "eval",
    "evaluation": "eval",
}
_PICTURES = "images?|imgs?|pictures?|pics?|photos?|jpe?gs?|pngs?"
_FILLERS = f"{_PICTURES}|data|dataset|set|split|files|labels"


def split_in(name: str) -> str | None:
    """Return the split in a name like `seg_train`, `TestSet` or `val2017`; perhaps `eval`."""
    bare = (re.sub(f"({_FILLERS})$", "", word) for word in _words(name))
    found = {_WORDS[word] for word in bare if word in _WORDS}
    if found == {"train", "val"}:
        return "train"
    return found.pop() if len(found) == 1 else None


def says_pictures(name: str) -> bool:
    return any(re.fullmatch(_PICTURES, word) for word in _words(name))


def is_generic(name: str) -> bool:
    """Whether a folder's name, such as `images` or `seg_pred`, is not what a class would have."""
    generic = f"{_FILLERS}|masks?|pred|predict|predictions?|unlabell?ed"
    return bool(split_in(name)) or any(re.fullmatch(generic, word) for word in _words(name))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W\d_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
