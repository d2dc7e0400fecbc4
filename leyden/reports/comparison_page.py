"""The page that compares runs, and its sections, which a sweep's page has too."""

from collections.abc import Container, Iterable, Sequence

from leyden.reports import charts, components, curves, differences, page, paper_table, seeds, style
from leyden.reports.charts import Line
from leyden.reports.curves import Topic
from leyden.reports.markup import (
    MISSING,
    Html,
    duration,
    joined,
    left_out,
    section,
    table,
    tag,
)
from leyden.reports.results import Results, Row, validation_mismatch
from leyden.reports.runs import Run

_MAX_REASONS, _MAX_METRICS = 5, 40


def report(runs: Sequence[Run], results: Results) -> Html:
    compared, title = Comparison(runs), f"{len(runs)} runs compared"
    kinds = len(compared.groups)
    return page.document(
        title,
        components.header(title, f"{kinds} configurations" if kinds > 1 else "One configuration"),
        _failures(runs),
        components.problems(problem for run in runs for problem in run.problems),
        differences.sections(results),
        compared.scores(),
        compared.over_seeds(),
        compared.settings(),
        compared.charts(),
        compared.protocols(),
    )


class Comparison:
    """Runs, coloured by their group of seeds.

    Attributes:
        metrics: The headline scores' names, the monitored ones first.
    """

    def __init__(self, runs: Sequence[Run]) -> None:
        self.runs, self.groups = runs, seeds.groups(runs)
        self.colours = {
            run.name: style.colour(n) for n, group in enumerate(self.groups) for run in group.runs
        }
        monitors = [run.monitor for run in runs if run.monitor in run.scores]
        self._monitors = list(dict.fromkeys(monitors))
        self.metrics = self._headline(name for run in runs for name in run.scores)

    def scores(self) -> Html:
        judged = any(run.verdict for run in self.runs)
        columns = []  # each one's heading, and its value for each run
        for metric in self.metrics[:_MAX_METRICS]:
            columns.append((metric, [run.scores.get(metric) for run in self.runs]))
            if any(metric in run.baselines for run in self.runs):
                columns.append(("baseline", [run.baselines.get(metric) for run in self.runs]))
        head = ["run", "status", *["verdict"] * judged, *(heading for heading, _ in columns)]
        head += ["best step", "steps", "time"]
        rows = [
            [
                self._named(run),
                components.status(run.status),
                *[components.status(run.verdict or MISSING)] * judged,
                *(values[at] for _, values in columns),
                *(run.best_step, run.step, duration(run.seconds)),
            ]
            for at, run in enumerate(self.runs)
        ]
        shown = table(head, rows, numeric=range(2 + judged, len(head)))
        more = left_out(len(self.metrics[_MAX_METRICS:]), "scores", "report --output scores.json")
        warned = components.problems(_comparability_warnings(self.runs))
        return section("Scores", warned, shown, more, note="of each run's best validation")

    def over_seeds(self) -> Html:
        if not any(len(group.finished_seeds) > 1 for group in self.groups):
            return Html()
        rows = []
        for n, group in enumerate(self.groups):
            runs = group.finished_seeds
            row = Row(group.name, group.name, runs, [run.scores for run in runs])
            scores = (paper_table.shown(row, metric) for metric in self.metrics[:_MAX_METRICS])
            rows.append([charts.legend_entry(group.name, style.colour(n)), len(runs), *scores])
        head = ["configuration", "seeds", *self.metrics[:_MAX_METRICS]]
        note = "mean ± sample standard deviation, of finished runs"
        return section("Over seeds", table(head, rows, numeric=range(1, len(head))), note=note)

    def settings(self, already_shown: Container[str] = ()) -> Html:
        differing = seeds.differences(self.runs)
        differing = {key: x for key, x in differing.items() if key not in already_shown}
        return section("Settings that differ", self._by_run("setting", differing))

    def protocols(self) -> Html:
        """Scores that were computed in different ways must not pass for comparable."""
        known = [run.protocol for run in self.runs]
        shared, differing = {}, {}
        for key in dict.fromkeys(key for each in known for key in each):
            values = [str(each.get(key, MISSING)) for each in known]
            if len(seen := {x for x, each in zip(values, known, strict=True) if each}) > 1:
                differing[key] = values
            else:
                shared[key] = seen.pop()
        parts = [self._by_run("protocol", differing), components.definitions(shared)]
        return section(
            "How the scores were computed",
            tag("div", *parts, class_="stack") if any(parts) else Html(),
            note="not in the same way for every run" if differing else "",
        )

    def charts(self) -> Html:
        topics: tuple[Topic, ...] = ("Learning curves", "Schedules", "Throughput")
        logged = self._headline(name for run in self.runs for name in run.curves)
        keys = [(group.name, style.colour(n)) for n, group in enumerate(self.groups)]
        keys[style.COLOURS :] = [("the others", "rest")] * (len(keys) > style.COLOURS)
        if any(map(self._baseline, logged)):
            keys.append(("baseline, drawn thin", "rest"))
        averaged = any(len(group.finished_seeds) > 1 for group in self.groups)
        note = "by step" + ("; a band is one standard deviation over seeds" if averaged else "")
        sections = []
        for topic in topics:
            from_zero = topic != "Learning curves"
            if names := [name for name in logged if curves.topic(name) == topic]:
                figures = (charts.lines(x, self._lines(x), from_zero=from_zero) for x in names)
                sections.append(
                    section(topic, charts.legend(keys), charts.grid(figures), note=note)
                )
        return joined(sections)

    def _lines(self, metric: str) -> list[Line]:
        lines = []
        for n, group in enumerate(self.groups):
            mean, spread = group.curve(metric)
            if mean:
                lines.append(Line(group.name, mean, style.colour(n), spread=spread))
            faint = bool(mean) or n >= style.COLOURS
            having = (run for run in group.runs if metric in run.curves)
            lines += [Line(x.name, x.curves[metric], style.colour(n), faint) for x in having]
        return lines + self._baseline(metric)

    def _baseline(self, metric: str) -> list[Line]:
        """Return a line for each different baseline. Runs on the same data share one."""
        found = [run.baseline_curves[metric] for run in self.runs if metric in run.baseline_curves]
        longest = {curve[-1][1]: curve for curve in sorted(found, key=lambda x: x[-1][0])}
        return [Line("baseline", curve, "rest", thin=True) for curve in longest.values()]

    def _headline(self, names: Iterable[str]) -> list[str]:
        """Put the monitored metrics first, and leave out the parts of a metric that has a whole."""
        every = dict.fromkeys(names)
        kept = [x for x in every if x in self._monitors or not _is_part(x, every)]
        return sorted(kept, key=lambda x: (x not in self._monitors, x != "train/loss"))

    def _by_run(self, what: str, values: dict[str, list[str]]) -> Html:
        """Return a table that is taller than it is wide."""
        names = [self._named(run) for run in self.runs]
        if not values or len(values) >= len(names):
            return table([what, *names], [[key, *row] for key, row in values.items()])
        return table(["run", *values], list(zip(names, *values.values(), strict=True)))

    def _named(self, run: Run) -> Html:
        return charts.legend_entry(run.name, self.colours[run.name])


def _failures(runs: Sequence[Run]) -> Html:
    if not (failed := [run for run in runs if run.verdict == "failed"]):
        return Html()
    reasons = (f"{run.name}: {run.reason}" for run in failed[:_MAX_REASONS])
    return components.failure(f"Verdict: failed, for {len(failed)} of {len(runs)} runs", *reasons)


def _comparability_warnings(runs: Sequence[Run]) -> list[str]:
    """Warn of scores that stand side by side, but answer different questions."""
    if len({run.settings.get("model.class_path") for run in runs} - {None}) > 1:
        return ["These runs are of different model classes, whose scores may not compare."]
    return [mismatch] if (mismatch := validation_mismatch(runs)) else []


def _is_part(name: str, every: Container[str]) -> bool:
    parts = name.split("/")
    return len(parts) > 3 or (len(parts) == 3 and name.rpartition("/")[0] in every)
