"""Wheels from sources. A stranger's build runs only in a container, without a network."""

from .builder import Builds

__all__ = ["Builds"]
