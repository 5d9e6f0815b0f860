"""A recipe's inputs: models, data sets and files that are fetched ahead, pinned, and served to its runs."""
