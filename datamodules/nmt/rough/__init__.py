"""Rough statistical translation, learnt from two monolingual corpora and nothing else."""

from leyden.datamodules.nmt.rough.translator import RoughTranslator

__all__ = ["RoughTranslator"]
