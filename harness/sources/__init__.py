"""All that is fetched: the package index, wheels, conda packages, bases and git."""
