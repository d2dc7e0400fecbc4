import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st

from leyden.errors import UserError
from leyden.models.parser import positions, templates
from leyden.models.parser.attributes import Attribute, Lexicon
from leyden.models.parser.scorer import PrecomputedScorer
from leyden.models.parser.tagset import Tagset
from leyden.tasks.parser.transitions import ArcStandard
from tests.models.parser.parsers import PlainState, untrained

PATHS = (
    "s0..3 b0..3 dependents -2 s0.+1 s1.left.head s0.left.next.next s0.right.-1.previous s0.head"
)


def follow(state, position):
    """Return the word at a position, one step at a time, or -1."""
    origin, *steps = position
    pool = state.stack[::-1] if origin[0] == "s" else state.buffer
    word = pool[int(origin[1:])] if int(origin[1:]) < len(pool) else None
    heads = {dependent: head for dependent, (head, _) in state.arcs.items()}
    for step in steps:
        if word is None:
            break
        below = [x for x in heads if heads[x] == word]
        beside = [x for x in heads if word in heads and heads[x] == heads[word]]
        if step[-1].isdigit():
            word = word + int(step) if word and 0 < word + int(step) <= state.length else None
        else:
            word = {
                "left": min((x for x in below if x < word), default=None),
                "right": max((x for x in below if x > word), default=None),
                "next": min((x for x in beside if x > word), default=None),
                "previous": max((x for x in beside if x < word), default=None),
                "head": heads.get(word),
            }[step]
    return -1 if word is None else word


@given(st.lists(st.integers(1, 10), min_size=1, max_size=3), st.integers(0, 2**32))
def test_rows_equal_those_of_one_state_at_a_time(lengths, seed):
    texts = [f"word @ {PATHS}", "label @ dependents s1", "action @ -1 -3"]
    features = templates.Features([templates.of_parser(text, "f", 0) for text in texts])
    system, random = (
        ArcStandard(np.ones(2, bool), np.ones(2, bool), True),
        np.random.default_rng(seed),
    )
    states, plain = system.start(lengths), [PlainState(n, 2) for n in lengths]
    while not states.done.all():
        for row, state in zip(features.rows(states), plain, strict=True):
            words, labels, actions = (list(row[columns]) for columns in features.columns)
            assert words == [follow(state, at) for at in features.templates[0].positions]
            at = [follow(state, each) for each in features.templates[1].positions]
            assert labels == [state.arcs[x][1] + 2 if x in state.arcs else x == 0 for x in at]
            assert actions == [([-2] * 3 + state.actions)[-age] + 2 for age in (1, 3)]
        legal = system.legal(states)
        chosen = (legal * random.random(legal.shape) * [3, 1, 1, 1, 1, 1]).argmax(1)
        for row in np.flatnonzero(~states.done):
            plain[row].apply(chosen[row])
        system.apply(states, chosen)


@torch.no_grad()
def test_syntaxnets_templates_make_2304_inputs(tmp_path):
    model, _ = untrained(tmp_path, encoder="none", initialisation="syntaxnet")
    first = model.network.parser.hidden[0]
    assert (first.in_features, model.network_config.features.located) == (2304, 20)
    assert model.network.tagger.hidden[0].in_features == 8 * 64 + 4 + 4 + 3 * 8 + 3 * 8
    assert float(first.weight.std()) == pytest.approx(1e-4, rel=0.05)
    assert set(first.bias.tolist()) == {torch.tensor(0.2).item()}
    assert not model.network.parser.output.bias.any()
    assert float(model.network.parser.tables[0].weight.std()) == pytest.approx(1 / 8, rel=0.05)


