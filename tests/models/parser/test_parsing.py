import csv
import json
from pathlib import Path

import pytest
from udtools import udeval

import leyden
from leyden.datamodules.samples import treebank
from leyden.exhibits import Tree
from leyden.models.parser import metrics
from leyden.models.parser.predicting import draw
from leyden.tasks.parser import conllu
from tests.harness import run
from tests.leyden.tasks.parser.test_conllu import AWKWARD
from tests.models.parser.parsers import TINY_PARSER, block, is_tree, untrained

GOLD = "".join(treebank.generate()["test"])
PREDICTED = range(conllu.LEMMA, conllu.DEPS)


def read(text):
    return list(conllu.sentences(text.split("\n"), "output"))


def blanked(text):
    return "".join(x.written(dict.fromkeys(PREDICTED, "_" * len(x))) + "\n" for x in read(text))


def official_scores(gold, system):
    scores = udeval.evaluate(*(udeval.load_conllu_file(str(path)) for path in (gold, system)))
    names = ("UPOS", "XPOS", "UFeats", "Lemmas", "UAS", "LAS")
    return {f"test/{x.lower()}": scores[x].f1 for x in names}


def on_gold_tokens(scores):
    return {name: score for name, score in scores.items() if name.count("/") == 1}


def test_scores_equal_the_official_scorers(parser):
    # Subtypes and features that are not universal must not count, and nor must their order.
    gold = GOLD.replace("\tnsubj\t", "\tnsubj:pass\t").replace("Degree=Pos", "Own=1|Degree=Pos")
    # Nor may a lemma or an XPOS that a tagged word lacks be scored in another way.
    gold = gold.replace("\tDET\tDT", "\tDET\t_", 40).replace("\tthe\tDET", "\t_\tDET", 9)
    gold = gold.replace("\tbe\t", "\tis\t")
    Path("gold.conllu").write_text(gold.replace("\tADV\tRB", "\tADJ\tRB").replace("=Ind", "=Def"))
    checkpoint = ["--ckpt_path", parser, "--model.beam_size=2"]
    run("test", *checkpoint, "--data.test_file=gold.conllu", "--output=s.json").succeeded()
    run("predict", *checkpoint, "--input=gold.conllu", "--output=out.conllu").succeeded()
    ours = on_gold_tokens(json.loads(Path("s.json").read_text()))
    assert ours == pytest.approx(official_scores("gold.conllu", "out.conllu"), abs=1e-7)
    assert 0.5 < ours["test/las"] < ours["test/uas"] < 1
    assert ours["test/xpos"] < ours["test/upos"] < 1
    assert 0.9 < ours["test/lemmas"] < 1


@pytest.mark.parametrize(
    ("skip", "arcs"), [("none", 5), ("upos", 3), ("xpos", 4), ("xpos_and_brackets", 3), ("form", 2)]
)
def test_punctuation_can_be_left_out_of_attachment_scores(skip, arcs):
    words = [("a", "X", "NN"), ("(", "PUNCT", "-LRB-"), ("%", "SYM", "NN"), ("b", "X", "NN")]
    rows = enumerate([*words, (".", "PUNCT", ".")], 1)
    (sentence,) = read(
        "".join(f"{n}\t{x}\t_\t{u}\t{t}\t_\t0\troot\t_\t_\n" for n, (x, u, t) in rows)
    )
    right = metrics.Gold(sentence, skip).right({conllu.HEAD: "00000", conllu.DEPREL: ["dep"] * 5})
    assert right == {"uas": arcs, "las": 0}


def test_an_annotated_file_and_its_blank_twin_give_the_same_output(parser):
    annotated = AWKWARD.replace("du\t_\t_\t_\t_", "du\tdu\t_\t_\tTypo=Yes")
    given = annotated + "\n# only a comment\n\n" + GOLD
    rows = [line.split("\t") for line in given.split("\n") if not line.startswith("2.1")]
    twin = "\n".join("\t".join([*x[:2], *"_______", x[9]] if x[1:] else x) for x in rows)
    result = run("predict", "--ckpt_path", parser, stdin=given.rstrip()).succeeded()
    assert "1 empty nodes" in result.err
    assert run("predict", "--ckpt_path", parser, stdin=twin).out == result.out
    assert blanked(result.out) == blanked(twin)
    assert all(is_tree(each.heads()) for each in read(result.out) if len(each))


