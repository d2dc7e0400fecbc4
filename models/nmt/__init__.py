"""Neural machine translation."""

from leyden.models.nmt.module import Translator

__all__ = ["Translator"]
