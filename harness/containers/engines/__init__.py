"""Engines store images and run commands in them, confined. They know nothing of recipes or verdicts."""

from .choice import ENGINES, open_engine
from .pool import Pool, Reply
from .protocol import Engine, Image

__all__ = ["ENGINES", "Engine", "Image", "Pool", "Reply", "open_engine"]
