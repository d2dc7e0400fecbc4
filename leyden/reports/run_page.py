"""The page of one run."""

from collections import defaultdict
from statistics import median

from leyden.io.metric_names import baseline_name, headlines, without_part
from leyden.reports import charts, components, curves, exhibit_html, page, style
from leyden.reports.charts import Line
from leyden.reports.curves import Topic
from leyden.reports.markup import (
    MISSING,
    Html,
    collapsible,
    duration,
    like,
    number,
    section,
    table,
    tag,
)
from leyden.reports.runs import Run
from leyden.statistics.bootstrap import CONFIDENCE

_MAX_COLUMNS = 6


def report(run: Run) -> Html:
    exhibits = exhibit_html.sections(run)  # first, since it may find a problem
    classes = [str(run.settings.get(f"{part}.class_path", "")) for part in ("model", "data")]
    started = str(run.summary_at("times").get("started", "")).replace("T", " ")
    about = [" on ".join(x.rpartition(".")[2] for x in classes if x), started]
    marked = "by step; the dashed line marks the best checkpoint" if run.best_step else "by step"
    return page.document(
        run.name,
        components.header(run.name, components.status(run.status), *about),
        components.failure("Verdict: failed", run.reason) if run.verdict == "failed" else Html(),
        components.problems(run.problems),
        _tiles(run),
        _test_scores(run),
        _scores(run),
        _charts(run, "Learning curves", marked),
        exhibits,
        _charts(run, "Schedules"),
        _charts(run, "Throughput"),
        _choices(run),
        section(
            "How it was run",
            collapsible("Settings", components.definitions(run.settings)),
            collapsible("Hardware", components.definitions(run.summary_at("hardware"))),
            collapsible("Versions", components.definitions(run.summary_at("versions"))),
            collapsible("Data checksums", components.definitions(run.summary_at("checksums"))),
        ),
    )


def _tiles(run: Run) -> Html:
    tiles = []
    if (score := run.best.get("score", run.scores.get(run.monitor))) is not None:
        chosen = "Best" if "monitor" in run.best else "Final"
        tiles.append((f"{chosen} {run.monitor}", number(score), f"at step {number(run.best_step)}"))
    if run.monitor in run.baselines:
        judged = f"verdict: {run.verdict}" if run.verdict else "the trivial answer's"
        tiles.append(("Baseline", number(run.baselines[run.monitor]), judged))
    validating = (
        duration(run.summary_at("times").get("validation_seconds")) if run.seconds else MISSING
    )
    hardware = run.summary_at("hardware")
    where = f"on {hardware.get('processes')} \N{MULTIPLICATION SIGN} {hardware.get('device')}"
    tiles.append(("Steps", number(run.step), where if hardware else ""))
    if run.seconds:
        tiles.append(("Time", duration(run.seconds), f"{validating} of it validating"))
    if rates := [name for name in run.curves if name.endswith("_per_second")]:
        name = next((x for x in rates if "batches" not in x), rates[0])
        unit = name.rpartition("/")[2].removesuffix("_per_second")
        rate = median(y for _, y in run.curves[name])
        shown = f"{rate:,.0f}" if rate >= 100 else f"{rate:.3g}"
        tiles.append(("Throughput", shown, f"{unit} a second, the median"))
    if memory := hardware.get("peak_memory_mb"):
        tiles.append(("Peak memory", f"{number(memory)} MB", "of the first process"))
    return components.tiles(*tiles)


def _scores(run: Run) -> Html:
    """Give each direction a column, but fold away scores by class or by relation."""
    by_part, baselines = _by_part(run.scores), _by_part(run.baselines)
    columns = sorted((part for part in by_part if "/" not in part), key=bool)
    if len(columns) > _MAX_COLUMNS:
        columns = [part for part in columns if not part]
    rest = [part for part in by_part if part not in columns]
    main, other = (list({x: 0 for part in ps for x in by_part[part]}) for ps in (columns, rest))
    shown = []  # each column's heading, and its scores by metric
    for part in columns:
        shown.append((part or ("all" if len(columns) > 1 else "score"), by_part[part]))
        shown += [("baseline", baselines[part])] if baselines[part] else []
    head = ["metric", *(heading for heading, _ in shown)]
    scores = table(head, [[x, *(values.get(x) for _, values in shown)] for x in main])
    details = []
    for part in rest:
        details.append([part, *map(by_part[part].get, other)])
        if baselines[part]:
            details.append([f"{part}, baseline", *map(baselines[part].get, other)])
    parts = table(["", *other], details)
    protocol = components.definitions(run.protocol)
    return section(
        "Scores",
        tag("div", scores, protocol, class_="row fills") if scores or protocol else Html(),
        collapsible("Scores in detail", parts),
        note="of the best validation" + (", and how they were computed" if protocol else ""),
    )


