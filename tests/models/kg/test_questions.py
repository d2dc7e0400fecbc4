"""Facts, relations, candidates and missing facts; and whether the paths are faithful."""

import random

import pytest
import torch

import leyden
from leyden.datamodules.samples import people
from leyden.models.kg.graph import Graph
from leyden.models.kg.paths.scorer import PathScorer
from tests.leyden.reports import pages
from tests.models.kg import graphs
from tests.models.kg.graphs import ENTITIES, FACTS, RELATIONS, queries

TRUE = {(f"e{h}", f"r{r}", f"e{t}") for h, r, t in FACTS}


@pytest.fixture(params=["embeddings", "paths", "both"])
def model(request):
    return graphs.model(method=request.param, paths={"dim": 4, "layers": 2}, top_k=2)


def triple(answer):
    return answer["head"], answer["relation"], answer["tail"]


def test_relations_are_ranked_as_their_facts_are_judged(model):
    judged = model.predict([("e0", f"r{x}", "e1") for x in range(RELATIONS)])
    assert [each["known"] for each in judged] == [True, True, False]
    assert all(0 <= x["probability"] <= 1 and x["calibrated"] is False for x in judged)
    judged.sort(key=lambda each: -each["score"])
    best, listed = (x["answers"] for x in model.predict(["e0 ? e1", "e0 ? e1 r2 r0 r1 r2"]))
    assert [triple(x) for x in listed] == [triple(x) for x in judged]
    assert [x["probability"] for x in listed] == pytest.approx([x["probability"] for x in judged])
    assert best == listed[:2]
    model.exclude_known = True
    assert [triple(x) for x in model.predict("e0 ? e1")[0]["answers"]] == [("e0", "r2", "e1")]


def test_a_known_fact_is_not_its_own_evidence(model):
    (output,) = model.predict(("e0", "r0", "e2"))
    assert output["evidence"] or model.hparams["method"] != "embeddings"
    cited = [x for each in output["evidence"] + output["paths"] for x in each["triples"]]
    assert ["e0", "r0", "e2"] not in cited


def test_candidates_are_all_ranked_and_keep_their_figures(model):
    (listed,) = model.predict(["?\tr1\te0\te4\te6\te2\t"])
    model.top_k = ENTITIES
    every = model.predict(["?\tr1\te0"])[0]["answers"]
    assert listed["answers"] == [x for x in every if x["entity"] in ("e4", "e6", "e2")]
    chances = [x["probability"] for x in every]
    assert chances == sorted(chances, reverse=True)
    assert sum(x["probability"] for x in every if not x["known"]) == pytest.approx(1, abs=1e-4)


@pytest.mark.parametrize("line", ["* * ?", "* r1 ?", "e0 * ?", "? r1 *", "? * e0"])
def test_missing_facts_are_the_likeliest_of_all_that_fit_the_pattern(line):
    model = graphs.model(encoder="none", top_k=30)  # whose shortlist has room for every fact
    names = [f"e{x}" for x in range(ENTITIES)]
    every = [(h, f"r{r}", t) for h in names for r in range(RELATIONS) for t in names]
    fitting = [
        x for x in every if all(a in ("*", "?", b) for a, b in zip(line.split(), x, strict=True))
    ]
    new = [x for x in fitting if x not in TRUE and (x[0] != x[2] or x[1] == "r2")]
    expected = sorted(model.predict(new), key=lambda each: -each["score"])[:30]
    found = model.predict(line)[0]["answers"]
    assert [x["score"] for x in found] == pytest.approx([x["score"] for x in expected], abs=1e-5)
    assert {triple(x) for x in found} <= set(new)


def test_a_limited_search_finds_facts_that_were_held_out(reasoner):
    model = leyden.load(reasoner, max_queries=100, top_evidence=1)
    held_out = {tuple(x) for split in ("valid", "test") for x in people.generate()[split]}
    found = model.predict("* lives_in ?")[0]["answers"]
    assert sum(triple(x) in held_out for x in found) >= 3
    assert all(x["paths"] and not x["known"] for x in found)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("e0 r0 e9", "Unknown entity 'e9'"),
        ("e0 ? e1 r7", "Unknown relation 'r7'"),
        ("e0 r0 e1 e2", "A query is"),
        ("* r0 ? e2", "no candidates"),
        ("* ? e1", "Unknown entity '*'"),
    ],
)
def test_a_bad_question_says_what_is_wrong(line, words):
    assert words in graphs.model().predict(line)[0]["error"]


def test_every_kind_of_question_fits_one_table(model):
    lines = ["e0 r0 ?", "e0 r2 e5", "e0 ? e5", "* r0 ?", "x"]
    rows = [model.prediction_rows(*x) for x in zip(lines, model.predict(lines), strict=True)]
    assert [len(x) for x in rows] == [2, 1, 2, 2, 1]
    assert len({tuple(row) for each in rows for row in each}) == 1
    assert all(0 <= row["probability"] <= 1 for each in rows[:-1] for row in each)
    assert rows[2][0]["relation"].startswith("r")


def test_an_output_does_not_depend_on_the_other_questions(reasoner):
    model = leyden.load(reasoner, top_k=2)
    lines = [
        "person-1 speaks ?",
        "person-2 lives_in city-1",
        "? lives_in city-1",
        "person-2 speaks ?",
    ]
    assert model.predict(lines) == [model.predict(line)[0] for line in lines]


@torch.no_grad()
def test_removing_an_answers_top_path_lowers_its_score_far_more_than_a_random_one(reasoner):
    model = leyden.load(reasoner, top_k=1, top_evidence=99, exclude_known=True)
    names, graph, lots, drops = model.names, model.graph, random.Random(0), []

    def score(query, answer, removed):
        gone = [(names.entity(h), names.relation(r), names.entity(t)) for h, r, t in removed]
        kept = ~(graph.triples[:, None] == torch.tensor(gone).view(-1, 3)).all(2).any(1)
        rest = Graph(graph.triples[kept], graph.entities, len(names.relations))
        return float(PathScorer(model.path_network, rest, False).scores(query)[0, answer])

    for head, relation, _ in people.generate()["test"]:
        (answer,) = model.predict((head, relation, "?"))[0]["answers"]
        top, *others = [each["triples"] for each in answer["paths"]] or [[]]
        # Removing a path that overlaps the top one would remove that too.
        if others := [path for path in others if not any(fact in top for fact in path)]:
            query = queries([(names.entity(head), 2 * names.relation(relation), graph.entities)])
            entity = names.entity(answer["entity"])
            whole, *less = (score(query, entity, x) for x in ([], top, lots.choice(others)))
            drops.append([whole - x for x in less])
        if len(drops) == 20:
            break
    top, other = torch.tensor(drops).T
    assert (top > other).float().mean() > 0.7
    assert top.mean() > max(1, 3 * other.mean())


def test_the_report_draws_the_paths(reasoner):
    page = pages.read(reasoner.parents[1] / "report.html")
    assert "The paths to each answer" in pages.titles(page)
    assert any(x.text_content().startswith("person-") for x in page.find_class("word"))
    assert not page.find_class("problem")
