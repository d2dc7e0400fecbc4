"""`predict` and the analysis files."""

import json
import shutil
from pathlib import Path

import pytest
import torch

import leyden
from leyden.datamodules.samples import people
from tests import harness
from tests.harness import TINY_KG, run
from tests.models.kg import graphs
from tests.models.kg.graphs import ENTITIES, FACTS, queries


def predicted(checkpoint, lines, *settings):
    result = run("predict", "--ckpt_path", checkpoint, *settings, stdin="\n".join(lines))
    outputs = [json.loads(line) for line in result.out.splitlines()]
    assert result.status == 2 * any("error" in each for each in outputs), result.err
    return outputs


@pytest.mark.parametrize("encoder", ["none", "both_ends", "entities", "edges", "paths"])
def test_answers_are_the_ranked_scores_in_order_from_either_end(encoder):
    model = graphs.model(encoder=encoder, top_k=99)
    outputs = model.predict(["e0\tr2\t?", ("?", "r2", "e0")])
    expected = model.ranker().scores(queries([(0, 4, 6), (0, 5, 6)])).sort(descending=True)
    for output, scores, order in zip(outputs, *expected, strict=True):
        assert [each["entity"] for each in output["answers"]] == [f"e{x}" for x in order.tolist()]
        assert [each["score"] for each in output["answers"]] == pytest.approx(
            scores.tolist(), abs=1e-5
        )
        assert bool(output["evidence"]) == (encoder != "none")


def test_known_facts_are_marked_or_left_out():
    (kept,) = graphs.model(top_k=ENTITIES).predict(["e0\tr0\t?"])
    (new,) = graphs.model(top_k=ENTITIES, exclude_known=True).predict(["e0\tr0\t?"])
    assert {each["entity"] for each in kept["answers"] if each["known"]} == {"e1", "e2"}
    assert new["answers"] == [each for each in kept["answers"] if not each["known"]]


@pytest.mark.parametrize("encoder", ["edges", "paths"])
def test_evidence_is_real_facts_and_mentions_heaviest_first(encoder):
    true = [[f"e{h}", f"r{r}", f"e{t}"] for h, r, t in FACTS]
    true += [[f"e{h}", f"t{text}", f"e{t}"] for h, text, t in graphs.MENTIONS]
    every, few = (
        graphs.model(text="words", encoder=encoder, top_evidence=count).predict("e0\tr1\t?")[0]
        for count in (99, 2)
    )
    weights = [each["weight"] for each in every["evidence"]]
    assert weights == sorted(weights, reverse=True)
    assert sum(weights) == pytest.approx(1, abs=1e-4)
    assert few["evidence"] == every["evidence"][:2]
    assert {each["kind"] for each in every["evidence"]} == {encoder[:-1], "mention"}
    assert all(fact in true for each in every["evidence"] for fact in each["triples"])
    assert "e0 <-[t1]- e2" in [each["text"] for each in every["evidence"]]


def test_a_bad_query_gets_an_error_in_its_place_and_the_rest_are_answered(completer):
    lines = ["Person-3\tlives_in\t?", "person-3\tlive_in\t?", "?\tspeaks\t?", "x y", "x"]
    *bad, good = predicted(completer, [*lines, "person-3\tlives_in\t?"], "--model.top_k=3")
    assert [each["query"] for each in bad] == lines
    assert "Near matches: 'person-3'" in bad[0]["error"]
    assert "Near matches: 'lives_in'" in bad[1]["error"]
    assert all("head<TAB>relation<TAB>?" in each["error"] for each in bad[2:])
    assert "error" not in good
    assert [each["entity"].split("-")[0] for each in good["answers"]] == ["city"] * 3


def test_an_answer_does_not_depend_on_the_other_queries(completer):
    model, lines = leyden.load(completer), [f"person-{n}\tspeaks\t?" for n in range(20)]
    assert model.predict(lines) == [model.predict([line])[0] for line in lines]


def test_readable_names_travel_in_the_checkpoint_and_can_be_asked_for():
    harness.write_graph("data/train.tsv")
    Path("data/entity_names.tsv").write_text("n0\tZoë\nn1\tTwin\nn2\tTwin\n", "utf-8")
    run("fit", *TINY_KG, "--data.root=data", "--run_dir=run").succeeded()
    shutil.rmtree("data")
    checkpoint, lines = (
        "run/checkpoints/best.ckpt",
        ["n0\tnext\t?", "Zoë\tnext\t?", "Twin\tnext\t?"],
    )
    by_id, by_name, twin = predicted(checkpoint, lines, "--model.top_k=12")
    assert by_id["answers"] == by_name["answers"]
    names = {each["entity"]: each["name"] for each in by_id["answers"]}
    assert (names["n0"], names["n5"]) == ("Zoë", "n5")
    assert by_id["evidence"][0]["text"].startswith("Zoë ")
    assert "Several entities are called 'Twin'" in twin["error"]
    Path("other.tsv").write_text("n0\tZero\n")
    (renamed,) = predicted(checkpoint, lines[:1], "--data.names_file=other.tsv")
    assert renamed["evidence"][0]["text"].startswith("Zero ")


