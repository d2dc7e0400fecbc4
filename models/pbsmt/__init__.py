"""Phrase-based statistical translation (PBSMT), from two monolingual corpora or from pairs."""

from leyden.models.pbsmt.language import pair_of_languages
from leyden.models.pbsmt.prospects import signs
from leyden.models.pbsmt.translator import PhraseBasedTranslator
from leyden.models.pbsmt.words import tokenise

__all__ = ["PhraseBasedTranslator", "pair_of_languages", "signs", "tokenise"]
