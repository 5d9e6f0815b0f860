"""Programs for containers that run no probe: builds, bytecode and shells."""
