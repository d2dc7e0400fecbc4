import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from PIL import Image

from leyden.io.run_folder import RunFolder
from tests import harness
from tests.harness import FAULTS, run
from tests.leyden.reports import pages, plugins
from tests.leyden.reports.plugins import MARKUP
from tests.plugins import REGRESSION

FORMATS = sorted((harness.CHECKOUT / "tests" / "formats").glob("1*"))
FIT = ["fit", *REGRESSION, *FAULTS, "--run_dir=run"]


def test_a_fit_ends_with_a_page_of_its_own_numbers():
    assert "Report: run/report.html" in run(*FIT, "--lambdas.schedules.weight=0:1,12:0.5").out
    page, logged = pages.read("run/report.html"), harness.metrics("run")
    best = harness.summary("run")["best"]["scores"]["val/loss"]
    shown = dict(pages.rows(pages.section(page, "Scores")))["val/loss"]
    assert float(shown) == pytest.approx(best, rel=1e-3)
    for title, name in (("loss", "train/loss"), ("lambda/weight", "lambda/weight")):
        figure = pages.chart(page, title)
        (line,) = figure.xpath(".//g[title=$name]/polyline", name=name)
        expected = [row[name] for row in logged]
        assert pages.values(figure, line) == pytest.approx(expected, abs=max(expected) / 300)
    assert "train/batches_per_second" in pages.section(page, "Throughput").text_content()
    written = Path("run/report.html").read_bytes()
    Path("run/report.html").unlink()
    run("report", "run").succeeded()
    assert Path("run/report.html").read_bytes() == written
    Path("run/report.html").unlink()
    assert "has finished" in run(*FIT, "--lambdas.schedules.weight=0:1,12:0.5").err
    assert Path("run/report.html").read_bytes() == written


def test_a_failed_run_has_a_page_too():
    assert run(*FIT, env={"FAULT": "crash:8:0"}).status == 1
    assert "failed" in pages.read("run/report.html").find(".//header").text_content()


def test_a_fault_in_the_report_does_not_fail_the_run(monkeypatch):
    monkeypatch.setattr("leyden.reports.run_page.report", lambda _: 1 / 0)
    result = run(*FIT).succeeded()
    assert "No report was written" in result.err
    assert "Report:" not in result.out
    assert harness.summary("run")["status"] == "finished"


def test_a_fit_leaves_files_of_the_same_names_alone():
    Path("run").mkdir()
    for name in ("report.html", "exhibits.json"):
        Path("run", name).write_text("mine")
    assert "is not a report" in run(*plugins.fit("Showing")).succeeded().err
    assert {Path("run", name).read_text() for name in ("report.html", "exhibits.json")} == {"mine"}


@pytest.mark.parametrize("folder", FORMATS, ids=lambda path: path.name)
def test_a_released_run_folder_gives_a_report(folder):
    assert not run("report", folder, "--output=old.html").succeeded().err
    text, best = pages.read("old.html").text_content(), harness.summary(folder)["best"]
    assert "train/loss" in text
    shown = [line for sample in best.get("samples", ()) for line in sample.values()]
    if (folder / "exhibits.json").exists():  # they take the samples' place
        shown = ["Parses", "Arcs by relation"]
    for expected in (*best.get("protocol", {}).values(), *shown):
        assert expected in text


def test_the_command_needs_no_torch():
    RunFolder(pages.write_run("run")).write_exhibits(20, plugins.every_kind())
    script = "import sys; sys.modules['torch'] = None; from leyden.cli import main; exit(main())"
    command = [sys.executable, "-c", script, "report", Path("run").resolve()]
    subprocess.run(command, cwd=harness.CHECKOUT, check=True)
    assert "Parses" in pages.titles(pages.read("run/report.html"))


def test_labels_stay_text_and_nothing_is_fetched():
    folder = pages.write_run("<i>é &", lr=MARKUP, status=MARKUP, decoding=MARKUP)
    (folder / "metrics.csv").write_text("step,val/<b>x,'=1+1\n1,2,3\n")
    RunFolder(folder).write_exhibits(20, plugins.every_kind())
    for others in ([], [pages.write_run("other")]):
        run("report", folder, *others, "--output=page.html").succeeded()
        page = pages.read("page.html")
        assert not page.xpath("//b[.='x'] | //i | //script | //link | //@href")
        assert all(source.startswith("data:image/png") for source in page.xpath("//@src"))
        assert {MARKUP, "<i>é &", "val/<b>x", "=1+1"} <= set(page.xpath("//body//text()"))


