"""Models, data sets and files for a probe: pinned, fetched on the host, and served inside the run."""

from .consent import Consent
from .supply import Supply

__all__ = ["Consent", "Supply"]
