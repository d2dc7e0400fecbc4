import json
from pathlib import Path

import pytest

from benchmarks import __main__ as bench
from benchmarks import rows, treebank
from benchmarks.comparison import SECONDS, Comparison, Ladder, Side, alternate
from benchmarks.host import Failed, Host


def side(*values, **more):
    return Side([{"value": x, "megabytes": 1024 * x, **more} for x in values])


def test_a_ratio_is_of_medians_and_higher_is_better():
    ours, peer = side(2, 9, 1), side(8, 7, 10)
    assert Comparison("x", SECONDS, ours, peer).ratio == 4
    assert Comparison("x", "words/s", ours, peer).ratio == 0.25
    assert (peer.spread, ours.megabytes) == (3 / 8, 9216)


def test_the_sides_take_turns():
    turns = iter(range(6))
    sides = alternate(*[lambda: {"value": next(turns)}] * 2, runs=3)
    assert [[run["value"] for run in x.runs] for x in sides] == [[0, 2, 4], [1, 3, 5]]


def test_a_ladder_times_the_shortest_schedule_that_reaches_the_goal():
    tried = []

    def train(length):
        tried.append(length)
        return {"value": length, "score": length / 10}

    ladder = Ladder(train, [1, 2, 3], 0.2, may_cap=False)
    assert [ladder()["value"], ladder()["value"]] == [2, 2] and tried == [1, 2, 2]
    assert Ladder(train, [1, 2], 0.5, may_cap=True)()["capped"]
    with pytest.raises(Failed, match=r"reached 0\.200"):
        Ladder(train, [1, 2], 0.5, may_cap=False)()


def test_the_output_keeps_other_rows_takes_the_worst_task_and_drops_a_failed_row(
    monkeypatch, capsys
):
    def fails(host, runs):
        raise Failed("no data")

    processor = {"name": "A CPU, AVX512, bf16", "bf16": True}
    monkeypatch.setattr(Host, "run", lambda *_: processor)
    two = [Comparison("a", "steps/s", side(x), side(4)) for x in (4, 3)]
    capped = [Comparison("b", SECONDS, side(1), side(6, capped=True))]
    monkeypatch.setitem(rows.ROWS, "framework", rows.Row(lambda *_: two, 0.95))
    monkeypatch.setitem(rows.ROWS, "image_train", rows.Row(lambda *_: capped, 5, with_bf16=7))
    monkeypatch.setitem(rows.ROWS, "kg_rank", rows.Row(fails, 5))
    output = Path("runs/bench.json")
    output.parent.mkdir()
    output.write_text('{"nmt_train": 1.5, "kg_rank": 9}')
    assert bench.main(["kg_rank", "framework", "image_train"]) == 1
    assert json.loads(output.read_text()) == {"nmt_train": 1.5, "framework": 0.75, "image_train": 6}
    out, err = capsys.readouterr()
    assert "0.95, not met" in out and "over 6" in out and "no data" in err
    assert "A CPU, AVX512, bf16 | 7, not met" in out


@pytest.mark.parametrize("arguments", [["nmt"], ["--runs=0"], ["--output=mine.json"]])
def test_a_mistake_is_refused_and_loses_nothing(arguments):
    Path("mine.json").write_text('{"mine": 1}')
    with pytest.raises(SystemExit, match="2"):
        bench.main(arguments)
    assert Path("mine.json").read_text() == '{"mine": 1}'


def test_a_failure_in_another_process_is_reported_and_leaves_no_folder_that_looks_made(tmp_path):
    with pytest.raises(Failed, match="unexpected keyword argument 'folder'"):
        Host(tmp_path, 1).made("model", "worker:peak_megabytes")
    assert not (tmp_path / "model").exists()


def test_las_counts_heads_with_labels_and_leaves_out_subtypes():
    def tree(*arcs):
        lines = [f"{n}\tw\t_\t_\t_\t_\t{x}\t{y}\t_\t_" for n, (x, y) in enumerate(arcs, 1)]
        return treebank.tree("\n".join(["# text = w", "1-2\tww" + "\t_" * 8, *lines]))

    gold = tree((2, "nmod:poss"), (0, "root"), (2, "obj"), (3, "det"))
    assert treebank.las([gold], [tree((2, "nmod"), (0, "root"), (2, "obl"), (2, "det"))]) == 0.5
