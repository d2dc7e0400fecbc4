import pytest
from hypothesis import given
from hypothesis import strategies as st

from leyden.tasks.nmt import sentences
from leyden.tasks.nmt.subwords import normalise


@pytest.mark.parametrize(
    ("lang", "marked"),
    [
        ("en", "He sings.| She sleeps."),
        ("en", "he sings.| she sleeps."),
        ("en-GB", "The U.S. king sees Mr. Smith at 5 p.m. near two dogs.| He sings."),
        ("en", 'He said "Go.| Now!"| Then he left.| (One.| Two.)'),
        ("pcm", '"Wetin?" e tok.| E pay N3.5bn for www.example.org/a?b=1 today.'),
        ("fr", "M. Dupont est là.| « Oui ! » dit-il.| « Non. »| Il part."),
        ("es", "Canta.| ¿Duerme?| ¡Sí!"),
        ("en", "See https://x.org/Report.Final.PDF?Query=1 now.| Or Amazon.COM is."),
        ("en", "So do we.| A woman sleeps.| she sings."),
        ("de", "Am 3. Mai kam er.| Gut."),
        ("zho", "他唱歌。|她睡觉\uff01|好"),
        ("hi", "वह गाता है।| वह सोती है।"),
    ],
)
def test_sentences_are_found_and_joined_again(lang, marked):
    line = marked.replace("|", "")
    found = sentences.split(line, lang)
    assert found == [part.strip() for part in marked.split("|")]
    assert sentences.join(found) == line


@given(st.text("aB .?!\"'(»。") | st.text(), st.sampled_from(["en", "ja", "el", "x_y"]))
def test_splitting_loses_no_character(text, lang):
    line = normalise(text)
    assert "".join(sentences.split(line, lang)).replace(" ", "") == line.replace(" ", "")
