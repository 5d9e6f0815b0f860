"""Analyse Python source by its syntax. Nothing is executed."""
