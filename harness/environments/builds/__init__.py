"""Build wheels from sources. A build runs untrusted code, so it runs only in a container, without a network."""

from .builder import WheelBuilder

__all__ = ["WheelBuilder"]
