"""Analyse Python source by its syntax. Nothing is executed.

`statements` parses code and splits it into statements, and `names` says which names a statement reads and binds.
`embedded_code` finds code among prose and output, and `typography` repairs code that a web page has typeset.
"""
