"""Whether a model has learnt anything useful, judged against its task's trivial answers."""

import math
from collections.abc import Iterable, Mapping

from leyden.io.metric_names import baseline_name
from leyden.protocols import Comparison

# A lead of this many standard errors comes by chance under once in a hundred validations. The
# best of a run's several validations is the one that is judged, so the usual two would be lax.
_STANDARD_ERRORS = 2.5


def logged_comparisons(scores: Mapping[str, float], metric: str, higher: bool) -> list[Comparison]:
    """Return the comparison of a module that does no more than log its baseline's score."""
    if metric not in scores or baseline_name(metric) not in scores:
        return []
    pair = scores[metric], scores[baseline_name(metric)]
    return [Comparison(metric.partition("/")[2], "the baseline", *pair, higher_is_better=higher)]


def verdict(comparisons: Iterable[Comparison]) -> dict[str, str]:
    """Return `verdict` and any `reason`, or nothing if nothing was compared."""
    comparisons = list(comparisons)
    if reasons := [reason for each in comparisons if (reason := _shortfall(each))]:
        return {"verdict": "failed", "reason": " ".join(reasons[:3])}
    return {"verdict": "ok"} if comparisons else {}


def standard_error(total: float, squares: float, count: float) -> float:
    """Return that of a mean, from the sum of `count` values and the sum of their squares."""
    if count < 2:
        return math.inf
    return math.sqrt(max(0.0, squares - total**2 / count) / (count - 1) / count)


def _shortfall(each: Comparison) -> str | None:
    lead = (each.score - each.baseline) * (1 if each.higher_is_better else -1)
    figures = f"its {each.metric} is {each.score:.3g}, against {each.baseline:.3g}"
    if not lead > 0:
        return each.reason or f"The model does no better than {each.answer}: {figures}."
    if lead <= _STANDARD_ERRORS * each.standard_error:
        return each.reason or (
            f"The model does no better than {each.answer}, as far as this little data can show: "
            f"{figures}, a lead that chance could give."
        )
    return None
