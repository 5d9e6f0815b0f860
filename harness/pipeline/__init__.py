"""From a recipe to its record. `runner.working_on` opens the work, and `path.carry` is what happens to each cell."""
