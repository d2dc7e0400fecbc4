"""Baselines, verdicts and a sizing rule's choices on the pages, and `report`'s tables."""

import csv
import json
from pathlib import Path

import pytest

from tests.harness import run
from tests.leyden.reports import pages
from tests.leyden.reports.pages import rows, section, write_run

REASON = "The model does no better than <b>guessing</b>."


@pytest.fixture(autouse=True)
def runs(in_empty_folder):
    chosen = [{"setting": "model.dim", "value": 8, "reason": "for 40 pictures"}]
    write_run("runs/=bad_1", 0.2, baseline=0.25, verdict="failed", reason=REASON, choices=chosen)
    write_run("runs/good", 0.75, lr=0.2, baseline=0.25, verdict="ok")
    write_run("runs/old", -0.5, lr=0.3)


def page_of(*folders):
    run("report", *folders, "--output=page.html").succeeded()
    return pages.read("page.html")


def alerts(page):
    return [x.text_content() for x in page.xpath("//*[@role='alert']")]


def test_a_runs_page_has_its_baseline_verdict_and_choices():
    page = page_of("runs/=bad_1")
    assert alerts(page) == [f"Verdict: failed{REASON}"]
    scores = [["metric", "score", "baseline"], ["val/top1", "0.2000", "0.2500"]]
    assert rows(section(page, "Scores")) == scores
    assert rows(section(page, "Chosen for this data"))[1] == ["model.dim", "8", "for 40 pictures"]
    (line,) = pages.chart(page, "val/top1").xpath(".//g[title='baseline']/polyline")
    assert pages.values(pages.chart(page, "val/top1"), line) == pytest.approx([0.25] * 2, abs=0.01)
    assert len(page.xpath("//figure")) == 1
    assert not alerts(page_of("runs/good"))
    assert rows(section(page_of("runs/old"), "Scores"))[0] == ["metric", "score"]


def test_a_comparison_has_them_for_the_runs_that_do():
    page = page_of("runs")
    assert alerts(page) == [f"Verdict: failed, for 1 of 3 runs=bad_1: {REASON}"]
    assert [row[2:5] for row in rows(section(page, "Scores"))] == [
        ["verdict", "val/top1", "baseline"],
        ["failed", "0.2000", "0.2500"],
        ["ok", "0.7500", "0.2500"],
        ["\N{EN DASH}", "-0.5000", "\N{EN DASH}"],
    ]
    assert len(pages.chart(page, "val/top1").xpath(".//g[title='baseline']")) == 1


def test_a_sweep_whose_best_trial_failed_says_so_and_its_table_has_the_parameters():
    trial = {"number": 0, "folder": "=bad_1", "status": "finished", "score": 0.2}
    trial |= {"parameters": {"model.lr": 0.1}, "verdict": "failed", "reason": REASON}
    Path("runs/sweep.yaml").write_text("method: grid\n")
    ranking = {"metric": "val/top1", "goal": "maximize", "trials": [trial]}
    Path("runs/ranking.json").write_text(json.dumps(ranking))
    page = page_of("runs")
    assert alerts(page) == [f"Verdict: failed, for the best trial{REASON}"]
    assert rows(section(page, "Ranking"))[1][:4] == ["trial 0", "finished", "failed", "0.2000"]
    run("report", "runs", "--output=t.csv").succeeded()
    assert Path("t.csv").read_text().splitlines()[1] == "trial 0,finished,failed,20,0.2,0.25,0.1"


def test_the_suffix_picks_the_form_and_only_such_a_table_is_replaced():
    for name in ("t.CSV", "t.tex", "t.md", "t.json"):
        for _ in range(2):
            run("report", *sorted(Path("runs").iterdir()), "--output", f"runs/{name}").succeeded()
        Path(name).write_text('{"runs": 3}')
        run("report", "runs", "--output", name).refused(name)
    assert [row[:-1] for row in csv.reader(Path("runs/t.CSV").read_text().splitlines())] == [
        ["configuration", "runs", "seeds", "val/top1", "val/baseline/top1"],
        ["model.lr=0.1", "'=bad_1", "1", "0.2", "0.25"],
        ["model.lr=0.2", "good", "1", "0.75", "0.25"],
        ["model.lr=0.3", "old", "1", "-0.5", ""],
    ]
    assert r"model.lr=0.1 & =bad\_1 & 1 & 0.2000" in Path("runs/t.tex").read_text()
    assert "| old | 1 | -0.5000 |" in Path("runs/t.md").read_text()
    for words in ("Table: Validation scores", "=bad_1: 1 of 1 runs have the verdict failed"):
        assert words in Path("runs/t.md").read_text()
    bad, _, old = json.loads(Path("runs/t.json").read_text())["runs"]
    assert (bad["reason"], bad["scores"]["val/baseline/top1"]) == (REASON, 0.25)
    assert old["verdict"] is None
    run("report", "runs", "--output=runs/good/summary.json").refused("summary.json")
    run("report", "runs", "--output=runs/good/metrics.csv").refused("metrics.csv")
