import json
from pathlib import Path

import numpy as np
import pytest

from leyden.io.run_folder import RunFolder
from tests.harness import run
from tests.leyden.reports import pages, plugins
from tests.leyden.reports.pages import rows, section, write_run


def compared(*folders):
    assert run("report", *folders).succeeded().out == "Report: report.html\n"
    return pages.read("report.html")


def test_only_the_settings_that_differ_are_shown():
    page = compared(write_run("a/run", 0.5), write_run("b/run", 0.75, lr=0.2, decoding="beam 5"))
    differing = rows(section(page, "Settings that differ"))
    assert differing == [["run", "model.lr"], ["a/run", "0.1"], ["b/run", "0.2"]]
    assert [row[:3] for row in rows(section(page, "Scores"))[1:]] == [
        ["a/run", "finished", "0.5000"],
        ["b/run", "finished", "0.7500"],
    ]
    assert rows(section(page, "How the scores were computed"))[2] == ["b/run", "beam 5"]
    assert "Over seeds" not in pages.titles(page)
    lines = pages.chart(page, "train/loss").xpath(".//g[polyline]")
    assert len({line.get("class") for line in lines}) == 2


def test_scores_on_other_data_or_of_another_task_come_with_a_warning():
    def warnings(*folders):
        return " ".join(section(compared(*folders), "Scores").xpath("p/text()"))

    first = write_run("first", checksums={"train": "1", "val": "2"})
    assert not warnings(first, write_run("more", checksums={"train": "3", "val": "2"}))
    assert not warnings(first, write_run("unknown"))
    assert "different data" in warnings(first, write_run("other", checksums={"val": "4"}))
    held_out = [write_run(f"held{x}", checksums={"train": x}) for x in "56"]
    assert "different data" in warnings(*held_out)
    splits = [write_run(f"split{x}", checksums={"mono.en": "7"}) for x in range(2)]
    assert not warnings(*splits)
    (splits[1] / "config.yaml").write_text("data: {init_args: {split_seed: 1}}")
    assert "different data" in warnings(*splits)
    task = write_run("task")
    (task / "config.yaml").write_text("model: {class_path: theirs.Model}")
    assert "different model classes" in warnings(first, task)


def test_mean_and_spread_are_over_the_finished_runs_of_distinct_seeds():
    scores, losses = [0.5, 0.6, 0.85], np.array([[3, 2, 1], [4, 2, 2], [8, 3, 1.5]])
    folders = [write_run(f"s{n}", scores[n], seed=n, losses=losses[n]) for n in range(3)]
    folders += [write_run("again", 0.5, seed=0), write_run("dead", 0.0, seed=7, status="failed")]
    folders += [write_run("other data", 0.1, seed=8, checksums={"train": "abc"})]
    page = compared(*folders)
    assert [row[1:] for row in rows(section(page, "Over seeds"))[1:]] == [
        ["3", f"{np.mean(scores):.4f} ± {np.std(scores, ddof=1):.4f}"],
        ["1", "0.1000"],
    ]
    figure = pages.chart(page, "train/loss")
    (band,), mean, spread = figure.iter("polygon"), losses.mean(0), losses.std(0, ddof=1)
    assert pages.values(figure, band.getnext()) == pytest.approx(mean, abs=0.02)
    outline = [*(mean + spread), *(mean - spread)[::-1]]
    assert pages.values(figure, band) == pytest.approx(outline, abs=0.02)


def test_a_folder_of_runs_stands_for_them_and_each_counts_once():
    for number in (10, 9):
        write_run(f"runs/kg/umls/{number}", seed=number)
    run("report", "runs").succeeded()
    for page in (pages.read("runs/report.html"), compared(*Path("runs").iterdir(), "runs")):
        assert [row[0] for row in rows(section(page, "Scores"))[1:]] == ["9", "10"]


def write_sweep(trials):
    Path("sweep").mkdir(exist_ok=True)
    Path("sweep/sweep.yaml").write_text("method: grid\n")
    keys = ("number", "status", "score", "parameters", "error")
    entries = [dict(zip(keys, x, strict=False), folder=f"trials/{x[0]}") for x in trials]
    ranking = {"metric": "val/top1", "goal": "maximize", "trials": entries}
    Path("sweep/ranking.json").write_text(json.dumps(ranking))
    run("report", "sweep").succeeded()
    return pages.read("sweep/report.html")


def test_a_sweep_is_ranked_with_its_failed_and_half_written_trials():
    RunFolder(write_run("sweep/trials/2", 0.9, lr=0.3)).write_exhibits(20, plugins.every_kind())
    write_run("sweep/trials/0", 0.4, lr=0.3, seed=1)
    (write_run("sweep/trials/3", lr=0.2, status="running") / "metrics.csv").unlink()
    page = write_sweep(
        [
            (2, "finished", 0.9, {"model.lr": 0.3, "kind": None}),
            (0, "stopped", 0.4, {"model.lr": 0.3, "kind": [1, 2]}),
            (3, "running", None, {"model.lr": 0.2}),
            (1, "failed", None, {"model.lr": 9.0}, plugins.MARKUP),
        ]
    )
    ranking = rows(section(page, "Ranking"))
    assert ranking[1][:5] == ["trial 2", "finished", "0.9000", "0.3", "null"]
    assert [row[0] for row in ranking[2:]] == ["trial 0", "trial 3", "trial 1"]
    assert ranking[-1][-1] == plugins.MARKUP
    heights = {
        x.findtext("title"): float(x.get("cy")) for x in pages.chart(page, "kind").iter("circle")
    }
    assert heights["trial 2: 0.9000 at null"] < heights["trial 0: 0.4000 at [1, 2]"]
    assert rows(section(page, "Settings that differ"))[0] == ["run", "seed_everything"]
    assert "trial 2" in section(page, "Parses").findtext("h2/small")
    assert "Over seeds" not in pages.titles(page)  # a stopped trial is no second seed


def test_a_sweep_with_no_run_has_a_page_and_a_damaged_one_is_named():
    assert "no score yet" in write_sweep([]).text_content()
    assert "on purpose" in write_sweep([(0, "failed", None, {}, "on purpose")]).text_content()
    Path("sweep/ranking.json").write_text("[]")
    run("report", "sweep").refused("sweep/ranking.json")
