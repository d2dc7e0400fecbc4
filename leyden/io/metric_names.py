"""How scores and baselines are named in a run's files. Reports read it without torch."""


def baseline_name(metric: str) -> str:
    """Return `val/baseline/bleu/en-fr` for `val/bleu/en-fr`."""
    split, _, rest = metric.partition("/")
    return f"{split}/baseline/{rest}"


def is_baseline(metric: str) -> bool:
    return metric.split("/")[1:2] == ["baseline"]


def without_part(metric: str) -> str:
    """Return `val/bleu` for `val/bleu/en-fr`. A score from raw input, `val/raw/las`, is whole."""
    names = metric.split("/")
    return "/".join(names[: 3 if names[1:2] == ["raw"] else 2])
