"""How scores and baselines are named in a run's files. Reports read it without torch."""

import re
from collections.abc import Container, Sequence

# The entry of a protocol that gives results under the data's own names, and is no method.
BY_CLASS = "recognised"
_LOWER_IS_BETTER = re.compile(
    r"loss|perplexity|error|copied|mean_rank|(^|_)(ppl|mse|rmse|mae|nll|[wct]er($|_))"
)
_HIGHER_IS_BETTER = re.compile(
    r"(^|_)(bleu|chrf(\+\+)?|round_trip|recovery|mrr|hits@\d+|top\d+|accuracy|precision|recall|f1"
    r"|auc|map|[ul]as|[ux]pos|u?feats|lemmas)(_lc)?$"
)


def lower_is_better(metric: str, if_unknown: bool = False) -> bool:
    """The first known measure in the name decides, for a user's class or relation may follow it."""
    for part in re.sub(r"/raw/(words|sentences)$", "/f1", metric).split("/"):
        if _LOWER_IS_BETTER.search(part):
            return True
        if _HIGHER_IS_BETTER.search(part):
            return False
    return if_unknown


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


def is_bound(metric: str, every: Container[str]) -> bool:
    """Whether it is an end of another score's interval, and not, say, that of a class `low`."""
    whole, _, end = metric.rpartition("/")
    return end in ("low", "high") and all(whole + x in every for x in ("", "/low", "/high"))


def headlines(metrics: Sequence[str]) -> list[str]:
    """Return the scores of a whole split: those with intervals, if any have them."""
    every = set(metrics)
    whole = [x for x in metrics if not is_baseline(x) and not is_bound(x, every)]
    whole = [x for x in whole if without_part(x) == x or without_part(x) not in every]
    whole = [x for x in whole if x.count("/") < 3] or whole
    return [x for x in whole if f"{x}/low" in every] or whole
