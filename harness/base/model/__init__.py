"""Every value that is stored, or shared between the layers above. All are frozen.

The names of stored fields cannot change, so a docstring explains each one that is not plain.
"""
