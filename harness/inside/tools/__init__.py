"""Programs for containers that run no recipe's probe: builds, bytecode, shells and the check of the watchers."""
