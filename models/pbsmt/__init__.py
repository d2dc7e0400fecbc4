"""Unsupervised phrase-based statistical translation (PBSMT), from two monolingual corpora."""

from leyden.models.pbsmt.translator import PhraseBasedTranslator

__all__ = ["PhraseBasedTranslator"]
