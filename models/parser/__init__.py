"""Tagging and dependency parsing."""

from leyden.models.parser.module import DependencyParser

__all__ = ["DependencyParser"]
