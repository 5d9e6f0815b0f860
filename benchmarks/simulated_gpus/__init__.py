"""How well simulated GPUs do: on real fixed bugs, on the libraries' own tests, and in speed."""