def _test_scores(run: Run) -> Html:
    if run.tested is None:
        return Html()
    outcome, rows = run.tested.outcome, []
    scores = outcome.scores
    for name in headlines(list(scores)):
        ends = (scores[x] for x in (f"{name}/low", f"{name}/high") if x in scores)
        interval = " to ".join(like(scores[name], end) for end in ends)
        rows.append([name, scores[name], interval or MISSING, scores.get(baseline_name(name))])
    shown = table(["metric", "score", f"{CONFIDENCE:.0%} interval", "baseline"], rows, numeric=[2])
    how = components.definitions(outcome.protocol | outcome.settings)
    return section(
        "Test scores",
        components.problems([outcome.reason] if outcome.verdict == "failed" else []),
        tag("div", shown, how, class_="row fills"),
        note="of the best checkpoint; an interval is over the test items, and not over seeds",
    )


def _by_part(scores: dict[str, float]) -> dict[str, dict[str, float]]:
    """Return `{"en-fr": {"val/bleu": x}}` for `{"val/bleu/en-fr": x}`."""
    by_part: dict[str, dict[str, float]] = defaultdict(dict)
    for name, score in scores.items():
        metric = without_part(name)
        by_part[name[len(metric) + 1 :]][metric] = score
    return by_part


def _choices(run: Run) -> Html:
    rows = [
        [str(x.get("setting")), components.setting(x.get("value")), str(x.get("reason"))]
        for x in run.choices
    ]
    chosen = table(["setting", "value", "reason"], rows)
    return section("Chosen for this data", chosen, note="a flag overrides any one")


def _charts(run: Run, topic: Topic, note: str = "") -> Html:
    families: dict[str, list[str]] = defaultdict(list)
    for name in run.curves:
        if curves.topic(name) == topic:
            families[_family(name, run)].append(name)

    def importance(title: str) -> tuple[bool, ...]:
        names = families[title]
        scored = any(name.startswith("val") for name in names)
        return run.monitor not in names, "train/loss" not in names, not scored

    figures = []
    for title in sorted(families, key=importance):
        names = sorted(families[title], key=lambda name: name.count("/"))
        if len(names) > style.COLOURS:  # by class or by relation
            names = ([x for x in names if x.count("/") <= 2] or names)[: style.COLOURS]
        left_out = len(families[title]) - len(names)
        lines = [
            Line("all" if x == title else x.removeprefix(f"{title}/"), run.curves[x], f"c{n}")
            for n, x in enumerate(names)
        ]
        if len(names) == 1:
            lines = [Line(names[0], lines[0].points, "c0")]
        if judged := next((x for x in names if x in run.baseline_curves), None):
            label = "baseline" if judged == names[0] else f"baseline of {judged}"
            lines.append(Line(label, run.baseline_curves[judged], "rest"))
        learning = topic == "Learning curves"
        figure = charts.lines(
            title if len(names) > 1 else names[0],
            lines,
            from_zero=not learning,
            best_step=run.best_step if learning else None,
            with_legend=len(lines) > 1,
            note=f"{left_out:,} more in metrics.csv" if left_out else "",
        )
        figures.append(figure)
    return section(topic, charts.grid(figures), note=note)


def _family(name: str, run: Run) -> str:
    """Return the title of a metric's chart, which it shares with those on the same scale."""
    split, *parts = name.split("/")
    if split == "lambda":
        return split
    if name.startswith("train/loss/"):
        return f"train/loss/{parts[1]}"
    if len(parts) == 1 and {f"train/{parts[0]}", f"val/{parts[0]}"} <= run.curves.keys():
        return parts[0]
    return "/".join([split, *parts[:1]])