def test_conllu_plus_is_written_back_in_its_own_columns(parser):
    model, words = leyden.load(parser), ["He", "sings", "#"]
    plain = read(model.predict([words])[0])[0].rows()
    header = "# global.columns = FORM MY:NER DEPREL LEMMA HEAD\n"
    (out,) = model.predict([header + "".join(f"{x}\tB-{x}\tgold\tgold\t9\n" for x in words)])
    assert out == header + "".join(f"{x[1]}\tB-{x[1]}\t{x[7]}\t{x[2]}\t{x[6]}\n" for x in plain)
    (out,) = model.predict(["# global.columns = FORM\n" + "\n".join(words)])
    assert out.startswith("# global.columns = FORM LEMMA UPOS XPOS FEATS HEAD DEPREL\n")
    assert read(out)[0].rows() == plain


def test_predictions_make_a_table_with_a_row_for_each_word(parser):
    model = leyden.load(parser, beam_size=4, n_best=2)
    text = "# global.columns = FORM MY:NER\nA\t*\n\n# sent_id = b\nHe\tPER\nsings\t*\n"
    given = read(text)[1]
    rows = model.prediction_rows(given, model.predict([given])[0])
    found = [(x["sent_id"], x["text"], x["rank"], x["form"], x["MY:NER"]) for x in rows]
    words = [("He", "PER"), ("sings", "*")]
    assert found == [("b", "He sings", rank, *word) for rank in (1, 2) for word in words]
    assert (rows[0]["head"], rows[0]["deprel"]) == ("2", "nsubj")


def test_text_tokens_and_conllu_give_the_same_tree(parser):
    model = leyden.load(parser)
    (text,) = model.predict("The dogs don't like my scarf.")
    assert "3-4\tdon't\t" in text
    assert text.startswith("# sent_id = 1-1\n# text = The dogs don't like my scarf.\n")
    assert read(text)[0].heads() == [2, 5, 5, 5, 0, 7, 5, 5]
    tokens = ["The", "dogs", "do", "n't", "like", "my", "scarf", "."]
    others = model.predict([tokens, blanked(text), "", []])
    assert [x.heads() for out in others for x in read(out)] == [read(text)[0].heads()] * 2
    assert others[2:] == ["", ""]
    as_tokens = ["--data.input_format=tokens", "--chunk_size=1"]
    lines = read(run("predict", "--ckpt_path", parser, *as_tokens, stdin="don't go.\n\nHi").out)
    found = [(x.sent_id, x.column(conllu.FORM)) for x in lines]
    assert found == [("1-1", ["don't", "go."]), ("2-1", ["Hi"])]


def test_a_line_may_hold_several_sentences(parser):
    predict = ["predict", "--ckpt_path", parser]
    assert len(read(run(*predict, stdin="He sings. She waits!\n\nHe runs.").out)) == 3
    whole = run(*predict, "--model.split_sentences=false", stdin="He sings. She waits!\n")
    assert len(read(whole.out)) == 1


def test_n_best_trees_differ_and_fall_in_score(parser):
    text = "The king sees a dog with a hat."
    parses = read(leyden.load(parser, beam_size=8, n_best=3).predict([text])[0])
    assert [each.sent_id for each in parses] == ["1-1", "1-1.2", "1-1.3"]
    assert [each.lines[2] for each in parses] == [f"# rank = {rank}" for rank in (1, 2, 3)]
    scores = [float(each.lines[3].removeprefix("# score = ")) for each in parses]
    assert scores == sorted(scores, reverse=True)
    assert len({str(each.rows()) for each in parses}) == 3
    assert read(leyden.load(parser, beam_size=8).predict([text])[0])[0].rows() == parses[0].rows()


def test_trees_are_drawn(parser):
    tree = Tree(list("abcd"), list("ABCD"), [2, 3, 0, 3], ["det", "nsubj", "root", "obj"], [])
    assert draw(tree) == "3 c C root\n├─ 2 b B nsubj\n│  └─ 1 a A det\n└─ 4 d D obj\n"
    (drawn,) = leyden.load(parser, output_format="tree").predict(["He sings."])
    assert drawn == "2 sings VERB root\n├─ 1 He PRON nsubj\n└─ 3 . PUNCT punct\n"


