"""Text for translation."""

from leyden.datamodules.nmt.module import TranslationData

__all__ = ["TranslationData"]