def test_only_a_report_is_replaced():
    folder = pages.write_run("run")
    for _ in range(2):
        assert run("report", folder).succeeded().out == "Report: run/report.html\n"
    Path("mine.html").write_text("<!DOCTYPE html><p>Leyden report")
    for path in (Path("mine.html"), folder / "metrics.csv"):
        before = path.read_bytes()
        run("report", folder, "--output", path).refused(path, "not a report")
        assert path.read_bytes() == before
    assert run("report", folder, "--output=-").out == (folder / "report.html").read_text()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([], ["FOLDER", "--help"]),
        (["nowhere"], ["nowhere does not exist"]),
        (["run/metrics.csv"], ["is a file"]),
        (["run", "empty"], ["empty holds no run"]),
        (["run", "--output=empty"], ["empty is a folder"]),
        (["run", "--ouput=x"], ["--ouput"]),
    ],
)
def test_a_mistake_is_named(arguments, words):
    pages.write_run("run")
    Path("empty").mkdir()
    run("report", *arguments).refused(*words)
    assert not list(Path().rglob("*.html"))


@pytest.mark.parametrize(
    ("name", "contents"),
    [
        ("metrics.csv", "step;train/loss\n10;3\n"),
        ("metrics.csv", "step,train/loss\n10,three\n"),
        ("config.yaml", "model: [\n"),
        ("summary.json", '{"format_version": 1, "sta'),
        ("exhibits.json", '{"step": 20, "exhibits": [{"kind": "table"}]}'),
        (
            "exhibits.json",
            '{"step": 20, "exhibits": [{"kind": "table", "title": "", "columns": [], "rows": 1}]}',
        ),
    ],
)
def test_a_damaged_file_is_named_and_the_rest_is_shown(name, contents):
    (pages.write_run("run") / name).write_text(contents)
    assert f"run/{name}" in run("report", "run").succeeded().err
    page = pages.read("run/report.html")
    assert name in page.find_class("problem")[0].text
    assert ("Scores" if name == "metrics.csv" else "Learning curves") in pages.titles(page)


def test_metrics_may_be_torn_not_finite_or_saved_by_a_spreadsheet():
    text = "step,train/loss,lr/0\r\n10,3,1\r\n20,nan,1\r\n,,\r\n30,1,inf\r\n40,7"
    (pages.write_run("run") / "metrics.csv").write_bytes(text.encode("utf-8-sig"))
    assert not run("report", "run").succeeded().err
    figure = pages.chart(pages.read("run/report.html"), "train/loss")
    assert pages.values(figure, figure.find(".//polyline")) == pytest.approx([3, 1], abs=0.01)


def test_scores_by_class_are_folded_away_and_not_all_drawn():
    scores = {"val/top1": 0.5} | {f"val/f1/class/{n}": n / 100 for n in range(50)}
    folder = pages.write_run("run", best={"step": 1, "scores": scores})
    (folder / "metrics.csv").write_text(f"step,{','.join(scores)}\n1{',0.5' * len(scores)}\n")
    run("report", folder).succeeded()
    page = pages.read("run/report.html")
    main, collapsible = map(pages.rows, pages.section(page, "Scores").iter("table"))
    assert main == [["metric", "score"], ["val/top1", "0.5000"]]
    assert collapsible[-1] == ["class/49", "0.4900"]
    assert "42 more in metrics.csv" in pages.chart(page, "val/f1").text_content()


def test_exhibits_of_another_step_or_of_an_unknown_kind_are_left_out():
    folder = RunFolder(pages.write_run("run"))
    folder.write_exhibits(10, plugins.every_kind())
    run("report", "run").succeeded()
    assert "Parses" not in pages.titles(pages.read(folder.report))
    kept = json.loads(folder.exhibits.read_text())
    kept["exhibits"].append({"kind": "sound", "title": "Speech"})
    folder.exhibits.write_text(json.dumps(kept | {"step": 20}))
    assert not run("report", "run").succeeded().err
    assert {"Parses", "Speech"} & set(pages.titles(pages.read(folder.report))) == {"Parses"}


@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("chromium"), reason="needs chromium")
@pytest.mark.parametrize(
    ("scheme", "background", "curve"),
    [(1, (245, 246, 248), (37, 99, 235)), (0, (15, 19, 26), (110, 163, 255))],
    ids=["light", "dark"],
)
def test_a_browser_draws_the_page(tmp_path, scheme, background, curve):
    RunFolder(pages.write_run("run")).write_exhibits(20, plugins.every_kind())
    run("report", "run").succeeded()
    switches = [
        *("--headless", "--disable-gpu", "--no-first-run", "--disable-background-networking"),
        *("--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND"),
        *["--no-sandbox"] * (os.geteuid() == 0),
        f"--user-data-dir={tmp_path / 'profile'}",
        f"--blink-settings=preferredColorScheme={scheme}",
        *("--window-size=900,1800", f"--screenshot={tmp_path / 'page.png'}"),
    ]
    address = Path("run/report.html").resolve().as_uri()
    subprocess.run(["chromium", *switches, address], check=True, capture_output=True, timeout=90)
    counts = {colour: n for n, colour in Image.open("page.png").convert("RGB").getcolors(1 << 20)}
    assert counts[background] > 100_000
    assert counts[curve] > 100
    assert counts[255, 0, 255] > 8000  # the gallery's picture
