"""Labelled pictures: class folders, CSV lists and CIFAR's own files."""

from leyden.datamodules.image.module import ImageData

__all__ = ["ImageData"]
