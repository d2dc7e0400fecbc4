"""The table for a paper: a row for each configuration, and the protocol in its caption."""

from leyden.io import tables
from leyden.io.metric_names import BY_CLASS, baseline_name
from leyden.reports.markup import MISSING, like, number
from leyden.reports.results import SIGNIFICANCE, Contrast, Results, Row
from leyden.statistics.bootstrap import CONFIDENCE, RESAMPLES

FIRST_COLUMNS = ["configuration", "runs", "seeds"]
_MARK = "*"
_MOST_PROTOCOLS = 3


def encode(form: str, results: Results) -> bytes:
    """Return it typeset, or for a spreadsheet with every number in a column of its own."""
    if form in tables.TYPESET:
        return tables.encode(form, *typeset(results), caption=caption(results), labels=2)
    rows = [_in_full(results, at) for at in range(len(results.rows))]
    columns = [x for x in rows[0] if x in FIRST_COLUMNS or any(y[x] is not None for y in rows)]
    return tables.encode(form, columns, [[row[x] for x in columns] for row in rows])


def typeset(results: Results) -> tuple[list[str], list[list[tables.Cell]]]:
    """Return the headings and the rows, with the scores as text."""
    marked = {(x.row, x.metric) for x in results.contrasts if x.is_significant}
    rows: list[list[tables.Cell]] = [
        [
            *(row.name, row.label, len(row.runs)),
            *(shown(row, metric, (at, metric) in marked) for metric in results.metrics),
        ]
        for at, row in enumerate(results.rows)
    ]
    return [*FIRST_COLUMNS, *results.metrics], rows


def shown(row: Row, metric: str, marked: bool = False) -> str:
    """Return a mean and its spread, or a lone score and its interval."""
    if (mean := row.mean(metric)) is None:
        return MISSING
    text = number(mean) + _MARK * marked
    if (spread := row.spread(metric)) is not None:
        return f"{text} ± {like(mean, spread)}"
    if interval := row.interval(metric):
        return f"{text} ({like(mean, interval[0])}, {like(mean, interval[1])})"
    return text


def caption(results: Results) -> str:
    """Say what the numbers are, and how they were computed."""
    rows, protocols = results.rows, results.protocols()
    sizes = next((test.sizes for row in rows for test in row.tests), {})
    split = "Test" if results.split == "test" else "Validation"
    on = ", on " + " and ".join(f"{n:,} {unit}" for unit, n in sizes.items()) if sizes else ""
    said = [f"{split} scores of each run's best checkpoint{on}."]
    if any(len(row.runs) > 1 for row in rows):
        said.append("Mean ± sample standard deviation over seeds.")
    if any(row.interval(metric) for row in rows for metric in results.metrics):
        said.append(
            f"In parentheses, a lone run's {CONFIDENCE:.0%} bootstrap interval over the test "
            f"items, from {RESAMPLES:,} resamples."
        )
    if results.contrasts:
        said.append(f"{_MARK} differs from the first row at p < {SIGNIFICANCE}. {method(results)}")
    said += [f"No paired test: {untested}."] if (untested := _untested(results)) else []
    said += [caveat] if (caveat := results.caveat()) else []
    for row in rows:
        if failed := sum(run.verdict == "failed" for run in row.runs):
            said.append(f"{row.label}: {failed} of {len(row.runs)} runs have the verdict failed.")
        said += [f"{run.name} has not finished." for run in row.runs if run.status != "finished"]
    if lost := results.lost_runs():
        said.append(f"Runs left out, as unfinished or untested: {lost}.")
    for key in dict.fromkeys(x for each in protocols for x in each if x != BY_CLASS):
        said.append(_of_protocol(key, [each.get(key, MISSING) for each in protocols]))
    return " ".join(said)


def _of_protocol(key: str, values: list[str]) -> str:
    first, *others = dict.fromkeys(map(str, values))
    if not others:
        return f"{key}: {first}."
    shown = f": {' / '.join([first, *others])}" if len(others) < _MOST_PROTOCOLS else ""
    return f"{key} is not the same for every run{shown}."


def _untested(results: Results) -> str:
    """Name what could get no mark, lest it be taken for no different."""
    if results.split != "test" or len(results.rows) < 2:
        return ""
    if not results.contrasts:
        return "the runs share no statistics of their items"
    rows, metrics = {x.row for x in results.contrasts}, {x.metric for x in results.contrasts}
    named = [row.label for at, row in enumerate(results.rows) if at and at not in rows]
    return ", ".join([*(x for x in results.metrics if x not in metrics), *named])


def method(results: Results) -> str:
    """Say what the paired tests allow for."""
    compared = [results.rows[at] for at in {0, *(each.row for each in results.contrasts)}]
    noise = "test items, which says nothing of training noise"
    if any(len(row.runs) > 1 for row in compared):
        noise = "test items and seeds"
    count = len(results.contrasts)
    corrected = f", with Holm's correction for {count} comparisons" if count > 1 else ""
    return f"The test is a paired bootstrap t-test over {noise}{corrected}."


def of_contrast(contrast: Contrast) -> dict[str, float]:
    """Return `difference`, `low`, `high`, `p` and `p_holm`."""
    return contrast.found._asdict() | {"p_holm": contrast.p_holm}


def _in_full(results: Results, at: int) -> dict[str, tables.Cell]:
    row = results.rows[at]
    contrasts = {each.metric: each for each in results.contrasts if each.row == at}
    cells: dict[str, tables.Cell] = dict(
        zip(FIRST_COLUMNS, (row.name, row.label, len(row.runs)), strict=True)
    )
    for metric in results.metrics:
        low, high = row.interval(metric) or (None, None)
        tested = of_contrast(contrasts[metric]) if metric in contrasts else {}
        own = {"std": row.spread(metric), "low": low, "high": high}
        cells |= {metric: row.mean(metric), baseline_name(metric): row.mean(baseline_name(metric))}
        cells |= {f"{metric}/{name}": own[name] for name in ("std", "low", "high")}
        cells[f"{metric}/difference"] = tested.get("difference")
        cells |= {f"{metric}/difference/{end}": tested.get(end) for end in ("low", "high")}
        cells |= {f"{metric}/{name}": tested.get(name) for name in ("p", "p_holm")}
        marked = metric in contrasts and contrasts[metric].is_significant
        cells[f"{metric}/significant"] = (_MARK if marked else "") if tested else None
    return cells | {"protocol": caption(results)}