@pytest.mark.parametrize("encoder", ["bilstm", "none"])
@pytest.mark.parametrize("beam_size", [1, 3])
def test_even_random_weights_give_trees_whatever_the_length_or_company(
    tmp_path, encoder, beam_size
):
    model, _ = untrained(tmp_path, encoder=encoder, beam_size=beam_size, hidden_dims=(8,))
    inputs = [["dog"] * 170, ["x"], ["the", "cat", "日本", "sings"], ["a", "b"]]
    outputs = model.predict(inputs)
    assert all(is_tree(read(out)[0].heads()) for out in outputs)
    for given, output in zip(inputs[1:], outputs[1:], strict=True):
        assert read(output)[0].rows() == read(model.predict([given])[0])[0].rows()


def test_tagging_a_batch_in_parts_changes_nothing(parser, monkeypatch):
    model, sentences = leyden.load(parser), [x.column(conllu.FORM) for x in read(GOLD)[:30]]
    whole = model.predict(sentences)
    monkeypatch.setattr("leyden.models.parser.decoding._WORDS_TAGGED", 50)
    assert model.predict(sentences) == whole


def test_mistakes_in_prediction_are_explained(parser):
    predict = ["predict", "--ckpt_path", parser]
    run(*predict, "--model.n_best=2").refused("--model.beam_size 2")
    run(*predict, stdin="1\ta\t_\n").refused("standard input, line 1", "10 columns")
    run(*predict, '--model.features=["context @ s1 s0 s2 b0"]').refused("--model.features null")


@pytest.mark.parametrize("output", ["out.conllu", "out.csv"])
def test_a_sentence_that_is_too_long_spoils_no_other(parser, output):
    text = "He sings. The old man sees a dog. She waits.\n\nHe runs.\n"
    limited = ["--model.max_sentence_length=4", "--output", output]
    result = run("predict", "--ckpt_path", parser, *limited, stdin=text)
    assert result.status == 2
    assert "1 of 2 inputs" in result.err and "7 words" in result.err
    if output.endswith(".csv"):
        rows = list(csv.DictReader(Path(output).read_text().splitlines()))
        assert [x["head"] == "_" for x in rows] == [bool(x["error"]) for x in rows]
        assert sum(bool(x["error"]) for x in rows) == 7 < len(rows)
        return
    sentences = read(Path(output).read_text())
    assert [is_tree(x.heads()) for x in sentences] == [True, False, True, True]
    assert sentences[1].lines[2].startswith("# error = The sentence that starts 'The old man")
    failed, answered = leyden.load(parser, max_sentence_length=4).predict(text.split("\n\n"))
    assert "7 words" in failed["error"]
    assert f"{failed['partial']}\n{answered}\n" == Path(output).read_text()


def test_nothing_assumes_english():
    """A verb-final language in another script, with its own tags and labels and no XPOS."""
    nouns, verbs = ["კატა", "ძაღლი", "ქალი", "ბავშვი", "მგელი"], ["ხედავს", "იცნობს", "ეძებს"]
    tags, labels = ["სახელი", "სახელი", "ზმნა"], ["ქვემდებარე", "დამატება", "ძირი"]
    blocks = [
        block([one, f"{other}ს", verb], [3, 3, 0], labels, tags)
        + block([f"{other}ს", one, verb], [3, 3, 0], [labels[1], labels[0], labels[2]], tags)
        for one in nouns
        for other in nouns
        for verb in verbs
    ]
    Path("ka.conllu").write_text("".join(blocks), encoding="utf-8")
    longer = ["--trainer.max_steps=80", "--trainer.val_check_interval=80", "--model.lr=0.01"]
    longer += ["--model.bilstm.layers=1", "--model.dropout=0", "--model.hidden_dims=[32]"]
    longer += [
        "--model.bilstm.dim=24",
        "--model.bilstm.hidden_dim=16",
        "--checkpoint.every_n_steps=80",
    ]
    run("fit", *TINY_PARSER, *longer, "--data.root=ka.conllu", "--run_dir=run").succeeded()
    scores = json.loads(Path("run/summary.json").read_text())["best"]["scores"]
    assert on_gold_tokens(scores) == {"val/upos": 1, "val/uas": 1, "val/las": 1}
    given = block("მგელის კატა ეძებს", "___").replace("X\t_", "_\town")
    (out,) = leyden.load("run/checkpoints/best.ckpt").predict([given])
    assert read(out)[0].column(conllu.DEPREL) == [labels[1], labels[0], labels[2]]
    assert read(out)[0].column(conllu.XPOS) == ["_"] * 3
