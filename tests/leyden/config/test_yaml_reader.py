from pathlib import Path

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st

from leyden import UserError
from leyden.config import yaml_reader


def read(text):
    Path("c.yaml").write_text(text)
    return yaml_reader.read_mapping(Path("c.yaml"))


def test_words_stay_words_and_numbers_are_numbers():
    config = read("a: [no, on, pt-BR]\nno: 1e5\nb: 1e-3\nc: 10:1\nd: 00:01:00:00\ne: true\nf: ~\n")
    assert config == {
        "a": ["no", "on", "pt-BR"],
        "no": 100_000,
        "b": 0.001,
        "c": "10:1",
        "d": "00:01:00:00",
        "e": True,
        "f": None,
    }
    assert isinstance(config["no"], int)


tricky = st.sampled_from(["no", "1e5", "1e-3", "007", "null", "", "0:1", "true", "5%"])
scalars = tricky | st.integers() | st.floats(allow_nan=False) | st.booleans() | st.none()


@given(st.dictionaries(tricky, scalars | st.lists(scalars), min_size=1))
def test_a_dump_reads_back_the_same_here_and_in_pyyaml(value):
    text = yaml_reader.dump(value)
    assert yaml_reader.parse(text) == yaml.safe_load(text) == value


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("a:\nb: 1\n", {"b": 1}),
        ("a:\n  b:\n    # c: 1\n    d:  # 2\n  e: null\n", {"a": {"e": None}}),
        ("a:\n  b:\n    c:\n", {}),
        ("a: {b: , c: ~, d: '', e: {}, f: []}", {"a": {"c": None, "d": "", "e": {}, "f": []}}),
        ("a:\n- b:\n- # c\n- null\n- d: 1\n  e:\nf:\n-\n", {"a": [None, {"d": 1}]}),
        ("a: &x {b: 1}\nc:\n  <<: *x\n  b:\n", {"a": {"b": 1}, "c": {"b": 1}}),
        ("a: &x\n  # b: 1\nc:\n  <<: *x\n  d: 2\n", {"c": {"d": 2}}),
        ("a:\n  # b: 1\na:\n  b: 2\n", {"a": {"b": 2}}),
        ("a: {b:1, c: 2}", {"a": {"b:1": None, "c": 2}}),  # for the parser to refuse
    ],
)
def test_a_key_with_no_value_sets_nothing(text, expected):
    assert read(text) == expected


def test_an_argument_that_only_looks_like_a_mapping_is_text():
    texts = ["en:", "{x}", "{}", '{"a":null}', "{a: }"]
    assert list(map(yaml_reader.parse, texts)) == ["en:", "{x}", {}, {"a": None}, {}]


def test_anchors_and_merges_work():
    assert read("a: &x {b: 1, c: 2}\nd: {<<: *x, c: 3}\n")["d"] == {"b": 1, "c": 3}


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a:\n  b: 1\n  b: 2\n", "line 3: the key b is already set on line 2"),
        ("a: " + "[" * 5000 + "]" * 5000, "50 levels.*LEYDEN_MAX_YAML_DEPTH"),
        (BOMB, "100,000 values.*LEYDEN_MAX_YAML_VALUES"),
        ("a: &x [*x]\n", "alias"),
        ("a: 1\n b: 2\n", "line 2"),
        ("a: !!python/object/apply:os.getpid []\n", "line 1"),
        ("- a\n", "key: value"),
        ("```yaml\na: 1\n```\n", "line 1.*backticks"),
    ],
    ids=["duplicate", "deep", "bomb", "cycle", "syntax", "python", "list", "fenced"],
)
def test_bad_files_are_refused_by_name(text, message):
    with pytest.raises(UserError, match=f"c.yaml.*{message}"):
        read(text)


def test_the_depth_limit_can_be_raised(monkeypatch):
    monkeypatch.setenv("LEYDEN_MAX_YAML_DEPTH", "100")
    assert "a" in read("a: " + "[" * 60 + "]" * 60)
