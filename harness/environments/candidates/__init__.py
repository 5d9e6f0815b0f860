"""Candidates: fixes that are not released yet. Each becomes a wheel that takes the subject's place in a cell's lock."""

from .candidate import Candidate

__all__ = ["Candidate"]