@pytest.mark.parametrize("hidden_dims", [(), (8, 8)])
def test_the_precomputed_scorer_equals_the_plain_one(tmp_path, hidden_dims):
    features = ["lower,dim=4 @ s0 b0 s0", "tag,dim=3 @ s0 b0 s0", "ngrams2 @ s1", "morphology @ b1"]
    features += ["label,dim=5 @ dependents", "action @ -1"]
    model, examples = untrained(
        tmp_path, encoder="none", features=features, hidden_dims=hidden_dims
    )
    chosen, words = np.array([7, 2, 30]), examples.tagged(model.network, None)
    whole = examples.parser_states.rows_of_states(examples.parser_states.states_of(chosen))
    part = examples.parser_states.rows_of_sentences(chosen)
    torch.testing.assert_close(
        PrecomputedScorer(model.network.parser, words.only(chosen))(torch.tensor(part)),
        model.network.parser(words, torch.tensor(whole)),
    )


@pytest.mark.parametrize(
    ("name", "form", "values"),
    [
        ("suffix2", "Дома", ["ма"]),
        ("prefix3", "at", []),
        ("ngrams2", "Ab", ["\ta", "ab", "b\t"]),
        ("ngrams1", "ab", ["a", "b"]),
        ("shape", "McÉwan-999", ["AaAaa-99"]),
        ("digit", "9a", ["some"]),
        ("digit", "99", ["all"]),
        ("hyphen", "a\u2010b", ["True"]),
        ("capitals", "Ωμέγα", ["first"]),
        ("capitals", "U.S.", ["all"]),
        ("punctuation", "。", ["all"]),
        ("quote", "«", ["opening"]),
        ("quote", "''", ["closing"]),
        ("morphology", "N\tNN\tA=1|B=2", ["A=1", "B=2"]),
    ],
)
def test_attributes(name, form, values):
    assert list(Attribute(name).describe()(form)) == values


def test_rare_values_and_short_words_are_unknown():
    counts = {"cats": 3, "rats": 1, "dogs": 2, "owl": 1}
    assert Lexicon(Attribute("suffix2", min_count=2), counts).ids == {"ts": 3, "gs": 4}
    lexicon = Lexicon(Attribute("suffix2", max_size=1), counts)
    assert list(lexicon.table(["bats", "dogs", "s"])) == [0, 1, 3, 2, 2]


def test_a_coarse_tag_is_looked_up_or_joined():
    counts = {"AUX\tVB\tA=1": 1, "VERB\tVB\t_": 2, "VERB\tVB\tA=1": 1}
    sizes = {kind: len(Tagset(counts, kind)) for kind in ("all", "upos_xpos", "xpos", "upos")}
    assert sizes == {"all": 3, "upos_xpos": 2, "xpos": 1, "upos": 2}
    assert Tagset(counts, "xpos").values([0]) == {3: ["VERB"], 4: ["VB"]}


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("word", "needs positions"),
        ("wrod @ s0", "Did you mean word"),
        ("word,size=3 @ s0", "no 'size'"),
        ("word,dim=0 @ s0", "at least 1"),
        ("word @ s0.lefft", "Did you mean left"),
        ("word @ s3..1", "not a position"),
        ("action @ s0", "-1 to -4"),
        ("context @ s0", "needs --model.encoder bilstm"),
    ],
)
def test_a_faulty_template_is_explained(text, message):
    with pytest.raises(UserError, match=message):
        templates.of_parser(text, "--model.features", 0)


def test_a_tagger_has_only_offsets():
    assert positions.parse("-1..0", "f") == [("b0", "-1"), ("b0", "0")]
    with pytest.raises(UserError, match="no stack"):
        templates.of_tagger("word @ s0", "f")


@pytest.mark.parametrize("name", ["lower", "shape", "prefix3", "suffix2", "ngrams1", "ngrams3"])
def test_a_lexicons_table_holds_what_it_describes_of_each_word(name):
    attribute = Attribute(name)
    lexicon = Lexicon(attribute, dict.fromkeys(["Banana", "an", "9-9"], 1))
    words = ["a", "AN", "nab", "xyz", "9-99", "Ba" + "na" * 30, "Bananas"]
    for word, row in zip(words, lexicon.table(words)[2:], strict=True):
        known = [lexicon.ids[x] for x in attribute.describe()(word) if x in lexicon.ids]
        assert [x for x in row.ravel() if x] == (known[:24] or [2])
