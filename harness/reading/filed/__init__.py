"""A bug report as it was filed: from its text to scripts, versions and what the reporter saw. Nothing is executed."""

from .fetch import is_report, read_text
from .report import Report, read_report

__all__ = ["Report", "is_report", "read_report", "read_text"]
