"""The jobs of the harness. They raise and return; only the command line prints and exits."""
