"""Rough statistical translation, learnt from two monolingual corpora and nothing else."""

from leyden.models.pbsmt.translator import RoughTranslator

__all__ = ["RoughTranslator"]
