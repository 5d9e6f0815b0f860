"""Engines store images and run commands in them, confined. They know nothing of recipes or verdicts."""

from .choice import ENGINES, open_engine
from .protocol import Engine, Finished, Image

__all__ = ["ENGINES", "Engine", "Finished", "Image", "open_engine"]
