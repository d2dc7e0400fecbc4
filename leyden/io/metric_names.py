"""How a baseline's score is named in a run's files. Reports read it without torch."""


def baseline_name(metric: str) -> str:
    """Return `val/baseline/bleu/en-fr` for `val/bleu/en-fr`."""
    split, _, rest = metric.partition("/")
    return f"{split}/baseline/{rest}"


def is_baseline(metric: str) -> bool:
    return metric.split("/")[1:2] == ["baseline"]
