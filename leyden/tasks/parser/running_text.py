"""The raw text that a treebank was made from, as far as its tokens and comments tell."""

import re
from collections.abc import Sequence
from itertools import pairwise

from leyden.tasks.parser.conllu import Sentence, Token
from leyden.tasks.parser.typography import is_unspaced

_NEW_PARAGRAPH = re.compile(r"#\s*new(par|doc)\b")


def paragraphs(sentences: Sequence[Sentence]) -> list[range]:
    """Return the numbers of each paragraph's sentences. `# newpar` or `# newdoc` starts one."""
    starts = [
        n for n, x in enumerate(sentences) if not n or any(map(_NEW_PARAGRAPH.match, x.lines))
    ]
    return [range(*pair) for pair in pairwise([*starts, len(sentences)])]


def joined(sentences: Sequence[Sequence[Token]]) -> list[Token]:
    """Return the tokens of sentences in a row. Only a script without spaces has none between."""
    tokens: list[Token] = []
    for sentence in sentences:
        if tokens and not (is_unspaced(tokens[-1][0][-1]) or is_unspaced(sentence[0][0][0])):
            tokens[-1] = (*tokens[-1][:2], " ")
        tokens += sentence
    return tokens
