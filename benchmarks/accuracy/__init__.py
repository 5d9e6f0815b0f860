"""How often `repro try` finds the maintainers' own fix. benchmarks/README.md gives the method and the figures."""
