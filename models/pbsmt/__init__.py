"""Phrase-based statistical translation (PBSMT), from two monolingual corpora or from pairs."""

from leyden.models.pbsmt.translator import PhraseBasedTranslator

__all__ = ["PhraseBasedTranslator"]
