"""From a bug report's script to a draft recipe: reading the script, choosing packages, and grouping the endings."""

from .draft import Wishes

__all__ = ["Wishes"]