@pytest.mark.slow
def test_the_analysis_divides_queries_as_hits_at_1_does(completer):
    test = ["test", "--ckpt_path", completer, "--model.analysis_dir=cases", "--output=s.json"]
    run(*test, "--model.per_relation=true").succeeded()
    scores = json.loads(Path("s.json").read_text())
    right, wrong = (
        [dict(line.split(": ", 1) for line in entry.splitlines()) for entry in text.split("\n\n")]
        for text in (Path("cases", name).read_text() for name in ("right.txt", "wrong.txt"))
    )
    assert len(right) + len(wrong) == 2 * people.HELD_OUT
    assert len(right) / (2 * people.HELD_OUT) == pytest.approx(scores["test/hits@1"])
    assert all(each["target"] == f"{each['prediction']} (rank 1)" for each in right)
    assert not any(each["target"].startswith(f"{each['prediction']} ") for each in wrong)
    assert all("evidence 1" in each for each in right)
    assert 0 < scores["test/mrr/relation/lives_in"] <= 1
    Path("cases/wrong.txt").write_text("my notes")
    run(*test).refused("wrong.txt", "--model.analysis_dir")
    assert Path("cases/wrong.txt").read_text() == "my notes"


def test_removing_the_top_evidence_lowers_an_answer_more_than_removing_another(completer):
    model = leyden.load(completer).requires_grad_(False)
    network, names, drops = model.network, model.names, []
    for head, relation, _ in people.generate()["test"]:
        (output,) = model.predict([(head, relation, "?")])
        source, label = torch.tensor([[names.entity(head)], [2 * names.relation(relation)]])
        answer = network.entities(torch.tensor([names.entity(output["answers"][0]["entity"])]))
        found = model.neighbour_sampler().sample(source, label, None)
        whole = network(source, label, found)
        weights, lost = torch.cat(whole.attention), []
        assert float(weights.max()) == pytest.approx(output["evidence"][0]["weight"], abs=1e-5)
        for removed in weights.argsort(descending=True):
            masks = (torch.arange(len(weights)) != removed).split(list(map(len, whole.attention)))
            rest = [items.only(mask) for items, mask in zip(found, masks, strict=True)]
            lost.append(float(((whole.query - network(source, label, rest).query) * answer).sum()))
        drops.append((lost[0], sum(lost[1:]) / len(lost[1:])))
        if len(drops) == 60:
            break
    top, other = torch.tensor(drops).T
    assert (top > other).float().mean() > 0.7
    assert top.mean() > 5 * other.abs().mean()


def test_spaces_separate_a_query_that_has_no_tabs(completer):
    spaced, tabbed = leyden.load(completer).predict(
        ["person-3 lives_in ?", "person-3\tlives_in\t?"]
    )
    assert spaced["answers"] == tabbed["answers"] != []


def test_every_query_that_cannot_be_answered_has_an_error():
    bad = ["e0\tr0", "e0\t?\t?", "?\t?\t?", "e0\tr0\t?\tx", "\tr0\t?", "e0,r0,?", "\0"]
    outputs = graphs.model().predict([*bad, "e9\tr0\t?", "?\tr9\te0", (7, "r0", "?")])
    assert [bool(each["error"]) and not each["answers"] for each in outputs] == [True] * 10


def test_a_table_has_a_row_for_each_answer_or_error():
    model, lines = graphs.model(top_k=2), ["?\tr0\te1", "garbled"]
    good, bad = outputs = model.predict(lines)
    rows = [
        row for pair in zip(lines, outputs, strict=True) for row in model.prediction_rows(*pair)
    ]
    assert [(x["head"], x["tail"], x["rank"], x["entity"], x["error"]) for x in rows] == [
        ("?", "e1", 1, good["answers"][0]["entity"], None),
        ("?", "e1", 2, good["answers"][1]["entity"], None),
        ("garbled", None, None, None, bad["error"]),
    ]
    assert len({tuple(row) for row in rows}) == 1
